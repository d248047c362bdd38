// Writes a shell script again with its structure and the values that checks read, and nothing else.
import { type Assignment, forEachChild, parse, type SyntaxNode, type Word, type WordPart } from "unbash";
import { wordClassifier } from "./needed-words.ts";
import { REDACTED } from "./redact.ts";

/** Stays unknown until run time, as what it replaces was. */
const COMPUTED = `$(${REDACTED})`;
const KUBELET_REFERENCE = /^\$\([A-Za-z_][\w.-]*\)$/;
const KEYWORD = /^(if|then|elif|else|fi|for|select|in|while|until|do|done|case|esac|function|time|\d)$/;
export const FLAGS = /^\s*--[a-z][a-z\d]*[-_ =]/;

const MAX_NESTED_SCRIPTS = 4;
/** Linux refuses a longer argument. */
const MAX_SCRIPT = 128 * 1024;

export interface NeededVariables {
  has(name: string): boolean;
  /** A needed value is made of this variable. */
  add(name: string): void;
}

interface Edit {
  pos: number;
  end: number;
  text: string;
}

export function neededScript(script: string, variables: NeededVariables, depth = 0): string {
  if (depth >= MAX_NESTED_SCRIPTS || script.length > MAX_SCRIPT) return REDACTED;
  const edits = new ScriptEditor(variables, depth).editsOf(parse(script)).sort((a, b) => a.pos - b.pos);
  const pieces = edits.map(
    ({ pos, text }, at) => syntaxOf(script.slice(edits[at - 1]?.end ?? 0, pos)) + text,
  );
  return pieces.join("") + syntaxOf(script.slice(edits.at(-1)?.end ?? 0));
}

/** Between words there are operators, keywords and comments, and whatever the parser did not understand. */
function syntaxOf(text: string): string {
  return text
    .replace(/#[^\n]*/g, "")
    .replace(/[^\s;|&()<>{}!\\'"-]+/g, (token) => (KEYWORD.test(token) ? token : REDACTED));
}

class ScriptEditor {
  readonly #variables: NeededVariables;
  readonly #depth: number;

  constructor(variables: NeededVariables, depth: number) {
    this.#variables = variables;
    this.#depth = depth;
  }

  editsOf(root: SyntaxNode): Edit[] {
    const edits: Edit[] = [];
    const visit = (node: SyntaxNode, argument?: (word: Word) => string): void => {
      const text = node.type === "Word" && argument ? argument(node) : this.#replacementOf(node);
      if (text !== undefined) return void edits.push({ pos: node.pos, end: node.end, text });
      const ofChild =
        node.type === "Command"
          ? this.#argumentWriter()
          : node.type === "For"
            ? loopWriter(node.name)
            : undefined;
      forEachChild(node, (child) => visit(child, ofChild));
    };
    const loopWriter = (name: Word) => (word: Word) => this.#masked(word, word === name ? word.end : 0);
    visit(root);
    return edits;
  }

  #replacementOf(node: SyntaxNode): string | undefined {
    if (node.type === "Word") return this.#masked(node, 0);
    if (node.type === "Assignment") return this.#assignment(node);
    if (node.type === "TestCommand") return `[[ ${REDACTED} ]]`;
    if (node.type === "ArithmeticCommand") return `((${REDACTED}))`;
    return node.type === "HereDocBody" ? "" : undefined;
  }

  #assignment({ name, append, index, value }: Assignment): string {
    const written =
      value.type === "Word"
        ? this.#value(value, this.#variables.has(name))
        : `(${value.elements.map(this.#argumentWriter()).join(" ")})`;
    return `${name}${index ? "[0]" : ""}${append ? "+" : ""}=${written}`;
  }

  /** Takes one command's words in order. */
  #argumentWriter(): (word: Word) => string {
    const classify = wordClassifier();
    return (word) => {
      const role = classify(word.value);
      if (role.is === "script") return this.#nested(word);
      if (role.is !== "setting") return this.#masked(word, role.is === "kept" ? word.end : 0);
      return this.#masked(
        word,
        this.#variables.has(role.name) ? word.end : word.pos + word.text.indexOf("=") + 1,
      );
    };
  }

  #value(word: Word, isNeeded: boolean): string {
    return FLAGS.test(word.value) ? this.#nested(word) : this.#masked(word, isNeeded ? word.end : 0);
  }

  #nested(word: Word): string {
    const [only, second] = word.parts ?? [];
    const isQuoted = !second && (only?.type === "SingleQuoted" || only?.type === "DoubleQuoted");
    if (!isQuoted && /["']/.test(word.text)) return this.#masked(word, 0);
    const [quote, inner] = isQuoted ? [word.text[0], word.text.slice(1, -1)] : ["", word.text];
    return quote + neededScript(inner, this.#variables, this.#depth + 1) + quote;
  }

  /** Keeps the literal text before the position `keptUntil`, and the names of variables. */
  #masked(node: Word | WordPart, keptUntil: number): string {
    const literal = (text: string, pos: number): string =>
      !text || pos + text.length <= keptUntil ? text : text.slice(0, Math.max(0, keptUntil - pos)) + REDACTED;
    const joined = (parts: readonly WordPart[]): string =>
      parts.map((part) => this.#masked(part, keptUntil)).join("");
    const isNeeded = node.pos < keptUntil;
    const referring = (name: string, text = node.text): string => {
      if (isNeeded) this.#variables.add(name);
      return text;
    };
    switch (node.type) {
      case "Word":
        return node.parts ? joined(node.parts) : literal(node.text, node.pos);
      case "Literal":
      case "Glob":
        return literal(node.text, node.pos);
      case "SingleQuoted":
        return `'${literal(node.value, node.pos + 1)}'`;
      case "DoubleQuoted":
        return `"${joined(node.parts)}"`;
      case "SimpleExpansion":
        return referring(node.text.slice(1));
      case "ParameterExpansion": {
        const { parameter, prefix, index, operation } = node;
        if (prefix || (index && index.value !== "@")) return COMPUTED;
        if (!operation) return referring(parameter);
        if (operation.type !== "Default") return COMPUTED;
        const operand = this.#value(operation.operand, isNeeded);
        return referring(parameter, `\${${parameter}${operation.operator}${operand}}`);
      }
      default:
        return KUBELET_REFERENCE.test(node.text) ? referring(node.text.slice(2, -1)) : COMPUTED;
    }
  }
}
