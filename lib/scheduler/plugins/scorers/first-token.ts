import { z } from "zod";
import { abstain, definePlugin } from "../../plugin.ts";

/** What any request costs, so that a few tokens' difference between idle endpoints decides nothing. */
const OVERHEAD_TOKENS = 1000;
/** This many requests in flight make an endpoint's steps about twice as long. */
const HALF_SPEED_REQUESTS = 16;

/**
 * Estimates each endpoint's time to first token, from the prompt tokens ahead of the request there and
 * those of its own that are not cached. The best scores 1, and one that would take twice as long 0.5.
 */
export const firstTokenScorer = definePlugin({
  type: "first-token-scorer",
  aliases: ["f5-prefill-load-scorer"],
  parameters: z.strictObject({
    /** Computing what another endpoint holds also delays later requests, and evicts their blocks. */
    recomputeCost: z.number().min(1).default(6),
  }),
  create: ({ recomputeCost }) => ({
    score({ at, prefix }, endpoints) {
      if (!prefix) return abstain("no-prompt");
      const cached = endpoints.map((endpoint) => prefix.cachedTokens(endpoint));
      const mostCached = Math.max(...cached);
      const unavoidable = OVERHEAD_TOKENS + prefix.promptTokens - mostCached;
      const costs = endpoints.map(({ prefill, inFlight, unaccounted }, index) => {
        const recomputed = mostCached - (cached[index] as number);
        const tokens = prefill.tokensAt(at) + unavoidable + recomputeCost * recomputed;
        return tokens * (1 + (inFlight + unaccounted) / HALF_SPEED_REQUESTS);
      });
      const best = Math.min(...costs);
      return costs.map((cost) => best / cost);
    },
  }),
});
