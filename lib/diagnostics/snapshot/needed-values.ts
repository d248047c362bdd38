// No list of suspicious names finds every credential. So of flags, variables and annotations, a bundle keeps only
// the values that checks read.
import { isObject, type JsonObject } from "../../core/json.ts";
import { FLAGS, type NeededVariables, neededScript } from "./needed-script.ts";
import { isNeededAnnotation, isNeededName, wordClassifier } from "./needed-words.ts";
import { REDACTED } from "./redact.ts";

const REFERENCE = /^\$(\w+|\{\w+\}|\([A-Za-z_][\w.-]*\))$/;
/** Lists of names and values that decide which route a request takes. Any other such list is taken for variables. */
const ROUTE_MATCHES = ["headers", "queryParams"];
/** How many variables deep a needed value is followed. */
const MAX_INDIRECTIONS = 4;

export function withNeededValues<T>(objects: T, keptFiles: readonly string[]): T {
  const filter = new ValueFilter(keptFiles);
  for (let pass = 1; ; pass++) {
    const known = filter.referred.size;
    const kept = filter.object(objects) as T;
    if (filter.referred.size === known || pass > MAX_INDIRECTIONS) return kept;
  }
}

function mapValues(map: JsonObject, change: (key: string, value: unknown) => unknown): JsonObject {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(key, value)]));
}

class ValueFilter implements NeededVariables {
  /** Variables and ConfigMap keys that a needed value is made of. */
  readonly referred = new Set<string>();
  readonly #keptFiles: readonly string[];

  constructor(keptFiles: readonly string[]) {
    this.#keptFiles = keptFiles;
  }

  has(name: string): boolean {
    return this.referred.has(name) || isNeededName(name);
  }

  add(name: string): void {
    this.referred.add(name);
  }

  object(value: unknown, key = ""): unknown {
    if (Array.isArray(value)) return value.map((item) => this.object(item, key));
    if (!isObject(value)) return value;
    // Deployment tools keep whole copies of an object in annotations, some of them compressed.
    if (/annotations$/i.test(key))
      return mapValues(value, (name, text) => (isNeededAnnotation(name) ? text : REDACTED));
    if (key === "volumeAttributes" || key === "rayStartParams") return mapValues(value, () => REDACTED);

    const copy = mapValues(value, (name, child) => this.object(child, name));
    const { name, command, args, valueFrom, data } = value;
    if (typeof name === "string" && !ROUTE_MATCHES.includes(key)) {
      if (typeof value.value === "string") copy.value = this.#variable(name, value.value);
      const source = isObject(valueFrom) && valueFrom.configMapKeyRef;
      if (isObject(source) && this.has(name)) this.add(String(source.key));
    }
    const [head = [], tail = []] = [command, args].map((list) =>
      Array.isArray(list) ? list.map(String) : [],
    );
    const words = this.#arguments([...head, ...tail]);
    if (head.length > 0) copy.command = words.slice(0, head.length);
    if (tail.length > 0) copy.args = words.slice(head.length);
    if (Array.isArray(value.extraArgs)) copy.extraArgs = this.#arguments(value.extraArgs.map(String));
    if (value.kind !== "ConfigMap") return copy;
    const kept = (file: string, text: unknown): unknown =>
      this.#keptFiles.includes(file) ? text : this.#variable(file, String(text));
    return { ...copy, data: isObject(data) ? mapValues(data, kept) : undefined, binaryData: undefined };
  }

  #arguments(words: readonly string[]): string[] {
    const classify = wordClassifier();
    return words.map((word) => {
      const role = classify(word);
      if (role.is === "script") return neededScript(word, this);
      if (role.is !== "setting") return this.#value(word, role.is === "kept");
      const start = word.indexOf("=") + 1;
      return word.slice(0, start) + this.#variable(role.name, word.slice(start));
    });
  }

  #variable(name: string, value: string): string {
    return FLAGS.test(value) ? neededScript(value, this) : this.#value(value, this.has(name));
  }

  #value(text: string, isNeeded: boolean): string {
    if (!isNeeded) return text === "" || REFERENCE.test(text) ? text : REDACTED;
    for (const [, name = ""] of text.matchAll(/\$[({]?(\w+)/g)) this.add(name);
    return text;
  }
}
