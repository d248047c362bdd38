// The parts of a valid override that change nothing. Paths are relative to `spec.eppConfig.config`.

import type { ConfigOverride } from "../../cluster/api/epp-config.ts";
import type { F5EPPSpec } from "../../cluster/api/f5epp.ts";
import { type Problem, suggest } from "../../core/schema/problem.ts";
import { generatePoolConfig, poolShapeOf } from "../../picker/config/generate.ts";
import { mergeConfig, pathInOverride } from "../../picker/config/merge.ts";
import { PluginSet } from "../../picker/config/plugin-set.ts";
import { hasFlowControl, type PoolConfig, pluginName } from "../../picker/config/pool-config.ts";

export function overrideWarnings(spec: F5EPPSpec): Problem[] {
  const override = spec.eppConfig?.config;
  if (!override) return [];
  const generated = generatePoolConfig(poolShapeOf(spec));
  return [
    ...idleDeletions(generated, override),
    ...unusedPlugins(generated, override, spec.engine),
    ...ungatedFlowControl(override),
  ];
}

function merged(generated: PoolConfig, override: ConfigOverride): PoolConfig {
  const result = mergeConfig(generated, override);
  return result.ok ? (result.value as PoolConfig) : generated;
}

function idleDeletions(generated: PoolConfig, { plugins = [] }: ConfigOverride): Problem[] {
  const names = generated.plugins.map(pluginName);
  return plugins.flatMap((plugin, index) => {
    // By way of a merge, which knows F5's names for the generated plugins.
    if (!plugin.parameters?.$patch || merged(generated, { plugins: [plugin] }).plugins.length < names.length)
      return [];
    const message = `deletes nothing, since no such plugin is generated; ${suggest(pluginName(plugin), names)}`;
    return [{ path: ["plugins", index], message }];
  });
}

function unusedPlugins(
  generated: PoolConfig,
  override: ConfigOverride,
  engine: F5EPPSpec["engine"],
): Problem[] {
  const config = merged(generated, override);
  const entries = (config.schedulingProfiles ?? []).flatMap(({ plugins = [] }) => plugins);
  const plugins = new PluginSet(config.plugins, { engine });
  const used = new Set(entries.map(({ pluginRef }) => pluginRef));
  // A profile that names no picker takes the first that is declared.
  const pickers = plugins.able("pick").map(([name]) => name);
  if (pickers[0] && !pickers.some((name) => used.has(name))) used.add(pickers[0]);
  const message = "no scheduling profile uses it; add it to one with pluginRef";
  return plugins
    .able("filter", "score", "pick")
    .filter(([name]) => !used.has(name))
    .map(([name]) => {
      const index = config.plugins.findIndex((plugin) => pluginName(plugin) === name);
      return { path: pathInOverride(["plugins", index], config, override), message };
    });
}

function ungatedFlowControl({ flowControl, featureGates }: ConfigOverride): Problem[] {
  if (!flowControl || hasFlowControl({ featureGates })) return [];
  const message = "nothing is queued while its feature gate is off; add flowControl to featureGates";
  return [{ path: ["flowControl"], message }];
}
