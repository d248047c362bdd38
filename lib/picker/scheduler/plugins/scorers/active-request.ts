import { z } from "zod";
import { definePlugin } from "../../plugin.ts";
import { producerName } from "../../producers.ts";

/** 1 for an idle endpoint. Busy ones range from `maxBusyScore` down to 0 for the busiest. */
export const activeRequestScorer = definePlugin({
  type: "active-request-scorer",
  parameters: z.strictObject({
    idleThreshold: z.int().min(0).default(0),
    maxBusyScore: z.number().min(0).max(1).default(1),
    // llm-d no longer reads it either: a request counts until its stream ends.
    requestTimeout: z.string().optional(),
    inFlightLoadProducerName: producerName,
  }),
  create: ({ idleThreshold, maxBusyScore }) => ({
    score(_, endpoints) {
      const most = Math.max(...endpoints.map(({ inFlight }) => inFlight));
      return endpoints.map(({ inFlight }) =>
        inFlight <= idleThreshold ? 1 : (maxBusyScore * (most - inFlight)) / most,
      );
    },
  }),
});
