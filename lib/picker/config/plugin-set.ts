import { type Path, type Problem, suggest, under } from "../../core/schema/problem.ts";
import { validate } from "../../core/schema/validate.ts";
import type { Plugin, PluginContext, PluginType, PluginWith, Score } from "../scheduler/plugin.ts";
import { BUILT_IN_PLUGINS } from "../scheduler/plugins/index.ts";
import { type PoolConfig, pluginName } from "./pool-config.ts";
import { unknownTypeMessage } from "./unsupported.ts";

const TYPES: ReadonlyMap<string, PluginType> = new Map(
  BUILT_IN_PLUGINS.flatMap((each) => [each.type, ...(each.aliases ?? [])].map((name) => [name, each])),
);

/** llm-d creates these when a plugin needs one that is not declared. */
const IMPLICIT_PRODUCERS = [
  "approx-prefix-cache-producer",
  "inflight-load-producer",
  "predicted-latency-producer",
];

type Entry = PoolConfig["plugins"][number];

export interface LoadContext extends Pick<PluginContext, "engine"> {
  /** An embedder's own scorers, by the type name that a configuration uses for them. */
  scorers?: Readonly<Record<string, Score>>;
}

/** The plugins of one pool.yaml. Whatever is wrong with them, or with a reference to one, lands in `problems`. */
export class PluginSet {
  readonly problems: Problem[] = [];
  /** What loads, but does not do quite what it did in the picker that the file was written for. */
  readonly notes: Problem[] = [];
  readonly #plugins = new Map<string, Plugin>();
  /** The types of those that did not load, by name. A reference to one is no second problem. */
  readonly #failed = new Map<string, string>();
  readonly #context: LoadContext & PluginContext;

  constructor(entries: readonly Entry[], context: LoadContext, isLlmD = false) {
    const producers = new Map<string, Plugin>();
    this.#context = { ...context, isLlmD, producers };
    const names = entries.map(pluginName);
    for (const [index, entry] of entries.entries()) {
      if (TYPES.get(entry.type)?.isProducer)
        producers.set(pluginName(entry), this.#declare(entry, index, names));
    }
    for (const [index, entry] of entries.entries()) {
      const name = pluginName(entry);
      if (this.#plugins.has(name)) this.refuse(["plugins", index], `repeats the name "${name}"; rename one`);
      else this.#plugins.set(name, producers.get(name) ?? this.#declare(entry, index, names));
    }
  }

  /** Whether a plugin whose type matches did not load, so that what it would have done is unknown. */
  hasFailed(types: RegExp): boolean {
    return this.#failed.values().some((type) => types.test(type));
  }

  refuse(path: Path, message: string): undefined {
    this.problems.push({ path, message });
  }

  /** The named plugins that implement any of these hooks. */
  able<K extends keyof Plugin>(...hooks: K[]): [name: string, plugin: PluginWith<K>][] {
    return [...this.#plugins].filter((entry): entry is [string, PluginWith<K>] =>
      hooks.some((hook) => entry[1][hook]),
    );
  }

  /** Follows a reference. `noun` says what was wanted; with no hooks, any plugin will do. */
  named<K extends keyof Plugin>(
    name: string,
    path: Path,
    noun: string,
    ...hooks: K[]
  ): PluginWith<K> | undefined {
    const fitting = new Map(hooks.length > 0 ? this.able(...hooks) : this.#plugins);
    const plugin = fitting.get(name) as PluginWith<K> | undefined;
    if (plugin || this.#failed.has(name)) return plugin;
    return this.refuse(path, `"${name}" names no ${noun}; ${suggest(name, [...fitting.keys()])}`);
  }

  /** The plugin that implements this hook, if any. Two are a problem. */
  sole<K extends keyof Plugin>(hook: K, nouns: string): PluginWith<K> | undefined {
    const [first, second] = this.able(hook);
    if (first && second)
      this.refuse(["plugins"], `"${first[0]}" and "${second[0]}" are two ${nouns}; keep one`);
    return first?.[1];
  }

  /** A built-in plugin that the file does not declare. */
  create(type: string, parameters: object = {}, path: Path = []): Plugin {
    const { parameters: schema, create } = TYPES.get(type) as PluginType;
    const checked = validate(schema, parameters);
    if (checked.ok) return create(checked.value, this.#context);
    this.problems.push(...under(path, checked.problems));
    return {};
  }

  #declare(entry: Entry, index: number, names: readonly string[]): Plugin {
    const path = ["plugins", index];
    const known = this.problems.length;
    const plugin = this.#instantiate(entry, path);
    if (this.problems.length > known) this.#failed.set(pluginName(entry), entry.type);
    if (plugin.note) this.notes.push({ path, message: `${pluginName(entry)}: ${plugin.note}` });
    for (const [key, name] of Object.entries(entry.parameters ?? {})) {
      if (!key.endsWith("ProducerName") || typeof name !== "string" || name === "") continue;
      if (!names.includes(name) && !IMPLICIT_PRODUCERS.includes(name))
        this.refuse([...path, "parameters", key], `"${name}" names no plugin; ${suggest(name, names)}`);
    }
    return plugin;
  }

  #instantiate({ type, parameters }: Entry, path: Path): Plugin {
    const { scorers = {} } = this.#context;
    if (Object.hasOwn(scorers, type)) {
      if (Object.keys(parameters ?? {}).length > 0)
        this.refuse([...path, "parameters"], "a scorer of your own is given no parameters; remove them");
      return { score: scorers[type] };
    }
    if (TYPES.has(type)) return this.create(type, parameters ?? {}, [...path, "parameters"]);
    const types = [...Object.keys(scorers), ...TYPES.keys()];
    this.refuse([...path, "type"], unknownTypeMessage(type, types));
    return {};
  }
}
