// Values to text exactly as Python writes them, since one differing character changes every later block.
import { isObject, type JsonObject } from "../../../core/json.ts";
import { PythonNumber } from "../python-json.ts";
import { compare, fail } from "./values.ts";

const UNPRINTABLE = /[\\\p{C}\p{Zl}\p{Zp}]|[^\P{Zs} ]/gu;
const ESCAPES: Record<string, string> = { "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t" };
const MONTHS = "January February March April May June July August September October November December".split(
  " ",
);
const DAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

/** Python's `str`. */
export function str(value: unknown): string {
  if (typeof value === "string") return value;
  return value === undefined ? "" : repr(value);
}

function repr(value: unknown): string {
  if (typeof value === "string") return quoted(value);
  if (typeof value === "number") return numberText(value);
  if (value instanceof PythonNumber) return value.text;
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(repr).join(", ")}]`;
  if (!isObject(value)) return "None";
  const entries = Object.entries(value).map(([key, item]) => `${quoted(key)}: ${repr(item)}`);
  return `{${entries.join(", ")}}`;
}

function quoted(text: string): string {
  const escaped = text.replace(UNPRINTABLE, (char) => {
    const code = char.codePointAt(0) ?? 0;
    if (code > 0xffff) return `\\U${hex(code, 8)}`;
    return ESCAPES[char] ?? (code > 0xff ? `\\u${hex(code, 4)}` : `\\x${hex(code, 2)}`);
  });
  return text.includes("'") && !text.includes('"') ? `"${escaped}"` : `'${escaped.replaceAll("'", "\\'")}'`;
}

function hex(code: number, digits: number): string {
  return code.toString(16).padStart(digits, "0");
}

function numberText(value: number): string {
  const isTiny = value !== 0 && Math.abs(value) < 1e-4;
  return isTiny ? value.toExponential().replace(/e-(\d)$/, "e-0$1") : String(value);
}

interface JsonStyle {
  isAscii: boolean;
  indent: string | undefined;
  comma: string;
  colon: string;
  sortsKeys: boolean;
}

/** Python's `json.dumps(value, ensure_ascii=False)`. */
export function dumps(value: unknown): string {
  return toJson(value, { isAscii: false, indent: undefined, comma: ", ", colon: ": ", sortsKeys: false });
}

/** Python's `json.dumps`. */
export function toJson(value: unknown, style: JsonStyle, margin = "\n"): string {
  if (typeof value === "number") return numberText(value);
  if (value instanceof PythonNumber) return value.text;
  if (typeof value !== "object" || value === null) {
    const json = JSON.stringify(value) ?? fail("the value is not JSON");
    return style.isAscii ? json.replace(/[^ -~]/g, (unit) => `\\u${hex(unit.charCodeAt(0), 4)}`) : json;
  }

  const { indent, comma, colon } = style;
  const [inner, outer] = indent === undefined ? ["", ""] : [margin + indent, margin];
  // Each tool and each call is printed on every turn, and adding strings costs far less than joining lists.
  let items = "";
  if (Array.isArray(value)) {
    for (const item of value) items += (items && comma) + inner + toJson(item, style, inner);
    return `[${items && items + outer}]`;
  }
  const keys = Object.keys(value);
  for (const key of style.sortsKeys ? keys.sort(compare) : keys)
    items +=
      (items && comma) +
      inner +
      toJson(key, style) +
      colon +
      toJson((value as JsonObject)[key], style, inner);
  return `{${items && items + outer}}`;
}

/** Python's `strftime` in the C locale, for the fields that a date in a prompt uses. */
export function strftime(format: string, date: Date): string {
  return format.replace(/%(-?)(.)/g, (whole, unpadded, field) => {
    const two = (count: number): string => String(count).padStart(unpadded ? 1 : 2, "0");
    if (field === "Y") return String(date.getFullYear());
    if (field === "y") return two(date.getFullYear() % 100);
    if (field === "m") return two(date.getMonth() + 1);
    if (field === "d") return two(date.getDate());
    if (field === "H") return two(date.getHours());
    if (field === "M") return two(date.getMinutes());
    if (field === "S") return two(date.getSeconds());
    if (field === "B") return MONTHS[date.getMonth()] ?? "";
    if (field === "b") return MONTHS[date.getMonth()]?.slice(0, 3) ?? "";
    if (field === "A") return DAYS[date.getDay()] ?? "";
    if (field === "a") return DAYS[date.getDay()]?.slice(0, 3) ?? "";
    return field === "%" ? "%" : whole;
  });
}
