import { type Path, type Problem, suggest, under } from "../../core/schema/problem.ts";
import { validate } from "../../core/schema/validate.ts";
import type { Plugin, PluginContext, PluginType, PluginWith, Score } from "../scheduler/plugin.ts";
import { BUILT_IN_PLUGINS } from "../scheduler/plugins/index.ts";
import { type PoolConfig, pluginName } from "./pool-config.ts";

const TYPES: ReadonlyMap<string, PluginType> = new Map(
  BUILT_IN_PLUGINS.flatMap((each) => [each.type, ...(each.aliases ?? [])].map((name) => [name, each])),
);

export interface LoadContext extends PluginContext {
  /** An embedder's own scorers, by the type name that a configuration uses for them. */
  scorers?: Readonly<Record<string, Score>>;
}

/** The plugins of one pool.yaml. Whatever is wrong with them, or with a reference to one, lands in `problems`. */
export class PluginSet {
  readonly problems: Problem[] = [];
  readonly #plugins = new Map<string, Plugin>();
  readonly #context: LoadContext;

  constructor(entries: PoolConfig["plugins"], context: LoadContext) {
    this.#context = context;
    for (const [index, entry] of entries.entries()) {
      const [name, path] = [pluginName(entry), ["plugins", index]];
      if (this.#plugins.has(name)) this.refuse(path, `repeats the name "${name}"; rename one`);
      else this.#plugins.set(name, this.#declare(entry, path));
    }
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
    return plugin ?? this.refuse(path, `names no ${noun}; ${suggest(name, [...fitting.keys()])}`);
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

  #declare({ type, parameters }: PoolConfig["plugins"][number], path: Path): Plugin {
    const { scorers = {} } = this.#context;
    if (Object.hasOwn(scorers, type)) {
      if (Object.keys(parameters ?? {}).length > 0)
        this.refuse([...path, "parameters"], "a scorer of your own is given no parameters; remove them");
      return { score: scorers[type] };
    }
    if (TYPES.has(type)) return this.create(type, parameters ?? {}, [...path, "parameters"]);
    const types = [...Object.keys(scorers), ...TYPES.keys()];
    this.refuse([...path, "type"], `unknown plugin type; ${suggest(type, types)}`);
    return {};
  }
}
