import { type Checked, invalid, valid } from "../../core/schema/problem.ts";
import { validate } from "../../core/schema/validate.ts";
import type { FlowPolicy } from "../admission/flow-control.ts";
import type { PluginSettings, PluginWith } from "../scheduler/plugin.ts";
import type { Profiles } from "../scheduler/schedule.ts";
import { loadFlowPolicy } from "./flow-policy.ts";
import { type LoadContext, PluginSet } from "./plugin-set.ts";
import { type PoolConfig, poolConfig } from "./pool-config.ts";
import { loadProfiles } from "./profiles.ts";

/** A pool.yaml made ready to run. */
export interface RoutingConfig {
  profiles: Profiles;
  saturation: PluginWith<"saturation">["saturation"];
  admitters: PluginWith<"admits">["admits"][];
  flowPolicy: FlowPolicy | undefined;
  seriesFor: PluginWith<"seriesFor">["seriesFor"];
  settings: Partial<PluginSettings>;
}

/** Validates a pool.yaml for both the picker, which runs the result, and the controller. */
export function loadRouting(input: unknown, context: LoadContext): Checked<RoutingConfig> {
  const checked = validate(poolConfig, input);
  if (!checked.ok) return checked;
  const config = checked.value;
  const plugins = new PluginSet(config.plugins, context);
  // A plugin that failed to load would make every reference to it look wrong too.
  if (plugins.problems.length > 0) return invalid(plugins.problems);

  checkWiring(config, plugins);
  const profiles = loadProfiles(config, plugins);
  const detector = loadDetector(config, plugins);
  const flowPolicy = loadFlowPolicy(config, plugins);
  const extractor =
    plugins.sole("seriesFor", "metrics extractors") ??
    (plugins.create("core-metrics-extractor") as PluginWith<"seriesFor">);
  if (!profiles || !detector || plugins.problems.length > 0) return invalid(plugins.problems);

  return valid({
    profiles,
    saturation: detector.saturation,
    admitters: plugins.able("admits").map(([, { admits }]) => admits),
    flowPolicy,
    seriesFor: extractor.seriesFor,
    settings: mergedSettings(plugins),
  });
}

function loadDetector(
  { saturationDetector }: PoolConfig,
  plugins: PluginSet,
): PluginWith<"saturation"> | undefined {
  const path = ["saturationDetector"];
  const { pluginRef, ...thresholds } = saturationDetector ?? {};
  const hasThresholds = Object.keys(thresholds).length > 0;
  if (pluginRef && hasThresholds)
    return plugins.refuse(path, "has both a pluginRef and thresholds; make them that plugin's parameters");
  if (pluginRef && pluginRef !== "utilization-detector")
    return plugins.named(String(pluginRef), [...path, "pluginRef"], "saturation detector", "saturation");
  const declared = new Map(plugins.able("saturation"));
  const [first] = declared.values();
  const detector = declared.get("utilization-detector") ?? (pluginRef ? undefined : first);
  return detector && !hasThresholds
    ? detector
    : (plugins.create("utilization-detector", thresholds, path) as PluginWith<"saturation">);
}

function checkWiring(config: PoolConfig, plugins: PluginSet): void {
  if (config.parser) plugins.named(config.parser.pluginRef, ["parser", "pluginRef"], "plugin");
  for (const key of ["data", "dataLayer"] as const) {
    for (const [index, source] of (config[key]?.sources ?? []).entries()) {
      for (const { pluginRef } of [source, ...(source.extractors ?? [])])
        plugins.named(pluginRef, [key, "sources", index], `plugin "${pluginRef}"`);
    }
  }
}

/** Where two plugins give the same setting, the later one wins. */
function mergedSettings(plugins: PluginSet): Partial<PluginSettings> {
  const merged: Record<string, object> = {};
  for (const layer of ["defaults", "settings"] as const) {
    for (const [part, values] of plugins.able(layer).flatMap(([, plugin]) => Object.entries(plugin[layer]))) {
      const given = Object.entries(values).filter(([, value]) => value !== undefined);
      merged[part] = { ...merged[part], ...Object.fromEntries(given) };
    }
  }
  return merged;
}
