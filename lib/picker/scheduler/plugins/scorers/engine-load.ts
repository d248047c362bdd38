import { z } from "zod";
import { abstain, definePlugin, statelessPlugin } from "../../plugin.ts";
import { fewestFirst, withEstimates } from "../../ranking.ts";

export const queueScorer = statelessPlugin("queue-scorer", {
  score: (_, endpoints) => fewestFirst(withEstimates(endpoints, ({ load }) => load?.waiting)),
});

export const runningRequestsScorer = statelessPlugin("running-requests-size-scorer", {
  score: (_, endpoints) => fewestFirst(withEstimates(endpoints, ({ load }) => load?.running)),
});

/** The free share of the KV cache. */
export const kvCacheUtilizationScorer = statelessPlugin("kv-cache-utilization-scorer", {
  score: (_, endpoints) =>
    withEstimates(endpoints, ({ load }) => load?.kvUsage)?.map((usage) => 1 - usage) ?? abstain("no-metrics"),
});

/** 0.5 for an empty queue, and 0 for one of `threshold` requests. */
export const loadAwareScorer = definePlugin({
  type: "load-aware-scorer",
  parameters: z.strictObject({ threshold: z.int().min(1).default(128) }),
  create: ({ threshold }) => ({
    score: (_, endpoints) =>
      withEstimates(endpoints, ({ load }) => load?.waiting)?.map((queue) => 0.5 * (1 - queue / threshold)) ??
      abstain("no-metrics"),
  }),
});
