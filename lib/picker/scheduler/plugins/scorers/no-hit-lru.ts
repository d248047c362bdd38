import { z } from "zod";
import { definePlugin, type Endpoint } from "../../plugin.ts";
import { producerName } from "../../producers.ts";
import { highest } from "../../ranking.ts";

/** Spreads prompts that no endpoint holds: the endpoint that took one least recently scores highest. */
export const noHitLruScorer = definePlugin({
  type: "no-hit-lru-scorer",
  // There is one prefix index, and an endpoint is remembered for as long as it is in the pool.
  parameters: z.strictObject({
    lruSize: z.int().optional(),
    prefixPluginType: z.string().optional(),
    prefixPluginName: z.string().optional(),
    prefixMatchInfoProducerName: producerName,
  }),
  create() {
    const lastCold = new WeakMap<Endpoint, number>();
    let coldPicks = 0;
    // Scoring and picking are one synchronous run.
    let isCold = false;
    return {
      score({ prefix }, endpoints) {
        isCold = !endpoints.some((endpoint) => prefix?.cachedTokens(endpoint));
        const scores = endpoints.map(() => 0.5);
        if (!isCold) return scores;
        const ages = endpoints.map((endpoint) => coldPicks - (lastCold.get(endpoint) ?? 0));
        for (const [rank, index] of highest(ages, ages.length).entries())
          scores[index] = 1 - rank / Math.max(1, ages.length - 1);
        return scores;
      },
      picked(_, endpoint) {
        if (isCold) lastCold.set(endpoint, ++coldPicks);
      },
    };
  },
});
