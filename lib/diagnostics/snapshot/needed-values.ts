// No list of suspicious names finds every credential. So of flags and variables, a bundle keeps only what checks read.
import { isObject } from "../../core/json.ts";
import { REDACTED } from "./redact.ts";

/** Flags and variables, in lower case and with dashes. A check that reads another must add it here. */
const NEEDED = new RegExp(
  [
    "(^|-)(port|host|size|mode|len|length|rank|namespaces?|dtype|backend|plane|connector|level|image)$",
    "^(no-)?(enable|disable)-|^(kv|ec)-(events|transfer)-config|^epp-(pool|config|client-ca|trust|memory)",
    "^(model|model-path|served-model-name|tokenizer|tokenizer-path|nnodes|zmq-endpoint|ssl-certfile|tp|dp|pp|m|n)$",
    "^(nats-server|hf-endpoint|hf-hub-offline|secure-proxy|decoder-use-tls|(fastapi-)?root-path|pythonhashseed)$",
    "^(controllers|cert-path|gatewayclass|gateway-ctlr-name|gateway-api-inference-extension|endpoint-picker-.*)$",
  ].join("|"),
);
/** Programs, their subcommands and the shell's own words, by which a command is recognised. */
const KNOWN_WORD =
  /^([\w./-]*\/)?((ba|da|a|k|z)?sh|python[\d.]*|vllm|sglang|llm-d-inference-sim|kubectl-epp|activate|serve|watch|shim|controller|exec|env|export|declare|readonly|local|eval|source|echo|printf|pgrep|pkill|grep|pip3?|which|test|if|then|elif|else|fi|for|in|while|until|do|done|case|esac|true|false|[.!{}[\]]+|--)$/;
const REFERENCE = /^"?\$(\w+|@|\{\w+(\[@\])?\}|\([A-Za-z_][\w.-]*\))"?$/;
const SEPARATOR = /^([\n;|&()]+|\d*[<>]+&?\d*)$/;
const SHELL_TOKEN =
  /\\\n|[\n;|&()]+|\d*[<>]+&?\d*|(?:"(?:\\.|[^"\\])*"|'[^']*'|\$\([^()]*\)|\\[^\n]|[^\s"'\\;|&()<>])+|\S/gs;
const MAX_NESTED_SCRIPTS = 4;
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

class ValueFilter {
  /** Variables and ConfigMap keys that a needed value is made of. */
  readonly referred = new Set<string>();
  readonly #keptFiles: readonly string[];

  constructor(keptFiles: readonly string[]) {
    this.#keptFiles = keptFiles;
  }

  object(value: unknown, key = ""): unknown {
    if (Array.isArray(value)) return value.map((item) => this.object(item, key));
    if (!isObject(value)) return value;
    const copy = Object.fromEntries(
      Object.entries(value).map(([name, child]) => [name, this.object(child, name)]),
    );
    const { name, command, args, valueFrom, data } = value;
    if (["env", "httpHeaders", "set", "add"].includes(key) && typeof name === "string") {
      if (value.value) copy.value = this.#variable(name, String(value.value));
      const source = isObject(valueFrom) && valueFrom.configMapKeyRef;
      if (isObject(source) && this.#isNeeded(name)) this.referred.add(String(source.key));
    }
    const [head, tail] = [command, args].map((list) => (Array.isArray(list) ? list.map(String) : [])) as [
      string[],
      string[],
    ];
    const words = [...head, ...tail].map(this.#wordFilter(0));
    if (head.length > 0) copy.command = words.slice(0, head.length);
    if (tail.length > 0) copy.args = words.slice(head.length);
    if (value.kind === "ConfigMap" && isObject(data)) {
      const kept = (file: string, text: string): string =>
        this.#keptFiles.includes(file) ? text : this.#variable(file, text);
      copy.data = Object.fromEntries(
        Object.entries(data).map(([file, text]) => [file, kept(file, String(text))]),
      );
    }
    return value.kind === "ConfigMap" ? { ...copy, binaryData: undefined } : copy;
  }

  #isNeeded(name: string): boolean {
    return this.referred.has(name) || NEEDED.test(name.toLowerCase().replaceAll("_", "-"));
  }

  #variable(name: string, value: string, depth = 0): string {
    const [, quote = "", flags] = /^(["']?)\s*(--[a-z][a-z\d]*[-_ =].*)\1$/s.exec(value) ?? [];
    if (flags) return quote + this.#script(flags, depth) + quote;
    return this.#value(value, this.#isNeeded(name));
  }

  #value(text: string, isNeeded: boolean): string {
    if (!isNeeded) return text === "" || REFERENCE.test(text) ? text : REDACTED;
    for (const [, name = ""] of text.matchAll(/\$[({]?(\w+)/g)) this.referred.add(name);
    return text;
  }

  #script(script: string, depth: number): string {
    if (depth >= MAX_NESTED_SCRIPTS) return REDACTED;
    const filter = this.#wordFilter(depth + 1);
    return script
      .replace(/(?<=^|\s)#[^\n]*/g, "")
      .replace(SHELL_TOKEN, (token) => (token === "\\\n" ? token : filter(token)));
  }

  /** Takes a command's words in order. Inside a script they still have their quotes. */
  #wordFilter(depth: number): (word: string) => string {
    let expects: "needed" | "script" | "other" = "other";
    return (word) => {
      const [, quote = "", bare = word] = (depth > 0 && /^(["'])(.*)\1$/s.exec(word)) || [];
      const [, dashes, name = "", value] = /^(--?|(?=\w+=))([A-Za-z_][\w.-]*)(?:=(.*))?$/s.exec(bare) ?? [];
      const isScript =
        expects === "script" || (depth === 0 && expects === "other" && !dashes && /\s--?[a-z]/.test(word));
      if (isScript && word !== "--" && !/^-\w+$/.test(word)) {
        expects = "other";
        return quote + this.#script(bare, depth) + quote;
      }
      if (dashes === undefined) {
        const isKnown = SEPARATOR.test(word) || KNOWN_WORD.test(bare);
        const kept = isKnown ? word : this.#value(word, expects === "needed");
        if (isKnown && word !== "--") expects = bare === "serve" ? "needed" : "other";
        return kept;
      }
      const isNeeded = this.#isNeeded(name);
      expects =
        dashes === "-" && /^[a-z]{0,3}c$/.test(name)
          ? "script"
          : dashes && isNeeded && value === undefined
            ? "needed"
            : "other";
      // Some programs take a password as -pWORD.
      if (value === undefined) return dashes === "-" && name.length > 4 && !isNeeded ? REDACTED : word;
      return `${quote}${dashes}${name}=${this.#variable(name, value, depth)}${quote}`;
    };
  }
}
