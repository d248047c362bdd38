import type { JsonObject } from "../../core/json.ts";
import { type Checked, invalid, type Problem, valid } from "../../core/schema/problem.ts";
import { validate } from "../../core/schema/validate.ts";
import type { FlowPolicy } from "../admission/flow-control.ts";
import type { PluginSettings, PluginWith } from "../scheduler/plugin.ts";
import type { Profiles } from "../scheduler/schedule.ts";
import { loadFlowPolicy } from "./flow-policy.ts";
import { type LoadContext, PluginSet } from "./plugin-set.ts";
import { isLlmD, type PoolConfig, poolConfig } from "./pool-config.ts";
import { loadProfiles } from "./profiles.ts";

/** A pool.yaml made ready to run. */
export interface RoutingConfig {
  profiles: Profiles;
  saturation: PluginWith<"saturation">["saturation"];
  admitters: PluginWith<"admits">["admits"][];
  flowPolicy: FlowPolicy | undefined;
  seriesFor: PluginWith<"seriesFor">["seriesFor"];
  isLlmD: boolean;
  onServed: PluginWith<"served">["served"][];
  flowOf: PluginWith<"flowOf">["flowOf"] | undefined;
  settings: Partial<PluginSettings>;
  /** Where this picker does something other than the one that the file was written for. */
  notes: Problem[];
}

/** Validates a pool.yaml for both the picker, which runs the result, and the controller. */
export function loadRouting(input: unknown, context: LoadContext): Checked<RoutingConfig> {
  const checked = validate(poolConfig, input);
  const malformed = checked.ok ? [] : checked.problems;
  // The rest of the file is checked too, so that one run lists every problem.
  const readable = checked.ok ? checked : validate(poolConfig, without(input, malformed));
  if (!readable.ok) return invalid(malformed);
  const config = readable.value;
  const plugins = new PluginSet(config.plugins, context, isLlmD(config));
  plugins.problems.unshift(...malformed);

  checkWiring(config, plugins);
  const profiles = loadProfiles(config, plugins);
  const detector = loadDetector(config, plugins);
  const flowPolicy = loadFlowPolicy(config, plugins);
  const extractor =
    plugins.sole("seriesFor", "metrics extractors") ??
    (plugins.create("core-metrics-extractor") as PluginWith<"seriesFor">);
  if (!profiles || !detector || plugins.problems.length > 0) return invalid(plugins.problems);

  return valid({
    profiles: {
      ...profiles,
      requestHeaders: plugins.able("requestHeaders").map(([, each]) => each.requestHeaders),
    },
    saturation: detector.saturation,
    admitters: plugins.able("admits").map(([, { admits }]) => admits),
    flowPolicy,
    seriesFor: extractor.seriesFor,
    isLlmD: isLlmD(config),
    onServed: plugins.able("served").map(([, { served }]) => served),
    flowOf: plugins.able("flowOf")[0]?.[1].flowOf,
    settings: mergedSettings(plugins),
    notes: [...plugins.notes, ...unusedSections(config)],
  });
}

/** A copy that lacks the fields with these problems. A bad item takes its list along, so that no index moves. */
function without(input: unknown, problems: readonly Problem[]): unknown {
  const copy = structuredClone(input);
  for (const { path } of problems) {
    const field = path.findLastIndex((step) => typeof step === "string");
    const parent = path
      .slice(0, field)
      .reduce((node, step) => (node as JsonObject | undefined)?.[step], copy);
    if (field >= 0 && parent) delete (parent as JsonObject)[path[field] as string];
  }
  return copy;
}

function unusedSections({ requestHandler, metrics }: PoolConfig): Problem[] {
  const switches = Object.entries(requestHandler ?? {}).filter(([, value]) => value === true);
  const paths = [...switches.map(([name]) => ["requestHandler", name]), ...(metrics ? [["metrics"]] : [])];
  return paths.map((path) => ({ path, message: "has no equivalent, and is not used" }));
}

function loadDetector(config: PoolConfig, plugins: PluginSet): PluginWith<"saturation"> | undefined {
  const nested = config.flowControl?.saturationDetector as PoolConfig["saturationDetector"];
  const saturationDetector = nested ?? config.saturationDetector;
  const path = nested ? ["flowControl", "saturationDetector"] : ["saturationDetector"];
  const { pluginRef, ...thresholds } = saturationDetector ?? {};
  const hasThresholds = Object.keys(thresholds).length > 0;
  if (pluginRef && hasThresholds)
    return plugins.refuse(path, "has both a pluginRef and thresholds; make them that plugin's parameters");
  if (pluginRef && pluginRef !== "utilization-detector")
    return plugins.named(String(pluginRef), [...path, "pluginRef"], "saturation detector", "saturation");
  const declared = new Map(plugins.able("saturation"));
  const [first] = declared.values();
  const detector = declared.get("utilization-detector") ?? (pluginRef || isLlmD(config) ? undefined : first);
  return detector && !hasThresholds
    ? detector
    : (plugins.create("utilization-detector", thresholds, path) as PluginWith<"saturation">);
}

function checkWiring(config: PoolConfig, plugins: PluginSet): void {
  if (config.parser) plugins.named(config.parser.pluginRef, ["parser", "pluginRef"], "plugin");
  for (const [index, { pluginRef }] of (config.requestHandler?.parsers ?? []).entries())
    plugins.named(pluginRef, ["requestHandler", "parsers", index, "pluginRef"], "plugin");
  for (const key of ["data", "dataLayer"] as const) {
    for (const [index, source] of (config[key]?.sources ?? []).entries()) {
      for (const { pluginRef } of [source, ...(source.extractors ?? [])])
        plugins.named(pluginRef, [key, "sources", index], "plugin");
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
