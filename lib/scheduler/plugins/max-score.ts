import { z } from "zod";
import { definePlugin } from "../plugin.ts";

/** The highest total wins. Ties take turns, which spreads more evenly than chance does. */
export const maxScorePicker = definePlugin({
  type: "max-score-picker",
  parameters: z.strictObject({ maxNumOfEndpoints: z.int().min(1).max(1).default(1) }),
  create() {
    let lastTieWinner = -1;
    return {
      role: "picker",
      pick(totals) {
        const best = Math.max(...totals);
        const first = totals.indexOf(best);
        if (first === totals.lastIndexOf(best)) return first;
        const next = totals.indexOf(best, lastTieWinner + 1);
        lastTieWinner = next < 0 ? first : next;
        return lastTieWinner;
      },
    };
  },
});
