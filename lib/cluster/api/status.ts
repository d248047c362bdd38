import { z } from "zod";

/** In order: none can be True unless all before it are. */
export const CONDITION_TYPES = ["Accepted", "ResolvedRefs", "Programmed", "Available"] as const;

export type ConditionType = (typeof CONDITION_TYPES)[number];

const condition = z.strictObject({
  type: z.string(),
  status: z.enum(["True", "False", "Unknown"]),
  reason: z.string(),
  message: z.string(),
  lastTransitionTime: z.string().meta({ format: "date-time" }),
  observedGeneration: z.int().optional(),
});

export const status = z
  .strictObject({
    observedGeneration: z.int().describe("The generation that this status describes."),
    conditions: z.array(condition).meta({
      description: `${CONDITION_TYPES.join(", ")}. Each needs the ones before it.`,
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["type"],
    }),
    resolved: z
      .strictObject({
        engine: z.string().describe("The engine in use."),
        mode: z.string().describe("The mode in use."),
        model: z.string().describe("The pinned tokenizer. Empty when it is left to discovery."),
        modelSource: z.string().describe("Spec or Discovered."),
        configSource: z.string().describe("Generated, Merged or OperatorSupplied."),
        natsURL: z.string().describe("The NATS address, for Dynamo."),
        blockSize: z.int().describe("The block size in use, in tokens."),
      })
      .partial()
      .describe("The settings that were last programmed."),
    refs: z
      .strictObject({
        configMap: z.string().describe("The ConfigMap that the picker mounts."),
        deployment: z.string().describe("The picker's Deployment."),
        service: z.string().describe("The Service to name in the pool's endpointPickerRef."),
      })
      .partial()
      .describe("The names of the children."),
    rollout: z
      .strictObject({
        state: z.string().describe("Progressing or Stalled."),
        message: z.string().describe("What it waits for."),
      })
      .describe("Set while pods of an earlier spec or image still run, or the first ones are overdue."),
    replicas: z.int().describe("Picker pods that exist."),
    readyReplicas: z.int().describe("Picker pods that are Ready."),
  })
  .partial();

export type F5EPPCondition = z.output<typeof condition>;
export type F5EPPStatus = z.output<typeof status>;
