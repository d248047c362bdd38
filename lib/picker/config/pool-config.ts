import { z } from "zod";
import { profile } from "../../cluster/api/epp-config.ts";
import { anyObject } from "../../core/schema/rules.ts";

export const POOL_CONFIG_FILE = "pool.yaml";
export const POOL_CONFIG_API_VERSION = "inference.networking.x-k8s.io/v1alpha1";

const pluginRef = z.strictObject({ pluginRef: z.string().min(1) });

// Upstream wires sources to extractors here. This picker has one of each, so only the names are checked.
const dataLayer = z.strictObject({
  sources: z.array(pluginRef.extend({ extractors: z.array(pluginRef).optional() })).optional(),
});

/** pool.yaml: how requests are routed. The format is upstream's EndpointPickerConfig. */
export const poolConfig = z.strictObject({
  apiVersion: z.enum([POOL_CONFIG_API_VERSION, "llm-d.ai/v1alpha1"]).optional(),
  kind: z.enum(["EndpointPickerConfig"]).optional(),
  plugins: z.array(
    z.strictObject({
      name: z.string().min(1).optional(),
      type: z.string().min(1),
      parameters: anyObject.optional(),
    }),
  ),
  schedulingProfiles: z.array(profile).optional(),
  featureGates: z
    .array(z.enum(["flowControl", "dataLayer", "prepareDataPlugins", "enableLegacyMetrics"]))
    .optional(),
  flowControl: anyObject.optional(),
  /** A `pluginRef`, or as in upstream's v1.4.0 the thresholds themselves. */
  saturationDetector: anyObject.optional(),
  parser: pluginRef.optional(),
  data: dataLayer.optional(),
  dataLayer: dataLayer.optional(),
});

export type PoolConfig = z.output<typeof poolConfig>;

export function pluginName({ name, type }: { name?: string; type?: string }): string {
  return name ?? type ?? "";
}
