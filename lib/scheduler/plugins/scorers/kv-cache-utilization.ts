import { z } from "zod";
import { abstain, definePlugin } from "../../plugin.ts";

/** The free share of the KV cache. One that is not known counts as full. */
export const kvCacheUtilizationScorer = definePlugin({
  type: "kv-cache-utilization-scorer",
  parameters: z.strictObject({}),
  create: () => ({
    score: (_, endpoints) =>
      endpoints.some(({ load }) => load?.kvUsage !== undefined)
        ? endpoints.map(({ load }) => 1 - (load?.kvUsage ?? 1))
        : abstain("no-metrics"),
  }),
});
