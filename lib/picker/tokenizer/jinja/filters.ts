import type { JsonObject } from "../../../core/json.ts";
import { capitalize, itemOf, join, replace, strip } from "./members.ts";
import { OPERATORS, testNamed } from "./operators.ts";
import { str, toJson } from "./print.ts";
import { asDict, asList, asNumber, asSequence, asText, compare, fail, isTruthy, sliceOf } from "./values.ts";

type Filter = (value: unknown, args: unknown[], keywords: JsonObject) => unknown;

/** A filter whose arguments may come by position or by these names. */
function taking(names: string[], apply: (value: unknown, ...args: unknown[]) => unknown): Filter {
  return (value, args, keywords) =>
    apply(value, ...names.map((name, at) => (at < args.length ? args[at] : keywords[name])));
}

/** `path` may be absent, an index, or names with dots between them. */
function attributeOf(item: unknown, path: unknown): unknown {
  if (path === undefined || path === null) return item;
  return str(path)
    .split(".")
    .reduce((value, part) => itemOf(value, /^\d+$/.test(part) ? Number(part) : part), item);
}

function sortKey(item: unknown, path: unknown, isCaseSensitive: unknown): unknown {
  const key = attributeOf(item, path);
  return typeof key === "string" && !isCaseSensitive ? key.toLowerCase() : key;
}

function sorted(value: unknown, isReversed?: unknown, isCaseSensitive?: unknown, path?: unknown): unknown[] {
  const key = (item: unknown): unknown => sortKey(item, path, isCaseSensitive);
  return asList(value).toSorted((left, right) => (isReversed ? -1 : 1) * compare(key(left), key(right)));
}

function selecting(keeps: boolean, byAttribute: boolean): Filter {
  return (value, args) => {
    const [path, test, argument] = byAttribute ? args : [undefined, ...args];
    const passes = test === undefined ? isTruthy : testNamed(asText(test));
    return asList(value ?? []).filter((item) => passes(attributeOf(item, path), argument) === keeps);
  };
}

function spaces(width: unknown): string {
  return typeof width === "string" ? width : str(OPERATORS["*"]?.(" ", width));
}

function numeric(convert: (value: number) => number): Filter {
  return (value, [otherwise = 0]) => {
    const number = value === null || value === "" ? Number.NaN : Number(value);
    return Number.isNaN(number) ? otherwise : convert(number);
  };
}

const length: Filter = (value) => asSequence(value).length;
const orDefault = taking(["default_value", "boolean"], (value, otherwise = "", isBoolean) =>
  value === undefined || (isBoolean && !isTruthy(value)) ? otherwise : value,
);

const FILTERS: Record<string, Filter> = {
  length,
  count: length,
  default: orDefault,
  d: orDefault,
  string: str,
  safe: str,
  trim: (value, [chars]) => strip(str(value), chars),
  upper: (value) => str(value).toUpperCase(),
  lower: (value) => str(value).toLowerCase(),
  capitalize: (value) => capitalize(str(value)),
  title: (value) => str(value).replace(/[^-\s({[<]+/g, capitalize),
  replace: (value, [old, substitute, limit]) => replace(str(value), str(old), str(substitute), limit),
  format: (value, args) => OPERATORS["%"]?.(str(value), args),
  indent: taking(["width", "first", "blank"], (value, width = 4, first, blank) => {
    const margin = spaces(width);
    const lines = asText(value).split(/\r\n?|\n/);
    return join(
      lines.map((line, at) => ((at === 0 ? first : blank || line) ? margin + line : line)),
      "\n",
    );
  }),
  int: numeric(Math.trunc),
  float: numeric(Number),
  abs: (value) => Math.abs(asNumber(value)),
  list: asList,
  first: (value) => asSequence(value).at(0),
  last: (value) => asSequence(value).at(-1),
  reverse: (value) => sliceOf(value, null, null, -1),
  items: (value) => (value === undefined ? [] : Object.entries(asDict(value))),
  join: taking(["d", "attribute"], (value, separator, path) =>
    join(
      asList(value).map((item) => str(attributeOf(item, path))),
      str(separator),
    ),
  ),
  sort: taking(["reverse", "case_sensitive", "attribute"], sorted),
  min: (value) => sorted(value)[0],
  max: (value) => sorted(value, true)[0],
  dictsort: taking(["case_sensitive", "by", "reverse"], (value, isCaseSensitive, by, isReversed) =>
    sorted(Object.entries(asDict(value)), isReversed, isCaseSensitive, by === "value" ? 1 : 0),
  ),
  unique: taking(["case_sensitive", "attribute"], (value, isCaseSensitive, path) =>
    Array.from(
      Map.groupBy(asList(value), (item) => sortKey(item, path, isCaseSensitive)).values(),
      ([first]) => first,
    ),
  ),
  select: selecting(true, false),
  reject: selecting(false, false),
  selectattr: selecting(true, true),
  rejectattr: selecting(false, true),
  map: (value, [name, ...args], keywords) =>
    asList(value ?? []).map((item) => {
      if (name !== undefined) return filterNamed(asText(name))(item, args, keywords);
      return orDefault(attributeOf(item, keywords.attribute), [keywords.default], {});
    }),
  // This is the one of `transformers`, not Jinja's own, which escapes HTML.
  tojson: taking(
    ["ensure_ascii", "indent", "separators", "sort_keys"],
    (value, isAscii, width, separators, sorts) => {
      const indent = width === undefined || width === null ? undefined : spaces(width);
      const [comma = indent === undefined ? ", " : ",", colon = ": "] = asList(separators ?? []).map(asText);
      return toJson(value, { isAscii: isTruthy(isAscii), indent, comma, colon, sortsKeys: isTruthy(sorts) });
    },
  ),
};

/** As in Jinja, an unknown name is an error only if the template reaches it. */
export function filterNamed(name: string): Filter {
  return (Object.hasOwn(FILTERS, name) && FILTERS[name]) || (() => fail(`there is no filter ${name}`));
}
