import type { ConfigOverride } from "../../cluster/api/epp-config.ts";
import { isObject, type JsonObject, mergeMaps } from "../../core/json.ts";
import { type Checked, invalid, type Path, type Problem, suggest, valid } from "../../core/schema/problem.ts";
import { type PoolConfig, pluginName } from "./pool-config.ts";

const F5_PLUGINS: ReadonlyMap<string, string> = new Map([
  ["f5-prefix-cache-scorer", "prefix-cache"],
  ["f5-prefill-load-scorer", "first-token-scorer"],
  ["f5-predictive-load-scorer", "in-flight-scorer"],
  ["hcl-picker", "max-score-picker"],
]);

type PluginOverride = NonNullable<ConfigOverride["plugins"]>[number];

/** The generated pool.yaml with an override on top. Whether the result loads is checked separately. */
export function mergeConfig(generated: PoolConfig, override: ConfigOverride): Checked<JsonObject> {
  const { plugins = [], schedulingProfiles = [], ...replacedWhole } = withF5NamesTranslated(override);
  const problems = plugins.flatMap((plugin, index) => checkPlugin(plugin, ["plugins", index], generated));
  if (problems.length > 0) return invalid(problems);

  const deleted = new Set(plugins.filter(isDeletion).map(pluginName));
  const remainingProfiles = (generated.schedulingProfiles ?? []).map((profile) => ({
    ...profile,
    plugins: profile.plugins?.filter(({ pluginRef }) => !deleted.has(pluginRef)),
  }));

  return valid({
    ...generated,
    plugins: mergeBy<PluginOverride>(pluginName, generated.plugins, plugins, mergePlugin).filter(
      (plugin) => !deleted.has(pluginName(plugin)),
    ),
    schedulingProfiles: mergeBy(
      ({ name }) => name,
      remainingProfiles,
      schedulingProfiles,
      (base, patch) => ({
        name: base.name,
        plugins: mergeBy(({ pluginRef }) => pluginRef, base.plugins ?? [], patch.plugins ?? []),
      }),
    ),
    ...replacedWhole,
  });
}

/** An override written for F5's generated plugins applies to their counterparts here. */
function withF5NamesTranslated(override: ConfigOverride): ConfigOverride {
  const { plugins, schedulingProfiles } = override;
  const ours = (name: string): string => F5_PLUGINS.get(name) ?? name;
  return {
    ...override,
    plugins: plugins?.map((plugin) => {
      if (!F5_PLUGINS.has(pluginName(plugin))) return plugin;
      const { type, parameters } = plugin;
      return { name: ours(pluginName(plugin)), parameters, ...(type && !F5_PLUGINS.has(type) && { type }) };
    }),
    schedulingProfiles: schedulingProfiles?.map((profile) => ({
      ...profile,
      plugins: profile.plugins?.map((entry) => ({ ...entry, pluginRef: ours(entry.pluginRef) })),
    })),
  };
}

/** The path in the override that a path in the merged configuration came from, as far as it can be traced. */
export function pathInOverride(path: Path, merged: JsonObject, override: ConfigOverride): Path {
  let source: unknown = withF5NamesTranslated(override);
  let result: unknown = merged;
  const traced: (string | number)[] = [];
  for (const step of path) {
    result = childOf(result, step);
    const identity = identityOf(result);
    const own =
      Array.isArray(source) && identity ? source.findIndex((item) => identityOf(item) === identity) : step;
    if (own === -1) break;
    traced.push(own);
    source = childOf(source, own);
  }
  return traced;
}

function childOf(parent: unknown, step: string | number): unknown {
  return (parent as JsonObject | undefined)?.[step];
}

function identityOf(entry: unknown): unknown {
  return isObject(entry) ? (entry.pluginRef ?? entry.name ?? entry.type) : undefined;
}

function isDeletion({ parameters }: PluginOverride): boolean {
  return parameters?.$patch === "delete";
}

function checkPlugin(plugin: PluginOverride, path: Path, generated: PoolConfig): Problem[] {
  if (isDeletion(plugin)) {
    const alsoDeclares = Object.keys(plugin.parameters ?? {}).length > 1;
    const message = "both deletes and declares the plugin; keep either $patch or the other parameters";
    return alsoDeclares ? [{ path: [...path, "parameters"], message }] : [];
  }
  const names = generated.plugins.map(pluginName);
  if (plugin.type || names.includes(pluginName(plugin))) return [];
  const message = `is not a generated plugin, so it needs a type; ${suggest(pluginName(plugin), names)}`;
  return [{ path: [...path, "name"], message }];
}

/** The generated parameters belong to the generated type, so a new type starts without them. */
function mergePlugin(base: PluginOverride, patch: PluginOverride): PluginOverride {
  if (patch.type && patch.type !== base.type) return patch;
  return { ...base, ...patch, parameters: mergeMaps(base.parameters, patch.parameters) };
}

function mergeBy<T>(
  key: (entry: T) => string,
  base: readonly T[],
  patches: readonly T[],
  merge: (base: T, patch: T) => T = (entry, patch) => ({ ...entry, ...patch }),
): T[] {
  const merged = new Map(base.map((entry) => [key(entry), entry]));
  for (const patch of patches) {
    const entry = merged.get(key(patch));
    merged.set(key(patch), entry ? merge(entry, patch) : patch);
  }
  return [...merged.values()];
}
