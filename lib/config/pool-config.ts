import { z } from "zod";
import { profile } from "../api/epp-config.ts";
import { anyObject } from "../schema/rules.ts";

export const POOL_CONFIG_FILE = "pool.yaml";
export const POOL_CONFIG_API_VERSION = "inference.networking.x-k8s.io/v1alpha1";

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
});

export type PoolConfig = z.output<typeof poolConfig>;

export function pluginName({ name, type }: { name?: string; type?: string }): string {
  return name ?? type ?? "";
}
