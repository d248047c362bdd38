import { z } from "zod";
import { parseDuration } from "../../duration.ts";
import { duration } from "../../schema/fields.ts";
import { definePlugin } from "../plugin.ts";

/** Sets aside endpoints that are saturated or silent, unless all of them are. */
export const utilizationDetector = definePlugin({
  type: "utilization-detector",
  parameters: z.strictObject({
    queueDepthThreshold: z.int().min(1).default(5),
    kvCacheUtilThreshold: z.number().min(0.01).max(1).default(0.8),
    metricsStalenessThreshold: duration.default("200ms"),
    headroom: z.number().min(0).default(0),
  }),
  create({ queueDepthThreshold, kvCacheUtilThreshold, metricsStalenessThreshold, headroom }) {
    const maxAge = parseDuration(metricsStalenessThreshold);
    const maxWaiting = queueDepthThreshold * (1 + headroom);
    const maxUsage = kvCacheUtilThreshold * (1 + headroom);
    return {
      role: "filter",
      filter({ at }, endpoints) {
        const fit = endpoints.filter(
          ({ load, loadAt }) =>
            load &&
            at - loadAt <= maxAge &&
            (load.waiting ?? 0) < maxWaiting &&
            (load.kvUsage ?? 0) < maxUsage,
        );
        return fit.length > 0 ? fit : endpoints;
      },
    };
  },
});
