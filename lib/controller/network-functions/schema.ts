import { z } from "zod";
import { int32 } from "../../core/schema/fields.ts";
import { anyObject, withRules } from "../../core/schema/rules.ts";
import { MISMATCH, selectsTemplate } from "./selector.ts";

const MAX_REPLICAS = 10_000;
/** These bound the cost of the CEL rules, without which the API server would not take them. */
const MAX_LABELS = 64;
const MAX_LABEL_KEY = 317;

const labelValue = z.string().max(63);
const labels = z.record(z.string(), labelValue).meta({ maxProperties: MAX_LABELS });
const stringMap = z.record(z.string(), z.string());
const timestamp = z.string().meta({ format: "date-time" });

const conditions = z.array(
  z.strictObject({
    type: z.string(),
    status: z.string(),
    reason: z.string().optional(),
    message: z.string().optional(),
    lastProbeTime: timestamp.optional(),
    lastTransitionTime: timestamp.optional(),
  }),
);

const controlPlane = z.strictObject({
  image: z.string().min(1).describe("The control plane's image."),
  imagePullPolicy: z.enum(["Always", "IfNotPresent", "Never"]).default("IfNotPresent").optional(),
  resources: anyObject.optional().describe("Requests and limits, as in a container."),
  nodeName: z.string().optional(),
  nodeSelector: stringMap.optional(),
  tolerations: z.array(anyObject).optional(),
  affinity: anyObject.optional(),
  extraEnv: z.array(anyObject).optional().describe("Environment variables, as in a container."),
  args: z.array(z.string()).optional(),
});

export const functionSpec = z.strictObject({
  p4File: z.string().min(1).describe("The P4 program: in base64, or an http, https or s3 URL."),
  targetSelector: stringMap.optional().describe("The labels of the P4Targets that may run it."),
  targetName: z.string().optional().describe("The P4Target that runs it. Loom's scheduler fills this in."),
  configRef: z.strictObject({ name: z.string().optional() }).optional().describe("Its configuration."),
  controlPlane: controlPlane.optional().describe("A pod that Loom runs beside the function."),
});

export const functionStatus = z
  .strictObject({
    phase: z.string().describe("Pending, Running or Failed."),
    reason: z.string().describe("Why it is in that phase."),
    assignedIP: z.string(),
    observedGeneration: z.int(),
    conditions: conditions.describe("The target's driver sets Ready."),
  })
  .partial();

const requirement = withRules(
  z.strictObject({
    key: z.string().max(MAX_LABEL_KEY),
    operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
    values: z.array(labelValue).max(MAX_LABELS).optional(),
  }),
  [
    {
      cel: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
      holds: ({ operator, values }) => operator.endsWith("In") === Boolean(values?.length),
      message: "In and NotIn need values, and Exists and DoesNotExist take none",
    },
  ],
);

const selector = z.strictObject({
  matchLabels: labels.optional(),
  matchExpressions: z.array(requirement).max(MAX_LABELS).optional(),
});

const template = z.strictObject({
  metadata: z
    .strictObject({
      labels,
      annotations: stringMap,
      finalizers: z.array(z.string()),
      name: z.string(),
      namespace: z.string(),
    })
    .partial()
    .optional()
    .describe("Each function gets these labels, annotations and finalizers. Its name is generated."),
  spec: functionSpec,
});

const LABELS = "self.template.metadata.labels";
const SELECTS_TEMPLATE = [
  `has(self.template.metadata) && has(${LABELS})`,
  "(has(self.selector.matchLabels) && size(self.selector.matchLabels) > 0 || has(self.selector.matchExpressions) && size(self.selector.matchExpressions) > 0)",
  `(!has(self.selector.matchLabels) || self.selector.matchLabels.all(k, k in ${LABELS} && ${LABELS}[k] == self.selector.matchLabels[k]))`,
  `(!has(self.selector.matchExpressions) || self.selector.matchExpressions.all(e, (e.key in ${LABELS} && (!has(e.values) || size(e.values) == 0 || ${LABELS}[e.key] in e.values)) == (e.operator in ['In', 'Exists'])))`,
].join(" && ");

const setFields = z.strictObject({
  replicas: int32.min(0).max(MAX_REPLICAS).default(1).describe("How many functions to keep."),
  selector: selector.describe("Which of its functions count. It must match the template's labels."),
  template: template.describe("What a new function is made from. A change leaves existing ones alone."),
  minReadySeconds: int32.min(0).default(0).describe("How long a function must be Ready to be available."),
});

export const setSpec = withRules(setFields, [
  { cel: SELECTS_TEMPLATE, holds: selectsTemplate, field: "selector", message: MISMATCH },
]);

export const setStatus = z
  .strictObject({
    replicas: z.int().describe("Functions that are running and ready, and not being deleted."),
    fullyLabeledReplicas: z.int().describe("Ready functions that have every label of the template."),
    readyReplicas: z.int().describe("Functions that are Ready."),
    availableReplicas: z.int().describe("Functions that have been Ready for minReadySeconds."),
    observedGeneration: z.int().describe("The generation that this status describes."),
    conditions: conditions.describe("ReplicaFailure, while functions cannot be created or deleted."),
  })
  .partial();

export type FunctionSpec = z.input<typeof functionSpec>;
export type FunctionStatus = z.input<typeof functionStatus>;
export type SetSpec = z.input<typeof setFields>;
export type SetStatus = z.input<typeof setStatus>;
