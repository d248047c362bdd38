import { z } from "zod";
import { profile } from "../../cluster/api/epp-config.ts";
import { suggest } from "../../core/schema/problem.ts";
import { anyObject } from "../../core/schema/rules.ts";

export const POOL_CONFIG_FILE = "pool.yaml";
export const POOL_CONFIG_API_VERSION = "inference.networking.x-k8s.io/v1alpha1";

const pluginRef = z.strictObject({ pluginRef: z.string().min(1) });

// Upstream wires sources to extractors here. This picker has one of each, so only the names are checked.
const dataLayer = z.strictObject({
  sources: z.array(pluginRef.extend({ extractors: z.array(pluginRef).optional() })).optional(),
  injectDefaults: z.boolean().optional(),
  discovery: anyObject.optional(),
  // How llm-d's replicas share their counts. Here one replica makes every pick.
  crossReplica: anyObject.optional(),
  peerDiscovery: anyObject.optional(),
  crossReplicaSyncerPluginRef: z.string().optional(),
  crossReplicaSyncInterval: z.string().optional(),
});

const requestHandler = z.strictObject({
  parsers: z.array(pluginRef).optional(),
  propagatePriority: z.boolean().optional(),
  composeFairnessIDs: z.boolean().optional(),
  requestStreamUsage: z.boolean().optional(),
  forwardInputControlHeaders: z.boolean().optional(),
  trustCallerFields: z.boolean().optional(),
  rejectClientPromptIDs: z
    .boolean()
    .refine((isSet) => !isSet, "is not supported; refuse such requests at the gateway, and remove it")
    .optional(),
});

const GATES = [
  "flowControl",
  "dataLayer",
  "prepareDataPlugins",
  "enableLegacyMetrics",
  "haPopulateNonLeaderDatastore",
];

const featureGate = z.string().superRefine((text, context) => {
  const name = text.replace(/=(true|false)$/, "");
  if (GATES.includes(name)) return;
  const message = `unknown feature gate ${JSON.stringify(name.slice(0, 64))}; ${suggest(name, GATES)}`;
  context.addIssue({ code: "custom", message });
});

/** pool.yaml: how requests are routed. The format is upstream's EndpointPickerConfig. */
export const poolConfig = z.strictObject({
  apiVersion: z.enum([POOL_CONFIG_API_VERSION, "llm-d.ai/v1alpha1", "llm-d.ai/v1"]).optional(),
  kind: z.enum(["EndpointPickerConfig"]).optional(),
  plugins: z.array(
    z.strictObject({
      name: z.string().min(1).optional(),
      type: z.string().min(1),
      parameters: anyObject.optional(),
    }),
  ),
  schedulingProfiles: z.array(profile).optional(),
  featureGates: z.array(featureGate).optional(),
  flowControl: anyObject.optional(),
  /** A `pluginRef`, or as in upstream's v1.4.0 the thresholds themselves. */
  saturationDetector: anyObject.optional(),
  parser: pluginRef.optional(),
  requestHandler: requestHandler.optional(),
  metrics: anyObject.optional(),
  data: dataLayer.optional(),
  dataLayer: dataLayer.optional(),
});

export type PoolConfig = z.output<typeof poolConfig>;

export function isLlmD({ apiVersion }: PoolConfig): boolean {
  return apiVersion?.startsWith("llm-d.ai/") ?? false;
}

/** A gate is listed by its name, or as `name=true` or `name=false`. The last entry wins. */
export function hasFlowControl({ featureGates = [] }: { featureGates?: readonly string[] }): boolean {
  return featureGates.findLast((gate) => gate.split("=")[0] === "flowControl")?.endsWith("=false") === false;
}

export function pluginName({ name, type }: { name?: string; type?: string }): string {
  return name ?? type ?? "";
}
