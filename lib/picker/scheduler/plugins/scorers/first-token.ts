import { z } from "zod";
import { abstain, definePlugin } from "../../plugin.ts";

/** A fixed cost per request. Higher keeps small differences from deciding; lower follows short cached prefixes. */
const OVERHEAD_TOKENS = 1000;
/** The in-flight count taken to halve prefill speed. Lower spreads load more; higher favours the cache. */
const HALF_SPEED_REQUESTS = 48;

/**
 * A hot prefix is worth one more copy on a much idler endpoint. The smaller its holders' share of the
 * pool's requests, the likelier that they are busy by chance, and the further ahead they must be.
 */
function isWorthCopying(holderRequests: number, otherRequests: number, holdersShare: number): boolean {
  return (holderRequests - 2 * otherRequests) * holdersShare >= 3;
}

function requestsAt(states: readonly { requests: number }[]): number {
  return states.reduce((sum, { requests }) => sum + requests, 0);
}

/**
 * Estimates each endpoint's time to first token, from the prompt tokens ahead of the request there and
 * those of its own that are not cached. The best scores 1, and one that would take twice as long 0.5.
 */
export const firstTokenScorer = definePlugin({
  type: "first-token-scorer",
  aliases: ["f5-prefill-load-scorer"],
  parameters: z.strictObject({
    /** Computing what another endpoint holds also delays later requests, and evicts their blocks. */
    recomputeCost: z.number().min(1).default(8),
  }),
  create: ({ recomputeCost }) => ({
    score({ at, prefix }, endpoints) {
      if (!prefix) return abstain("no-prompt");
      const states = endpoints.map((endpoint) => ({
        cached: prefix.cachedTokens(endpoint),
        ahead: endpoint.prefill.tokensAt(at),
        requests: endpoint.inFlight + endpoint.unaccounted,
      }));
      const holder = states.reduce((best, each) =>
        (each.cached - best.cached || best.requests - each.requests) > 0 ? each : best,
      );
      const holders = states.filter(({ cached }) => cached === holder.cached);
      const share = requestsAt(holders) / Math.max(1, requestsAt(states));
      const unavoidable = OVERHEAD_TOKENS + prefix.promptTokens - holder.cached;
      const costs = states.map(({ cached, ahead, requests }) => {
        const recomputed = isWorthCopying(holder.requests, requests, share) ? 0 : holder.cached - cached;
        return (ahead + unavoidable + recomputeCost * recomputed) * (1 + requests / HALF_SPEED_REQUESTS);
      });
      const best = Math.min(...costs);
      return costs.map((cost) => best / cost);
    },
  }),
});
