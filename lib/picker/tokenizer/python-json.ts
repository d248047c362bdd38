// What Python keeps of a JSON text and JSON.parse loses: that 20.0 is a float, the digits of a long integer,
// and the place of a key such as "404". Templates print all three into the prompt.
import { isObject, type JsonObject } from "../../core/json.ts";

const [QUOTE, COMMA, BACKSLASH, OPEN_ARRAY, OPEN_OBJECT] = [0x22, 0x2c, 0x5c, 0x5b, 0x7b];
const [CLOSE_ARRAY, CLOSE_OBJECT, SPACE] = [0x5d, 0x7d, 0x20];
const SCALAR = /[\w.+-]*/y;
/** Matches any text that holds a float, a long integer or a key that is a number. */
const MAY_DIFFER = /\d(?:\.\d|[eE]|\d{15})|"(?:\d+"|\d*\\u)/;
/** The members of a request whose values a template may print as JSON. */
const PRINTED = new Set(["tools", "messages", "input", "documents", "chat_template_kwargs"]);

/** A number that Python prints differently from JavaScript. */
export class PythonNumber {
  constructor(
    readonly value: number,
    readonly text: string,
    readonly isFloat: boolean,
  ) {}

  valueOf(): number {
    return this.value;
  }

  toJSON(): unknown {
    return (JSON as JSON & { rawJSON(text: string): unknown }).rawJSON(this.text);
  }
}

/** Python's `json.loads`. */
export function loads(text: string): unknown {
  const value = JSON.parse(text);
  return MAY_DIFFER.test(text) ? new LiteralRestorer(text).read(value, true) : value;
}

/** Makes the printed members of `body`, which was parsed from `text`, what `loads` would give. */
export function restoreLiterals(body: JsonObject, text: string): void {
  if (body.tools || body.documents || body.chat_template_kwargs) new LiteralRestorer(text).readRequest(body);
}

/**
 * Walks a valid JSON text beside its parsed value. That costs a fraction of a parse with a reviver, because
 * it jumps over each string by its known length. A repeated key's value is walked beside its first text alone,
 * so that repeats cannot multiply the work. That value may then print differently from Python's.
 */
class LiteralRestorer {
  readonly #text: string;
  #at = 0;

  constructor(text: string) {
    this.#text = text;
  }

  readRequest(body: JsonObject): void {
    const seen = new Set<string>();
    this.#peek();
    while (this.#hasNext()) {
      const key = this.#readKey();
      const given = seen.has(key) ? undefined : body[key];
      const value = this.read(given, PRINTED.has(key));
      if (value !== given) body[key] = value;
      seen.add(key);
    }
  }

  /** With a repeated key, `value` is that of a later member. The walk then only has to end. */
  read(value: unknown, restores: boolean): unknown {
    const first = this.#peek();
    if (first === QUOTE) this.#skipString(typeof value === "string" ? value.length : 0);
    else if (first === OPEN_OBJECT && isObject(value)) return this.#readObject(value, restores);
    else if (first === OPEN_ARRAY && Array.isArray(value)) this.#readArray(value, restores);
    else if (first === OPEN_OBJECT || first === OPEN_ARRAY) this.#skipNested();
    else {
      const start = this.#at;
      SCALAR.lastIndex = start;
      if (SCALAR.test(this.#text)) this.#at = SCALAR.lastIndex;
      if (restores && Number.isInteger(value))
        return wholeNumber(value as number, this.#text.slice(start, this.#at));
    }
    return value;
  }

  #readArray(items: unknown[], restores: boolean): void {
    for (let index = 0; this.#hasNext(); index++) {
      const item = this.read(items[index], restores);
      if (item !== items[index]) items[index] = item;
    }
  }

  #readObject(members: JsonObject, restores: boolean): JsonObject {
    const keys = Object.keys(members);
    /** The keys so far, once they repeat or depart from JavaScript's order, which has whole numbers first. */
    let written: Set<string> | undefined;
    for (let index = 0; this.#hasNext(); index++) {
      const key = this.#readKey(keys[index]);
      if (key !== keys[index]) written ??= new Set(keys.slice(0, index));
      const isNew = !written || (Object.hasOwn(members, key) && !written.has(key));
      const given = isNew ? members[key] : undefined;
      const member = this.read(given, restores);
      if (member !== given) members[key] = member;
      if (isNew) written?.add(key);
    }
    if (!restores || !written) return members;
    return withKeyOrder(members, [...new Set([...written, ...keys])]);
  }

  /** Steps over an opening bracket or a comma, and says whether an item follows. If not, steps past the end. */
  #hasNext(): boolean {
    const mark = this.#peek();
    this.#at++;
    if (mark !== OPEN_ARRAY && mark !== OPEN_OBJECT) return mark === COMMA;
    const next = this.#peek();
    if (next !== CLOSE_ARRAY && next !== CLOSE_OBJECT) return true;
    this.#at++;
    return false;
  }

  /** Making a key anew, and looking it up, would be most of the walk's cost. */
  #readKey(expected?: string): string {
    const start = this.#at + 1;
    this.#skipString(0);
    const end = this.#at - 1;
    this.#peek();
    this.#at++;
    const isSpeltAlike = expected?.length === end - start && this.#text.startsWith(expected, start);
    if (isSpeltAlike && !expected.includes("\\")) return expected;
    const key = this.#text.slice(start, end);
    return key.includes("\\") ? (unescaped(key) ?? key) : key;
  }

  /** It does not recurse, because no limit on nesting has seen a value that a repeated key replaced. */
  #skipNested(): void {
    let depth = 0;
    do {
      const mark = this.#peek();
      if (mark === OPEN_ARRAY || mark === OPEN_OBJECT) depth++;
      else if (mark === CLOSE_ARRAY || mark === CLOSE_OBJECT) depth--;
      if (mark === QUOTE) this.#skipString(0);
      else this.#at++;
    } while (depth > 0 && this.#at < this.#text.length);
  }

  /** Escapes only make a string's text longer than its value. */
  #skipString(length: number): void {
    const text = this.#text;
    let end = text.indexOf('"', this.#at + 1 + length);
    while (end > 0 && isEscaped(text, end)) end = text.indexOf('"', end + 1);
    this.#at = end < 0 ? text.length : end + 1;
  }

  #peek(): number {
    while (this.#text.charCodeAt(this.#at) <= SPACE) this.#at++;
    return this.#text.charCodeAt(this.#at);
  }
}

function withKeyOrder(members: JsonObject, order: string[]): JsonObject {
  return new Proxy(members, { ownKeys: () => order });
}

function isEscaped(text: string, at: number): boolean {
  let before = at;
  while (text.charCodeAt(before - 1) === BACKSLASH) before--;
  return (at - before) % 2 === 1;
}

function unescaped(key: string): string | undefined {
  try {
    return JSON.parse(`"${key}"`);
  } catch {
    return undefined;
  }
}

function wholeNumber(value: number, literal: string): number | PythonNumber {
  if (!/[.eE]/.test(literal))
    return Number.isSafeInteger(value) ? value : new PythonNumber(value, literal, false);
  const digits = Object.is(value, -0) ? "-0.0" : `${value}.0`;
  return new PythonNumber(value, Math.abs(value) < 1e16 ? digits : value.toExponential(), true);
}
