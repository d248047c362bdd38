import { z } from "zod";
import { ESTIMATED, headrooms, meetsObjectives } from "../../latency.ts";
import { definePlugin } from "../../plugin.ts";
import { producerName } from "../../producers.ts";
import { preferring } from "../../ranking.ts";

/** Keeps the endpoints that would meet the request's latency objectives. Now and then it tries the others. */
export const sloHeadroomTierFilter = definePlugin({
  type: "slo-headroom-tier-filter",
  parameters: z.strictObject({
    epsilonExploreNeg: z.number().min(0).max(1).default(0.01),
    latencyPredictionInfoProducerName: producerName,
  }),
  create: ({ epsilonExploreNeg }) => ({
    note: ESTIMATED,
    filter(request, endpoints) {
      const meets = headrooms(request, endpoints).map(meetsObjectives);
      const explores = Math.random() < epsilonExploreNeg;
      return preferring(endpoints, (_, index) => meets[index] !== explores);
    },
  }),
});
