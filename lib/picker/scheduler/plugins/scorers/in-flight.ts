import { z } from "zod";
import { definePlugin } from "../../plugin.ts";

/**
 * Counts requests as they are picked, so a burst spreads before any scrape shows it. The score falls
 * from 1 to 0 as an endpoint gets `tolerance` requests ahead of the least busy one, or twice as busy
 * if that is more. Scaling from least to most busy instead would let a lead of one outvote a warm cache.
 */
export const inFlightScorer = definePlugin({
  type: "in-flight-scorer",
  aliases: ["f5-predictive-load-scorer"],
  parameters: z.strictObject({ tolerance: z.int().min(1).default(8) }),
  create: ({ tolerance }) => ({
    score(_, endpoints) {
      const counts = endpoints.map(({ inFlight, unaccounted }) => inFlight + unaccounted);
      const least = Math.min(...counts);
      const span = Math.max(tolerance, least, Math.max(...counts) - least);
      return counts.map((count) => 1 - (count - least) / span);
    },
  }),
});
