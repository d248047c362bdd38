import { z } from "zod";
import { abstain, definePlugin } from "../../plugin.ts";
import { fewestFirst, withEstimates } from "../../ranking.ts";

export const queueScorer = definePlugin({
  type: "queue-scorer",
  parameters: z.strictObject({}),
  create: () => ({
    score: (_, endpoints) => fewestFirst(withEstimates(endpoints, ({ load }) => load?.waiting)),
  }),
});

export const runningRequestsScorer = definePlugin({
  type: "running-requests-size-scorer",
  parameters: z.strictObject({}),
  create: () => ({
    score: (_, endpoints) => fewestFirst(withEstimates(endpoints, ({ load }) => load?.running)),
  }),
});

/** The free share of the KV cache. */
export const kvCacheUtilizationScorer = definePlugin({
  type: "kv-cache-utilization-scorer",
  parameters: z.strictObject({}),
  create: () => ({
    score: (_, endpoints) =>
      withEstimates(endpoints, ({ load }) => load?.kvUsage)?.map((usage) => 1 - usage) ??
      abstain("no-metrics"),
  }),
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
