// Python's view of JSON values. `undefined` is Jinja's Undefined, and `null` is None.
import { isObject, type JsonObject } from "../../../core/json.ts";
import { PythonNumber } from "../python-json.ts";

export type Callable = (args: unknown[], keywords: JsonObject) => unknown;

/** The longest string or list that a template may build. */
const MAX_LENGTH: number = 2 ** 24;
const SURROGATE = /[\ud800-\udfff]/;

export function fail(message: string): never {
  throw new Error(message);
}

export function checkLength(length: number): void {
  if (length > MAX_LENGTH) fail("the template builds too long a value");
}

export function isDict(value: unknown): value is JsonObject {
  return isObject(value) && !(value instanceof PythonNumber);
}

/** To Python, a boolean is one too. */
export function isNumber(value: unknown): boolean {
  return typeof value === "number" || typeof value === "boolean" || value instanceof PythonNumber;
}

export function isTruthy(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return Boolean(value);
  if (value instanceof PythonNumber) return value.value !== 0;
  if (Array.isArray(value)) return value.length > 0;
  for (const _ in value) return true;
  return false;
}

export function asText(value: unknown): string {
  return typeof value === "string" ? value : fail("expected a string");
}

export function asNumber(value: unknown): number {
  return isNumber(value) ? Number(value) : fail("expected a number");
}

export function asDict(value: unknown): JsonObject {
  return isDict(value) ? value : fail("expected a mapping");
}

/** What a loop over the value visits. */
export function asList(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  if (value === undefined) return [];
  return typeof value === "string" ? [...value] : Object.keys(asDict(value));
}

/** Python counts code points, so only a string with surrogates has to be taken apart. */
export function asSequence(value: unknown): string | unknown[] {
  return typeof value === "string" && !SURROGATE.test(value) ? value : asList(value);
}

export function equals(left: unknown, right: unknown): boolean {
  // Nearly every comparison in a template is of strings, and this part is small enough to be inlined.
  return typeof left === "string" ? left === right : left === right || areAlike(left, right);
}

function areAlike(left: unknown, right: unknown): boolean {
  if (isNumber(left) || isNumber(right))
    return isNumber(left) && isNumber(right) && asNumber(left) === asNumber(right);
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, at) => equals(item, right[at]));
  }
  if (!isObject(left) || !isObject(right)) return false;
  const keys = Object.keys(left);
  return keys.length === Object.keys(right).length && keys.every((key) => equals(left[key], right[key]));
}

export function compare(left: unknown, right: unknown): number {
  if (typeof left === "string") return left < asText(right) ? -1 : Number(left !== right);
  if (!Array.isArray(left) || !Array.isArray(right)) return asNumber(left) - asNumber(right);
  const at = left.findIndex((item, index) => index < right.length && !equals(item, right[index]));
  return at < 0 ? left.length - right.length : compare(left[at], right[at]);
}

export function contains(container: unknown, item: unknown): boolean {
  if (typeof container === "string") return container.includes(asText(item));
  if (isDict(container)) return Object.hasOwn(container, String(item));
  return asList(container).some((member) => equals(member, item));
}

export function sliceOf(value: unknown, start: unknown, stop: unknown, step: unknown): unknown {
  if (typeof value !== "string" && !Array.isArray(value)) fail("expected a string or a list");
  const sequence = asSequence(value);
  const stride = asNumber(step ?? 1) || fail("a slice's step cannot be zero");
  const [low, high] = stride > 0 ? [0, sequence.length] : [-1, sequence.length - 1];
  const place = (given: unknown, otherwise: number): number => {
    if (given === null || given === undefined) return otherwise;
    const at = asNumber(given);
    return Math.max(low, Math.min(high, at < 0 ? at + sequence.length : at));
  };
  const from = place(start, stride > 0 ? low : high);
  const to = place(stop, stride > 0 ? high : low);
  const picked = stride === 1 ? sequence.slice(from, to) : range(from, to, stride).map((at) => sequence[at]);
  return typeof value === "string" && Array.isArray(picked) ? picked.join("") : picked;
}

export function range(start: number, stop: number, step: number): number[] {
  const length = Math.max(0, Math.ceil((stop - start) / step));
  checkLength(length);
  return Array.from({ length }, (_, index) => start + index * step);
}
