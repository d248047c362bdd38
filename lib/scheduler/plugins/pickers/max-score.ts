import { definePlugin } from "../../plugin.ts";
import { highest, pickerParameters } from "../../ranking.ts";

/** The highest total wins. Ties take turns, which spreads more evenly than chance does. */
export const maxScorePicker = definePlugin({
  type: "max-score-picker",
  aliases: ["hcl-picker"],
  parameters: pickerParameters,
  create({ maxNumOfEndpoints }) {
    let lastTieWinner = -1;
    function best(totals: readonly number[]): number {
      const top = Math.max(...totals);
      const first = totals.indexOf(top);
      if (first === totals.lastIndexOf(top)) return first;
      const next = totals.indexOf(top, lastTieWinner + 1);
      lastTieWinner = next < 0 ? first : next;
      return lastTieWinner;
    }
    return {
      pick(totals) {
        const winner = best(totals);
        return maxNumOfEndpoints === 1 ? [winner] : highest(totals.with(winner, Infinity), maxNumOfEndpoints);
      },
    };
  },
});
