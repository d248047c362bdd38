import { z } from "zod";
import { duration, int32, namespaceName, objectName, port } from "../../core/schema/fields.ts";
import type { Checked } from "../../core/schema/problem.ts";
import { anyObject, withRules } from "../../core/schema/rules.ts";
import { validate } from "../../core/schema/validate.ts";
import { groupOf, type KubeObject } from "../kube/objects.ts";
import { ENGINE_NAMES, MODES } from "./choices.ts";
import { eppConfig } from "./epp-config.ts";
import { fluentBit } from "./fluent-bit.ts";
import { F5EPP_KIND, INFERENCE_POOL } from "./kinds.ts";
import { podTemplate } from "./pod-template.ts";
import { tokenizer } from "./tokenizer.ts";

const POOL_GROUP: string = groupOf(INFERENCE_POOL);
const HAS_NATS_URL = "(has(self.natsURL) && size(self.natsURL) > 0)";

const poolRef = withRules(
  z.strictObject({
    name: objectName.describe("An InferencePool in this namespace."),
    group: z.enum([POOL_GROUP]).default(POOL_GROUP).describe("The pool's API group."),
    kind: z.enum([INFERENCE_POOL.kind]).default(INFERENCE_POOL.kind).describe("The pool's kind."),
  }),
  [
    {
      cel: "self == oldSelf",
      message: "poolRef is immutable; delete this F5EPP and create one for the other pool",
    },
  ],
);

const server = withRules(
  z.strictObject({
    modelServerMetricsPort: port
      .optional()
      .describe(
        "Where model servers expose metrics. Defaults to 8000 for vllm, 9090 for dynamo, 30000 for sglang.",
      ),
    refreshMetricsInterval: duration.default("50ms").describe("How often each model server is scraped."),
    secureServing: z
      .boolean()
      .default(false)
      .describe("Require TLS from the gateway. Only false is allowed."),
    metricsEndpointAuth: z
      .boolean()
      .default(false)
      .describe("Require a token on /metrics. Only false is allowed."),
  }),
  (["secureServing", "metricsEndpointAuth"] as const).map((field) => ({
    cel: `!has(self.${field}) || !self.${field}`,
    holds: (settings) => !settings[field],
    field,
    message: "must be false",
  })),
);

export const spec = withRules(
  z.strictObject({
    poolRef: poolRef.describe("The one InferencePool that this picker serves. It cannot be changed."),
    engine: z.enum(ENGINE_NAMES).describe("The model servers' engine."),
    mode: z
      .enum(MODES)
      .default("aggregated")
      .describe("Whether each pod serves whole requests, or prefill and decode run on separate pods."),
    blockSize: int32.min(1).default(16).describe("Tokens per KV-cache block, as set on the model servers."),
    natsURL: z
      .string()
      .max(2048)
      .regex(/^([a-zA-Z][-+.a-zA-Z0-9]*:[/][/][!-~]+)?$/, "not a URL; use the form nats://HOST:4222")
      .optional()
      .describe("Where Dynamo publishes cache events. Required for dynamo, refused for other engines."),
    tokenizer: tokenizer.prefault({}).describe("Which tokenizer to load, and from where."),
    server: server.prefault({}).describe("Scraping and listener settings."),
    replicas: z
      .int()
      .min(1)
      .max(2)
      .default(1)
      .describe("How many picker pods run. Of two, one leads and one stands by."),
    podTemplate: podTemplate.optional().describe("A strategic merge patch for the picker's pod template."),
    eppConfig: eppConfig
      .optional()
      .describe("Changes to the picker's configuration, or a replacement for it."),
    fluentBit: fluentBit.optional().describe("A sidecar that ships the picker's log."),
  }),
  [
    {
      cel: `self.engine != 'dynamo' || ${HAS_NATS_URL}`,
      holds: ({ engine, natsURL }) => engine !== "dynamo" || Boolean(natsURL),
      field: "natsURL",
      message: "required when engine is dynamo; use the form nats://HOST:4222",
    },
    {
      cel: `self.engine == 'dynamo' || !${HAS_NATS_URL}`,
      holds: ({ engine, natsURL }) => engine === "dynamo" || !natsURL,
      field: "natsURL",
      message: "allowed only when engine is dynamo; remove it",
    },
  ],
);

const stringMap = z.record(z.string(), z.string()).optional();

const SERVER_METADATA = [
  "creationTimestamp",
  "deletionGracePeriodSeconds",
  "deletionTimestamp",
  "finalizers",
  "generateName",
  "generation",
  "managedFields",
  "ownerReferences",
  "resourceVersion",
  "selfLink",
  "uid",
];

const manifest = z.strictObject({
  apiVersion: z.enum([F5EPP_KIND.apiVersion]),
  kind: z.enum([F5EPP_KIND.kind]),
  metadata: z.strictObject({
    name: objectName,
    namespace: namespaceName.optional(),
    labels: stringMap,
    annotations: stringMap,
    ...Object.fromEntries(SERVER_METADATA.map((field) => [field, z.unknown().optional()])),
  }),
  spec,
  status: anyObject.optional(),
});

export type F5EPPSpec = z.output<typeof spec>;

/** An F5EPP whose spec is valid, with its defaults filled in. */
export interface F5EPP extends KubeObject {
  spec: F5EPPSpec;
}

/** Applies every rule that the API server applies. */
export function parseF5EPP(input: unknown): Checked<F5EPP> {
  return validate(manifest, input);
}
