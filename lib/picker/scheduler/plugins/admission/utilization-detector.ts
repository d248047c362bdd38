import { z } from "zod";
import { parseDuration } from "../../../../core/duration.ts";
import { duration } from "../../../../core/schema/fields.ts";
import { definePlugin, type Endpoint } from "../../plugin.ts";
import { mean, preferring, withEstimates } from "../../ranking.ts";

export const thresholds = z.strictObject({
  queueDepthThreshold: z.int().min(1).default(5),
  kvCacheUtilThreshold: z.number().min(0.01).max(1).default(0.8),
});

/** The worse of the queue and the KV cache, each as a share of its threshold. */
export function utilization({ load }: Endpoint, limits: z.output<typeof thresholds>): number {
  return Math.max(
    (load?.waiting ?? 0) / limits.queueDepthThreshold,
    (load?.kvUsage ?? 0) / limits.kvCacheUtilThreshold,
  );
}

/**
 * Judges saturation from the engines' metrics, and as a filter sets aside saturated endpoints.
 * Silence is not taken for saturation, or losing the metrics would stop a pool that is idle.
 */
export const utilizationDetector = definePlugin({
  type: "utilization-detector",
  parameters: thresholds.extend({
    metricsStalenessThreshold: duration.default("200ms"),
    headroom: z.number().min(0).default(0),
  }),
  create({ metricsStalenessThreshold, headroom, ...limits }) {
    const maxAge = parseDuration(metricsStalenessThreshold);
    const isFresh = (at: number, { load, loadAt }: Endpoint): boolean =>
      load !== undefined && at - loadAt <= maxAge;
    return {
      saturation: (at, endpoints) =>
        mean(endpoints.filter((each) => isFresh(at, each)).map((each) => utilization(each, limits))),
      filter({ at }, endpoints) {
        const shares = withEstimates(endpoints, (each) =>
          isFresh(at, each) ? utilization(each, limits) : undefined,
        );
        return preferring(endpoints, (_, index) => (shares?.[index] ?? 0) < 1 + headroom);
      },
    };
  },
});
