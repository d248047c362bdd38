import { z } from "zod";
import { abstain, definePlugin } from "../../plugin.ts";
import { withEstimates } from "../../ranking.ts";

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
