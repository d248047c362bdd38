import { ENGINES } from "../engines/engines.ts";
import type { Extractor, Picker, Plugin, PluginContext } from "../scheduler/plugin.ts";
import { BUILT_IN_PLUGINS } from "../scheduler/plugins/index.ts";
import { maxScorePicker } from "../scheduler/plugins/max-score.ts";
import type { Profile } from "../scheduler/schedule.ts";
import { type Checked, invalid, type Problem, suggest, under, valid } from "../schema/problem.ts";
import { validate } from "../schema/validate.ts";
import { type PoolConfig, pluginName, poolConfig } from "./pool-config.ts";

/** A pool.yaml made ready to run. */
export interface Routing {
  profile: Profile;
  extractor: Extractor;
}

type Plugins = ReadonlyMap<string, Plugin>;

/** The one judge of a pool.yaml: the picker runs what this returns, and the controller ships only what it accepts. */
export function loadRouting(input: unknown, context: PluginContext): Checked<Routing> {
  const config = validate(poolConfig, input);
  if (!config.ok) return config;
  const plugins = createPlugins(config.value, context);
  if (!plugins.ok) return plugins;
  const profile = buildProfile(config.value, plugins.value, context);
  if (!profile.ok) return profile;

  const extractors = [...plugins.value.values()].filter((plugin) => plugin.role === "extractor");
  if (extractors.length > 1)
    return invalid([{ path: ["plugins"], message: "has two metrics extractors; keep one" }]);
  const extractor = extractors[0] ?? { role: "extractor", seriesFor: () => ENGINES[context.engine].series };
  return valid({ profile: profile.value, extractor });
}

function createPlugins(config: PoolConfig, context: PluginContext): Checked<Plugins> {
  const plugins = new Map<string, Plugin>();
  const problems = config.plugins.flatMap((entry, index): Problem[] => {
    const name = pluginName(entry);
    if (plugins.has(name))
      return [{ path: ["plugins", index], message: `repeats the name "${name}"; rename one` }];
    const definition = BUILT_IN_PLUGINS.find(({ type }) => type === entry.type);
    if (!definition) {
      const types = BUILT_IN_PLUGINS.map(({ type }) => type);
      return [
        { path: ["plugins", index, "type"], message: `unknown plugin type; ${suggest(entry.type, types)}` },
      ];
    }
    const parameters = validate(definition.parameters, entry.parameters ?? {});
    if (!parameters.ok) return under(["plugins", index, "parameters"], parameters.problems);
    plugins.set(name, definition.create(parameters.value, context));
    return [];
  });
  return problems.length > 0 ? invalid(problems) : valid(plugins);
}

function buildProfile(config: PoolConfig, plugins: Plugins, context: PluginContext): Checked<Profile> {
  const [declared, second] = config.schedulingProfiles ?? [];
  if (declared && second) {
    const message = `only one profile can run; put these entries in the profile "${declared.name}"`;
    return invalid([{ path: ["schedulingProfiles", 1], message }]);
  }

  const schedulable = [...plugins].filter(([, { role }]) => ["filter", "scorer", "picker"].includes(role));
  const names = schedulable.map(([name]) => name);
  const entries: { pluginRef: string; weight?: number }[] = declared
    ? (declared.plugins ?? [])
    : names.map((pluginRef) => ({ pluginRef }));

  const filters: Profile["filters"][number][] = [];
  const scorers: Profile["scorers"][number][] = [];
  let picker: Picker | undefined;
  const problems = entries.flatMap(({ pluginRef: name, weight }, index): Problem[] => {
    const path = declared ? ["schedulingProfiles", 0, "plugins", index] : ["plugins"];
    const plugin = plugins.get(name);
    if (plugin?.role === "filter") filters.push({ name, filter: plugin });
    else if (plugin?.role === "scorer") scorers.push({ name, weight: weight ?? 1, scorer: plugin });
    else if (plugin?.role === "picker" && !picker) picker = plugin;
    else if (plugin?.role === "picker") return [{ path, message: `"${name}" is a second picker; keep one` }];
    else
      return [
        {
          path: [...path, "pluginRef"],
          message: `names no filter, scorer or picker; ${suggest(name, names)}`,
        },
      ];
    return [];
  });
  if (problems.length > 0) return invalid(problems);
  return valid({
    filters,
    scorers,
    picker: picker ?? (maxScorePicker.create({ maxNumOfEndpoints: 1 }, context) as Picker),
  });
}
