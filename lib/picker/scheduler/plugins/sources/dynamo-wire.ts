import { z } from "zod";
import { definePlugin } from "../../plugin.ts";

const subject = z.string().regex(/^\S+$/, "a NATS subject has no spaces").optional();

/** Follows Dynamo's cache events over NATS. */
export const dynamoWire = definePlugin({
  type: "dynamo-wire",
  // Load comes from each worker's /metrics, so F5's second topic is accepted and not subscribed to.
  parameters: z.strictObject({ kv_events_topic: subject, kv_metrics_topic: subject }),
  create: ({ kv_events_topic }) => ({ settings: { nats: { topic: kv_events_topic } } }),
});
