import { type Path, suggest } from "../../core/schema/problem.ts";
import type { Plugin, PluginWith } from "../scheduler/plugin.ts";
import type { Profile, Profiles } from "../scheduler/schedule.ts";
import type { PluginSet } from "./plugin-set.ts";
import type { PoolConfig } from "./pool-config.ts";

type Declared = NonNullable<PoolConfig["schedulingProfiles"]>[number];

const SCHEDULING = ["filter", "score", "pick"] as const;

/** The profiles that the handler runs. Undefined only after a problem. */
export function loadProfiles(config: PoolConfig, plugins: PluginSet): Profiles | undefined {
  const profiles = new Map<string, Profile>();
  for (const [index, declared] of (config.schedulingProfiles ?? []).entries()) {
    const path = ["schedulingProfiles", index];
    if (profiles.has(declared.name)) plugins.refuse(path, `repeats the name "${declared.name}"; rename one`);
    profiles.set(declared.name, loadProfile(declared, path, plugins));
  }
  if (profiles.size === 0) {
    const everything = plugins.able(...SCHEDULING).map(([pluginRef]) => ({ pluginRef }));
    profiles.set("default", loadProfile({ name: "default", plugins: everything }, [], plugins));
  }

  const [first, ...others] = profiles.values();
  const handler = plugins.sole("profiles", "profile handlers")?.profiles;
  if (!handler?.main) {
    if (others.length === 0) return { main: first as Profile, stages: [] };
    if (plugins.hasFailed(/handler/)) return undefined;
    return plugins.refuse(
      ["schedulingProfiles", 1],
      `only one profile can run without a disagg-profile-handler; put these entries in the profile "${first?.name}"`,
    );
  }

  const profileNamed = (name: string): Profile | undefined =>
    profiles.get(name) ??
    plugins.refuse(
      ["schedulingProfiles"],
      `the profile handler needs a profile "${name}"; ${suggest(name, [...profiles.keys()])}`,
    );
  if (handler.header && others.length === 0) return { main: first as Profile, stages: [] };
  const main = profileNamed(handler.main);
  if (handler.header) return main && { main, stages: [], byHeader: { header: handler.header, profiles } };
  const stages = handler.stages.flatMap(({ stage, profile: name, decider }) => {
    const profile = profileNamed(name);
    const splits = plugins.named(decider, ["plugins"], "decider", "splits")?.splits;
    return profile && splits ? [{ stage, profile, splits }] : [];
  });
  const used = [handler.main, ...handler.stages.map(({ profile }) => profile)];
  for (const [index, name] of [...profiles.keys()].entries()) {
    if (main && !used.includes(name))
      plugins.refuse(
        ["schedulingProfiles", index],
        `"${name}" would never run; name it and a decider in the profile handler, or remove it`,
      );
  }
  return main && { main, stages };
}

function loadProfile({ name, plugins: entries = [] }: Declared, path: Path, plugins: PluginSet): Profile {
  const members = entries.flatMap(({ pluginRef, weight }, index) => {
    const at = [...path, "plugins", index];
    // Other pickers let a profile list any plugin, such as the tokenizer. A weight shows that a scorer was meant.
    const plugin: Plugin | undefined =
      weight === undefined
        ? plugins.named(pluginRef, [...at, "pluginRef"], "plugin")
        : plugins.named(pluginRef, [...at, "pluginRef"], "filter, scorer or picker", ...SCHEDULING);
    return plugin ? [{ ...plugin, name: pluginRef, weight: weight ?? 1, at }] : [];
  });

  const [picker, second] = members.filter(({ pick }) => pick);
  if (second) plugins.refuse(second.at, `"${second.name}" is a second picker; keep one`);
  const { pick } = (picker ??
    plugins.able("pick")[0]?.[1] ??
    plugins.create("max-score-picker")) as PluginWith<"pick">;
  return {
    name,
    filters: members.flatMap(({ name, filter }) => (filter ? [{ name, filter }] : [])),
    scorers: members.flatMap(({ name, weight, score }) => (score ? [{ name, weight, score }] : [])),
    pick,
    // A producer hears of every pick, whether or not the profile lists it.
    observers: [
      ...new Set(
        [...members, ...plugins.able("cachedShare").map(([, producer]) => producer)].flatMap(
          ({ picked }) => picked ?? [],
        ),
      ),
    ],
  };
}
