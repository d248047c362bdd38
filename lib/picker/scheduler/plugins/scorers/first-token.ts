import { z } from "zod";
import { parseDuration } from "../../../../core/duration.ts";
import { percentile } from "../../../../core/percentile.ts";
import { duration } from "../../../../core/schema/fields.ts";
import { CacheChurn } from "../../cache-churn.ts";
import { prefillWork } from "../../engine-speed.ts";
import { type Forecast, forecast } from "../../forecast.ts";
import { latencyCost, prefillPrice, waitPrice } from "../../latency-cost.ts";
import { abstain, definePlugin } from "../../plugin.ts";

/** How many times a new token's prefill counts where it evicts others. Higher suits long sessions, and lower mixed fleets. */
const EVICTION_COST = 24;

/**
 * A hot prefix is worth one more copy on a much idler endpoint. The smaller its holders' share of the
 * pool's requests, the likelier that they are busy by chance, and the further ahead they must be.
 */
function isWorthCopying(holderRequests: number, otherRequests: number, holdersShare: number): boolean {
  return (holderRequests - 2 * otherRequests) * holdersShare >= 3;
}

function requestsAt(forecasts: readonly Forecast[]): number {
  return forecasts.reduce((sum, { requests }) => sum + requests, 0);
}

const objective = duration.refine((text) => parseDuration(text) > 0, "must be above 0");

/**
 * One cost for each endpoint: the latency that the request would have and cause there, and what it would waste of the
 * pool's caches. The best endpoint scores 1, and one that costs twice as much 0.5.
 */
export const firstTokenScorer = definePlugin({
  type: "first-token-scorer",
  aliases: ["f5-prefill-load-scorer"],
  parameters: z.strictObject({
    /** How many times a millisecond counts if it computes what another endpoint holds. */
    recomputeCost: z.number().min(1).default(8),
    ttft: objective.default("5s"),
    tpot: objective.default("50ms"),
  }),
  create({ recomputeCost, ttft, tpot }) {
    const objectives = { ttftMs: parseDuration(ttft), tpotMs: parseDuration(tpot) };
    const churn = new CacheChurn();
    return {
      score(request, endpoints) {
        if (!request.prefix) return abstain("no-prompt");
        const { forecasts, outputTokens } = forecast(request, endpoints);
        const holder = forecasts.reduce((best, each) =>
          (each.cachedTokens - best.cachedTokens || best.requests - each.requests) > 0 ? each : best,
        );
        const holders = forecasts.filter(({ cachedTokens }) => cachedTokens === holder.cachedTokens);
        const share = requestsAt(holders) / Math.max(1, requestsAt(forecasts));
        // Wasted work has one price everywhere, or the slowest pod's cache would seem the most precious.
        const price = Math.min(...forecasts.map(({ speed }) => speed.prefillMs(1))) * waitPrice(objectives);
        // A busy pool has less work to spare, and larger gaps between its pods to tempt a conversation away.
        // The median is taken, or one swamped pod would raise the price of leaving it.
        const prices = forecasts.map((each) => prefillPrice(each, outputTokens, objectives));
        const recomputePrice = price + percentile(prices, 50);
        const evicting = EVICTION_COST * churn.hitRate * (request.prefix.promptTokens - holder.cachedTokens);
        const excess = churn.excess(endpoints);

        const costs = forecasts.map((each, index) => {
          const isCopy = isWorthCopying(holder.requests, each.requests, share);
          const recomputed = isCopy ? 0 : prefillWork(each.cachedTokens, holder.cachedTokens);
          const wasted =
            recomputePrice * (recomputeCost - 1) * recomputed + price * evicting * (excess[index] as number);
          return latencyCost(each, outputTokens, objectives) + wasted;
        });
        const best = Math.min(...costs);
        return costs.map((cost) => best / cost);
      },
      picked({ prefix }, endpoint) {
        if (prefix) churn.sent(endpoint, prefix.promptTokens, prefix.cachedTokens(endpoint));
        return undefined;
      },
    };
  },
});
