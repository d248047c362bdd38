import { isObject, type JsonObject } from "../../core/json.ts";
import { tryParse } from "../try-parse.ts";
import { type Environment, UNKNOWN_TEXT } from "./environment.ts";
import { byDefault, type EngineSetting } from "./setting.ts";

/** These take no value, so an unknown word after one may be more flags. */
const SWITCH = /^(enable|disable|no|is|trust|enforce|skip|use|allow|async)-|^headless$/;

/** A server's arguments and variables, read as Python's argparse reads them: the last flag wins. */
export class CommandLine {
  readonly positional: string[] = [];
  readonly #flags = new Map<string, string[]>();
  readonly #env: Environment;
  /** Why a flag that is not here may be set all the same. */
  readonly #hidden: string | undefined;

  constructor(args: readonly string[], env: Environment, hidden?: string) {
    this.#env = env;
    let values = this.positional;
    let expectsValue = true;
    for (const word of args) {
      const [, spelled, value] = /^--?([a-zA-Z][^=\s]*)(?:=(.*))?$/s.exec(word) ?? [];
      if (spelled === undefined) {
        if (word.startsWith(UNKNOWN_TEXT) && !expectsValue)
          hidden ??= "some arguments are known only at run time";
        values.push(word);
        expectsValue = false;
        continue;
      }
      const name = spelled.replace(/^[^.]*/, (head) => head.replaceAll("_", "-"));
      values = value === undefined ? [] : [value];
      expectsValue = value === undefined && !SWITCH.test(name);
      this.#flags.delete(name);
      this.#flags.set(name, values);
    }
    const file = this.#last(["config", "configuration", "configuration-file"]);
    if (file) hidden ??= `the file of --${file} cannot be read from here`;
    if (this.positional[0] === UNKNOWN_TEXT && this.#flags.size === 0)
      hidden ??= "the arguments are known only at run time";
    this.#hidden = hidden;
  }

  /** The flag that comes last among `names`, else the first of them that is a variable in capitals. */
  text(...names: string[]): EngineSetting<string> | undefined {
    const flag = this.#last(names);
    if (flag) return known(this.#flags.get(flag)?.[0] ?? "", `--${flag}`);
    for (const name of names.filter((name) => /^[A-Z]/.test(name))) {
      const value = this.#env.get(name);
      if (value) return known(value, name);
    }
    return undefined;
  }

  list(name: string): EngineSetting<string[]> | undefined {
    const values = this.#flags.get(name);
    return (
      values &&
      (values.join().includes(UNKNOWN_TEXT) ? atRunTime(`--${name}`) : { value: values, from: `--${name}` })
    );
  }

  /** True for the last flag given if it is `on`, and false if it is `off`. */
  toggle(on: string, off = `no-${on}`): EngineSetting<boolean> | undefined {
    const flag = this.#last([on, off]);
    const [given] = this.#flags.get(flag ?? "") ?? [];
    if (given === UNKNOWN_TEXT && !SWITCH.test(flag ?? "")) return atRunTime(`--${flag}`);
    const negated = given === "false";
    return flag === undefined ? undefined : { value: (flag === on) !== negated, from: `--${flag}` };
  }

  /** A JSON flag, given whole or as vLLM's `--flag.key value`. Its strings may hold UNKNOWN_TEXT. */
  object(name: string): EngineSetting<JsonObject> | undefined {
    const from = `--${name}`;
    const dotted = [...this.#flags].filter(([flag]) => flag.startsWith(`${name}.`));
    if (dotted.length > 0) {
      const entries = dotted.map(([flag, [text = ""]]) => [flag.slice(name.length + 1), json(text) ?? text]);
      return { value: Object.fromEntries(entries), from };
    }
    const [text] = this.#flags.get(name) ?? [];
    if (text === undefined) return undefined;
    const value = json(text);
    if (isObject(value)) return { value, from };
    return text.includes(UNKNOWN_TEXT) ? atRunTime(from) : { from: `${from} is not a JSON object` };
  }

  /** What holds when no flag says otherwise, provided that every flag could be seen. */
  otherwise<T>(value: T, from: string): EngineSetting<T> {
    return this.#hidden ? { from: this.#hidden } : byDefault(value, from);
  }

  #last(names: readonly string[]): string | undefined {
    return [...this.#flags.keys()].findLast((flag) => names.includes(flag));
  }
}

export function known(value: string, from: string): EngineSetting<string> {
  return value.includes(UNKNOWN_TEXT) ? atRunTime(from) : { value, from };
}

export function atRunTime(from: string): EngineSetting<never> {
  return { from: `the value of ${from} is known only at run time` };
}

function json(text: string): unknown {
  return tryParse(() => JSON.parse(text.replaceAll(UNKNOWN_TEXT, "\\u0000")));
}
