import { z } from "zod";
import { uncachedTokens } from "../../latency.ts";
import { definePlugin } from "../../plugin.ts";
import { producerName, tokensInFlight } from "../../producers.ts";

/** Prefers the fewest tokens in flight. llm-d adds those that this request would bring. */
export const tokenLoadScorer = definePlugin({
  type: "token-load-scorer",
  parameters: z.strictObject({
    queueThresholdTokens: z
      .int()
      .min(1)
      .default(2 ** 22),
    inFlightLoadProducerName: producerName,
  }),
  create({ queueThresholdTokens }, context) {
    const tokensAt = tokensInFlight(context);
    return {
      score: (request, endpoints) =>
        endpoints.map((endpoint) => {
          const own = context.isLlmD ? uncachedTokens(request, endpoint) : 0;
          return 1 - (tokensAt(endpoint) + own) / queueThresholdTokens;
        }),
    };
  },
});
