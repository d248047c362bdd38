import { z } from "zod";
import type { F5EPPSpec } from "../../cluster/api/f5epp.ts";
import { renderConfigFiles } from "../../controller/render/config-files.ts";
import { generatePoolConfig, poolShapeOf } from "../../picker/config/generate.ts";
import { POOL_CONFIG_FILE, pluginName } from "../../picker/config/pool-config.ts";
import type { PickerReport } from "../../picker/report/report.ts";
import { BUILT_IN_PLUGINS } from "../../picker/scheduler/plugins/index.ts";
import { objectOf } from "../snapshot/inventory.ts";
import type { PickerSnapshot } from "../snapshot/snapshot.ts";
import { leavesOf, parseConfigFile, type ResolvedSetting, type ValueOrigin } from "./settings.ts";

export interface ProfileEntry {
  plugin: string;
  weight?: number;
  origin: ValueOrigin;
  generatedWeight?: number;
  /** Only where the running picker has another. */
  runningWeight?: number;
  /** Requests that it could not score since the picker started, by reason. */
  abstained?: Record<string, number>;
}

export interface RoutingExplanation {
  /** Where all of this was read, or why it could not be. */
  source: string;
  profiles: { name: string; entries: ProfileEntry[] }[];
  plugins: { name: string; type: string; origin: ValueOrigin; parameters: ResolvedSetting[] }[];
  /** Generated plugins that the override deletes. */
  deleted: string[];
  /** Feature gates, flow control and whatever else is at the top of pool.yaml. */
  settings: ResolvedSetting[];
}

/** Wide enough for F5's pool.yaml and for an override, which the picker's own schema would refuse. */
const anyPoolConfig = z.looseObject({
  plugins: z
    .array(
      z.object({
        name: z.string().optional(),
        type: z.string().optional(),
        parameters: z.unknown().optional(),
      }),
    )
    .default([]),
  schedulingProfiles: z
    .array(
      z.object({
        name: z.string(),
        plugins: z.array(z.object({ pluginRef: z.string(), weight: z.number().optional() })).default([]),
      }),
    )
    .default([]),
});

type Config = z.output<typeof anyPoolConfig>;
type Plugin = Config["plugins"][number];

const NOT_SETTINGS = ["apiVersion", "kind", "plugins", "schedulingProfiles"];
const EMPTY: Config = anyPoolConfig.parse({});

/** What each value of the configuration in effect is compared with. */
interface Layers {
  /** The origin of whatever the override does not set. */
  base: ValueOrigin;
  override: Config;
  /** Empty for F5's picker: what its controller would generate is not known. */
  generated: Config;
  ours: boolean;
}

export function routingOf(snapshot: PickerSnapshot): RoutingExplanation {
  const { spec, vendor, report } = snapshot;
  const ours = vendor !== "f5";
  const { source, config = EMPTY } = effectiveConfig(snapshot, ours);
  const supplied = Boolean(spec.eppConfig?.configMapRef);
  const layers: Layers = {
    base: supplied ? "supplied" : "generated",
    override: read(spec.eppConfig?.config) ?? EMPTY,
    generated: (ours && !supplied && read(generatePoolConfig(poolShapeOf(spec)))) || EMPTY,
    ours,
  };
  const present = new Set(config.plugins.map(pluginName));
  return {
    source,
    profiles: config.schedulingProfiles.map((profile) => ({
      name: profile.name,
      entries: entriesOf(profile, layers, objectOf(report)),
    })),
    plugins: config.plugins.map((plugin) => describePlugin(plugin, layers)),
    deleted: layers.override.plugins
      .filter(({ parameters }) => leavesOf(parameters).some(([name]) => name === "$patch"))
      .map(pluginName)
      .filter((name) => !present.has(name)),
    settings: trace(layers, (layer) => layer ?? config).filter(({ name }) => !NOT_SETTINGS.includes(name)),
  };
}

function read(value: unknown): Config | undefined {
  return anyPoolConfig.safeParse(value).data;
}

function rendered(spec: F5EPPSpec): Config | undefined {
  const files = renderConfigFiles(spec);
  return files.ok ? read(parseConfigFile(files.value[POOL_CONFIG_FILE])) : undefined;
}

function effectiveConfig(
  { config, spec }: PickerSnapshot,
  ours: boolean,
): { source: string; config?: Config } {
  if (config.state === "found") {
    const where = `${POOL_CONFIG_FILE} in ConfigMap ${config.object.metadata.name}`;
    const mounted = read(parseConfigFile(config.object.data?.[POOL_CONFIG_FILE]));
    return { source: mounted ? where : `not known: ${where} is missing or malformed`, config: mounted };
  }
  const why = config.state === "missing" ? "the ConfigMap does not exist" : "the ConfigMap could not be read";
  const expected = ours && !spec.eppConfig?.configMapRef ? rendered(spec) : undefined;
  return {
    source: expected ? `as the spec would render it, since ${why}` : `not known: ${why}`,
    config: expected,
  };
}

/** The leaves of one part of the configuration in effect (`layer` undefined), each with its origin. */
function trace({ base, override, generated }: Layers, part: (layer?: Config) => unknown): ResolvedSetting[] {
  const [overridden, original] = [override, generated].map((layer) => new Map(leavesOf(part(layer))));
  return leavesOf(part()).map(([name, value]) =>
    // An override that was refused, or not yet applied, is not what the picker has.
    Bun.deepEquals(overridden?.get(name), value)
      ? { name, value, origin: "override", generated: original?.get(name) }
      : { name, value, origin: base },
  );
}

function describePlugin(plugin: Plugin, layers: Layers): RoutingExplanation["plugins"][number] {
  const name = pluginName(plugin);
  const { type = name } = plugin;
  const within = (layer: Config): Plugin | undefined =>
    layer.plugins.find((each) => pluginName(each) === name);
  const parameters = trace(layers, (layer) => (layer ? within(layer) : plugin)?.parameters);
  const definition = BUILT_IN_PLUGINS.find((each) => layers.ours && each.type === type);
  const defaults = leavesOf(definition?.parameters.safeParse(plugin.parameters ?? {}).data)
    .filter(([key]) => !parameters.some((parameter) => parameter.name === key))
    .map(([key, value]): ResolvedSetting => ({ name: key, value, origin: "default" }));
  const declared = within(layers.override)?.type === type && within(layers.generated)?.type !== type;
  return {
    name,
    type,
    origin: declared ? "override" : layers.base,
    parameters: [...parameters, ...defaults],
  };
}

function entriesOf(
  { name, plugins }: Config["schedulingProfiles"][number],
  { base, override, generated }: Layers,
  report: PickerReport | undefined,
): ProfileEntry[] {
  return plugins.map(({ pluginRef, weight }) => {
    const [overridden, original] = [override, generated].map(({ schedulingProfiles }) =>
      schedulingProfiles
        .find((each) => each.name === name)
        ?.plugins.find((each) => each.pluginRef === pluginRef),
    );
    const isOverride = overridden && overridden.weight === weight;
    const running = report?.scorers.find((scorer) => scorer.profile === name && scorer.name === pluginRef);
    return {
      plugin: pluginRef,
      weight,
      origin: isOverride ? "override" : base,
      generatedWeight: isOverride ? original?.weight : undefined,
      runningWeight: running?.weight === (weight ?? 1) ? undefined : running?.weight,
      abstained: running?.abstained,
    };
  });
}
