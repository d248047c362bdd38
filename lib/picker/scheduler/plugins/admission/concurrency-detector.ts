import { z } from "zod";
import { definePlugin, type Endpoint } from "../../plugin.ts";
import { producerName, tokensInFlight } from "../../producers.ts";
import { mean, preferring } from "../../ranking.ts";

/** Judges saturation from what this picker has in flight, which needs no metrics and has no lag. */
export const concurrencyDetector = definePlugin({
  type: "concurrency-detector",
  parameters: z.strictObject({
    concurrencyMode: z.enum(["requests", "tokens"]).default("requests"),
    maxConcurrency: z.int().min(1).default(100),
    maxTokenConcurrency: z.int().min(1).default(1_000_000),
    headroom: z.number().min(0).default(0),
    inFlightLoadProducerName: producerName,
  }),
  create({ concurrencyMode, maxConcurrency, maxTokenConcurrency, headroom }, context) {
    const tokensAt = tokensInFlight(context);
    const fullness = (endpoint: Endpoint): number =>
      concurrencyMode === "requests"
        ? endpoint.inFlight / maxConcurrency
        : tokensAt(endpoint) / maxTokenConcurrency;
    return {
      saturation: (_, endpoints) => mean(endpoints.map(fullness)),
      filter: (_, endpoints) => preferring(endpoints, (each) => fullness(each) < 1 + headroom),
    };
  },
});
