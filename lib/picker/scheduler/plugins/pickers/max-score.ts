import { definePlugin } from "../../plugin.ts";
import { highest, pickerParameters } from "../../ranking.ts";

/** The highest total wins. Ties take turns, which spreads more evenly than chance does. */
export const maxScorePicker = definePlugin({
  type: "max-score-picker",
  aliases: ["hcl-picker"],
  parameters: pickerParameters,
  create({ maxNumOfEndpoints }) {
    const lastTieWinners = new Map<string, number>();
    function best(totals: readonly number[], profile: string): number {
      const top = Math.max(...totals);
      const first = totals.indexOf(top);
      if (first === totals.lastIndexOf(top)) return first;
      const next = totals.indexOf(top, (lastTieWinners.get(profile) ?? -1) + 1);
      const winner = next < 0 ? first : next;
      lastTieWinners.set(profile, winner);
      return winner;
    }
    return {
      pick(totals, profile) {
        const winner = best(totals, profile);
        return maxNumOfEndpoints === 1 ? [winner] : highest(totals.with(winner, Infinity), maxNumOfEndpoints);
      },
    };
  },
});
