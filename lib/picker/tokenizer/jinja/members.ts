// `value.name` and `value[key]`. Only a value's own data and the methods below are in a template's reach.
import type { JsonObject } from "../../../core/json.ts";
import { str } from "./print.ts";
import { asList, asNumber, asSequence, asText, type Callable, checkLength, fail, isDict } from "./values.ts";

/** Python's whitespace, which is not quite JavaScript's. */
const SPACES =
  " \t\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000";
const WORD = new RegExp(`[^${SPACES}]+`, "g");

type Method<T> = (self: T, ...args: unknown[]) => unknown;

export function strip(text: string, chars: unknown, sides: "left" | "right" | "both" = "both"): string {
  const stripped = asText(chars ?? SPACES);
  let start = 0;
  let end = text.length;
  if (sides !== "right") while (start < end && stripped.includes(text.charAt(start))) start++;
  if (sides !== "left") while (start < end && stripped.includes(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

function split(text: string, separator: unknown, limit: unknown): string[] {
  const most = asNumber(limit ?? -1);
  if (separator === undefined || separator === null) {
    const words = [...text.matchAll(WORD)];
    const rest = words[most];
    return rest ? [...words.slice(0, most).map(String), text.slice(rest.index)] : words.map(String);
  }
  const parts = text.split(asText(separator));
  return most >= 0 && parts.length > most
    ? [...parts.slice(0, most), parts.slice(most).join(asText(separator))]
    : parts;
}

export function join(items: string[], separator: string): string {
  checkLength(items.reduce((sum, { length }) => sum + length + separator.length, 0));
  return items.join(separator);
}

export function replace(text: string, old: unknown, substitute: unknown, limit: unknown): string {
  return join(split(text, old, limit), asText(substitute));
}

export function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1).toLowerCase();
}

const anyOf = (value: unknown): string[] => [value].flat().map(asText);

const STRING_METHODS = new Map<unknown, Method<string>>(
  Object.entries<Method<string>>({
    strip: (text, chars) => strip(text, chars),
    lstrip: (text, chars) => strip(text, chars, "left"),
    rstrip: (text, chars) => strip(text, chars, "right"),
    startswith: (text, prefixes) => anyOf(prefixes).some((prefix) => text.startsWith(prefix)),
    endswith: (text, suffixes) => anyOf(suffixes).some((suffix) => text.endsWith(suffix)),
    split,
    replace,
    capitalize,
    title: (text) => text.replace(/\p{L}+/gu, capitalize),
    upper: (text) => text.toUpperCase(),
    lower: (text) => text.toLowerCase(),
    count: (text, part) => text.split(asText(part)).length - 1,
    find(text, part) {
      const at = text.indexOf(asText(part));
      return at < 0 ? at : asSequence(text.slice(0, at)).length;
    },
    join: (text, items) => join(asList(items).map(asText), text),
    format(text, ...args) {
      let next = 0;
      return text.replace(/\{\{|\}\}|\{([^}]*)\}/g, (match, field) => {
        if (field === undefined) return match.charAt(0);
        return /^\d*$/.test(field) ? str(args[field === "" ? next++ : field]) : fail("unsupported format");
      });
    },
  }),
);

const DICT_METHODS = new Map<unknown, Method<JsonObject>>(
  Object.entries<Method<JsonObject>>({
    get: (dict, key, otherwise = null) => (Object.hasOwn(dict, String(key)) ? dict[String(key)] : otherwise),
    items: (dict) => Object.entries(dict),
    keys: (dict) => Object.keys(dict),
    values: (dict) => Object.values(dict),
  }),
);

function bind<T>(method: Method<T> | undefined, self: T): Callable | undefined {
  // Templates name only a method's last arguments, such as `maxsplit`.
  return method && ((args, keywords) => method(self, ...args, ...Object.values(keywords)));
}

export function itemOf(value: unknown, key: unknown): unknown {
  if (value === undefined) fail("an undefined value has no members");
  if (isDict(value)) {
    return Object.hasOwn(value, key as string) ? value[key as string] : bind(DICT_METHODS.get(key), value);
  }
  if (typeof key === "number") {
    return typeof value === "string" || Array.isArray(value) ? asSequence(value).at(key) : undefined;
  }
  return typeof value === "string" ? bind(STRING_METHODS.get(key), value) : undefined;
}

export function isDictMethod(name: string): boolean {
  return DICT_METHODS.has(name);
}

/** With a dot, a mapping's method wins over its key: `schema.items` is not `schema["items"]`. */
export function methodOrItemOf(value: unknown, name: string): unknown {
  return (isDict(value) && bind(DICT_METHODS.get(name), value)) || itemOf(value, name);
}
