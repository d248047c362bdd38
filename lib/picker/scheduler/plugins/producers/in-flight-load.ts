import { z } from "zod";
import { definePlugin } from "../../plugin.ts";
import { producerName } from "../../producers.ts";

/** The picker always counts what is in flight. This only chooses which tokens count. */
export const inFlightLoadProducer = definePlugin({
  type: "inflight-load-producer",
  isProducer: true,
  parameters: z.strictObject({
    addEstimatedOutputTokens: z.boolean().default(false),
    outputRatio: z.number().min(0).default(1.5),
    maxEstimatedOutputTokens: z.int().min(0).optional(),
    prefixMatchInfoProducerName: producerName,
    syncCrossReplicaState: z.boolean().optional(),
  }),
  create({ addEstimatedOutputTokens, outputRatio, maxEstimatedOutputTokens = Infinity }) {
    if (!addEstimatedOutputTokens) return {};
    return {
      note: "cached tokens count too, and a request's max_tokens does not cap its estimated output",
      tokensInFlight: ({ inFlight, inFlightTokens }) =>
        inFlight &&
        inFlightTokens + Math.min(outputRatio * inFlightTokens, inFlight * maxEstimatedOutputTokens),
    };
  },
});
