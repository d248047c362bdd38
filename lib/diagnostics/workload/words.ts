// A shell word to the arguments that it becomes.
import type { Word, WordPart } from "unbash";
import { type Environment, UNKNOWN_TEXT } from "./environment.ts";

/** Separates the items of an array, and of `$@`, which stay apart even inside quotes. */
export const ITEM = "\x1f";

/** Marks a word boundary. Only unquoted expansions insert it, so quoted white space never splits a word. */
const SPLIT = "\x1e";
/** Keeps an empty quoted word from vanishing. */
const QUOTED = "\x1d";

export function expandFields(word: Word, env: Environment): string[] {
  return expand(word, env, true)
    .replaceAll(ITEM, SPLIT + QUOTED)
    .split(SPLIT)
    .filter(Boolean)
    .map((field) => field.replaceAll(QUOTED, ""));
}

/** The word as the value of an assignment, which is never split. */
export function expandText(word: Word, env: Environment): string {
  return expand(word, env, false).replaceAll(QUOTED, "");
}

function expand(word: Word, env: Environment, splits: boolean): string {
  return word.parts?.map((part) => expandPart(part, env, splits)).join("") ?? word.value;
}

function expandPart(part: WordPart, env: Environment, splits: boolean): string {
  const split = (value: string): string => (splits ? value.replace(/[ \t\n]+/g, SPLIT) : value);
  switch (part.type) {
    case "Literal":
    case "Glob":
      return part.value;
    case "SingleQuoted":
    case "AnsiCQuoted":
      return QUOTED + part.value;
    case "DoubleQuoted":
      return QUOTED + part.parts.map((child) => expandPart(child, env, false)).join("");
    // A name that the spec does not set may still come from the image, or from a webhook.
    case "SimpleExpansion":
      return split(env.get(part.text.slice(1)) ?? UNKNOWN_TEXT);
    case "ParameterExpansion": {
      const { parameter, prefix, index, operation } = part;
      const value = env.get(parameter);
      if (prefix || (index && index.value !== "@")) return UNKNOWN_TEXT;
      if (!operation) return split(value ?? UNKNOWN_TEXT);
      if (operation.type !== "Default" || value === UNKNOWN_TEXT) return UNKNOWN_TEXT;
      const isSet = operation.operator.startsWith(":") ? Boolean(value) : value !== undefined;
      const operand = (): string => split(expand(operation.operand, env, false));
      if (operation.operator.endsWith("+")) return isSet ? operand() : "";
      if (isSet) return split(value ?? "");
      return operation.operator.endsWith("?") ? UNKNOWN_TEXT : operand();
    }
    default:
      return UNKNOWN_TEXT;
  }
}
