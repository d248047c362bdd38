import { z } from "zod";
import { forecast } from "../../forecast.ts";
import { ESTIMATED } from "../../latency.ts";
import { definePlugin, type Endpoint, type ScoredRequest } from "../../plugin.ts";
import { cachedShareFrom, producerName, tokensInFlight } from "../../producers.ts";

const LLM_D_DEFAULTS = {
  explorationProbability: 0,
  maxTTFTPenaltyMs: 18_000,
  ttftSource: "prefillThroughput",
};
const UPSTREAM_DEFAULTS = {
  explorationProbability: 0.01,
  maxTTFTPenaltyMs: 5000,
  ttftSource: "latencyPredictor",
};

/** Keeps the endpoints that hold most of the prompt, unless the wait there is too much longer than elsewhere. */
export const prefixCacheAffinityFilter = definePlugin({
  type: "prefix-cache-affinity-filter",
  parameters: z.strictObject({
    affinityThreshold: z.number().max(1).default(0.8),
    explorationProbability: z.number().min(0).max(1).optional(),
    maxTTFTPenaltyMs: z.number().min(0).optional(),
    ttftSource: z.enum(["prefillThroughput", "latencyPredictor"]).optional(),
    /** Tokens a second. */
    peakPrefillThroughput: z.number().positive().optional(),
    prefixMatchInfoProducerName: producerName,
    latencyPredictionInfoProducerName: producerName,
    inFlightLoadProducerName: producerName,
  }),
  create(given, context) {
    // Only llm-d has a peak throughput, and it still takes upstream's apiVersion.
    const defaults = context.isLlmD || given.peakPrefillThroughput ? LLM_D_DEFAULTS : UPSTREAM_DEFAULTS;
    const {
      affinityThreshold,
      explorationProbability,
      maxTTFTPenaltyMs,
      ttftSource,
      peakPrefillThroughput = 15_928,
    } = { ...defaults, ...given };
    const cachedShare = cachedShareFrom(context, given.prefixMatchInfoProducerName);
    const tokensAt = tokensInFlight(context);
    const isEstimated = ttftSource === "latencyPredictor";
    const waitsMs = (request: ScoredRequest, endpoints: readonly Endpoint[]): number[] =>
      isEstimated
        ? forecast(request, endpoints).forecasts.map(({ ttftMs }) => ttftMs)
        : endpoints.map((endpoint) => (1000 * tokensAt(endpoint)) / peakPrefillThroughput);

    return {
      note: isEstimated ? ESTIMATED : undefined,
      filter(request, endpoints) {
        const { prefix } = request;
        if (!prefix || Math.random() < explorationProbability) return endpoints;
        const isHolder = endpoints.map((endpoint) => cachedShare(prefix, endpoint) >= affinityThreshold);
        const holders = endpoints.filter((_, index) => isHolder[index]);
        if (holders.length === 0) return endpoints;
        if (maxTTFTPenaltyMs === 0) return holders;
        const waits = waitsMs(request, endpoints);
        const penaltyMs = Math.min(...waits.filter((_, index) => isHolder[index])) - Math.min(...waits);
        return penaltyMs > maxTTFTPenaltyMs ? endpoints : holders;
      },
    };
  },
});
