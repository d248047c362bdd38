// Jinja's binary operators, and its tests.
import { PythonNumber } from "../python-json.ts";
import { str } from "./print.ts";
import {
  asNumber,
  asText,
  checkLength,
  compare,
  contains,
  equals,
  fail,
  isDict,
  isNumber,
} from "./values.ts";

type Binary = (left: unknown, right: unknown) => unknown;

function concatenate(left: string, right: string): string {
  checkLength(left.length + right.length);
  return left + right;
}

function add(left: unknown, right: unknown): unknown {
  if (typeof left === "string") return concatenate(left, asText(right));
  if (!Array.isArray(left) || !Array.isArray(right)) return asNumber(left) + asNumber(right);
  checkLength(left.length + right.length);
  return left.concat(right);
}

function multiply(left: unknown, right: unknown): unknown {
  if (typeof right === "string" && typeof left === "number") return multiply(right, left);
  if (typeof left !== "string" && !Array.isArray(left)) return asNumber(left) * asNumber(right);
  const times = Math.max(0, asNumber(right));
  checkLength(Math.max(1, left.length) * times);
  return typeof left === "string" ? left.repeat(times) : Array(times).fill(left).flat();
}

function modulo(left: unknown, right: unknown): unknown {
  if (typeof left !== "string")
    return asNumber(left) - asNumber(right) * Math.floor(asNumber(left) / asNumber(right));
  const args = Array.isArray(right) ? [...right] : [right];
  return left.replace(/%(.)/g, (_, kind) => {
    if (kind === "%") return kind;
    return kind === "s" || kind === "d" ? str(args.shift()) : fail("unsupported format");
  });
}

const COMPARISONS: Record<string, Binary> = {
  "==": equals,
  "!=": (left, right) => !equals(left, right),
  "<": (left, right) => compare(left, right) < 0,
  "<=": (left, right) => compare(left, right) <= 0,
  ">": (left, right) => compare(left, right) > 0,
  ">=": (left, right) => compare(left, right) >= 0,
  in: (item, container) => contains(container, item),
};

export const OPERATORS: Record<string, Binary> = {
  ...COMPARISONS,
  "not in": (item, container) => !contains(container, item),
  "~": (left, right) => concatenate(str(left), str(right)),
  "+": add,
  "-": (left, right) => asNumber(left) - asNumber(right),
  "*": multiply,
  "/": (left, right) => asNumber(left) / asNumber(right),
  "//": (left, right) => Math.floor(asNumber(left) / asNumber(right)),
  "**": (left, right) => asNumber(left) ** asNumber(right),
  "%": modulo,
};

const isIterable = (value: unknown): boolean =>
  value === undefined || typeof value === "string" || Array.isArray(value) || isDict(value);

const TESTS: Record<string, Binary> = {
  ...COMPARISONS,
  eq: equals,
  equalto: equals,
  ne: (left, right) => !equals(left, right),
  defined: (value) => value !== undefined,
  undefined: (value) => value === undefined,
  none: (value) => value === null,
  true: (value) => value === true,
  false: (value) => value === false,
  boolean: (value) => typeof value === "boolean",
  string: (value) => typeof value === "string",
  number: isNumber,
  integer: (value) => (value instanceof PythonNumber ? !value.isFloat : Number.isInteger(value)),
  float: (value) =>
    value instanceof PythonNumber ? value.isFloat : typeof value === "number" && !Number.isInteger(value),
  odd: (value) => modulo(value, 2) === 1,
  even: (value) => modulo(value, 2) === 0,
  mapping: isDict,
  iterable: isIterable,
  sequence: isIterable,
  callable: (value) => typeof value === "function",
};

/** As in Jinja, an unknown name is an error only if the template reaches it. */
export function testNamed(name: string): (value: unknown, argument?: unknown) => unknown {
  return (Object.hasOwn(TESTS, name) && TESTS[name]) || (() => fail(`there is no test ${name}`));
}
