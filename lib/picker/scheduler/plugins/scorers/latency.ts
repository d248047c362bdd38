import { z } from "zod";
import { ESTIMATED, type Headroom, headrooms, meetsObjectives } from "../../latency.ts";
import { definePlugin, type Endpoint } from "../../plugin.ts";
import { producerName } from "../../producers.ts";

/** The worst endpoint of the best tier keeps a chance under `weighted-random-picker`. */
const LEAST_SCORE = 0.01;

const weight = z.number().min(0);

/** Lower is better: meets the objectives, is idle, misses only between tokens, only the first token, both. */
function tierOf(headroom: Headroom, { inFlight, unaccounted }: Endpoint): number {
  if (meetsObjectives(headroom)) return 0;
  if (inFlight + unaccounted < 1) return 1;
  return 1 + Number(headroom.tpotMs < 0) + 2 * Number(headroom.ttftMs < 0);
}

/** Places a value between the least and the greatest. A figure that all share says nothing, so it loses its weight. */
function scaleOf(values: readonly number[], weight: number): { weight: number; of(value: number): number } {
  const least = Math.min(...values);
  const spread = Math.max(...values) - least;
  return spread > 1e-9 ? { weight, of: (value) => (value - least) / spread } : { weight: 0, of: () => 0 };
}

/** Scores only the best tier of endpoints, by how close each comes to the request's latency objectives. */
export const latencyScorer = definePlugin({
  type: "latency-scorer",
  parameters: z.strictObject({
    ttftWeight: weight.default(0.8),
    tpotWeight: weight.default(0.2),
    headroomSelectionStrategy: z.enum(["least", "most"]).default("least"),
    // These weigh llm-d's fallback for when its predictor is down. The estimates here are always there.
    compositeKVWeight: weight.optional(),
    compositeQueueWeight: weight.optional(),
    compositePrefixWeight: weight.optional(),
    latencyPredictionInfoProducerName: producerName,
    prefixMatchInfoProducerName: producerName,
  }),
  create: ({ ttftWeight, tpotWeight, headroomSelectionStrategy }) => ({
    note: ESTIMATED,
    score(request, endpoints) {
      const states = headrooms(request, endpoints).map((headroom, index) => ({
        tier: tierOf(headroom, endpoints[index] as Endpoint),
        ttft: Math.abs(headroom.ttftMs),
        tpot: Math.abs(headroom.tpotMs),
      }));
      const bestTier = Math.min(...states.map(({ tier }) => tier));
      const best = states.filter(({ tier }) => tier === bestTier);
      const first = scaleOf(
        best.map(({ ttft }) => ttft),
        ttftWeight,
      );
      const later = scaleOf(
        best.map(({ tpot }) => tpot),
        tpotWeight,
      );
      const prefersMost = bestTier === 0 && headroomSelectionStrategy === "most";
      return states.map(({ tier, ttft, tpot }) => {
        if (tier !== bestTier) return 0;
        const distance =
          (first.weight * first.of(ttft) + later.weight * later.of(tpot)) /
          (first.weight + later.weight || 1);
        return Math.max(LEAST_SCORE, prefersMost ? distance : 1 - distance);
      });
    },
  }),
});
