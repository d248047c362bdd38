import { definePlugin } from "../../plugin.ts";
import { highest, pickerParameters } from "../../ranking.ts";

/** An endpoint's chance is in proportion to its total. Those that total 0 come last, in any order. */
export const weightedRandomPicker = definePlugin({
  type: "weighted-random-picker",
  parameters: pickerParameters,
  create: ({ maxNumOfEndpoints }) => ({
    pick(totals) {
      const keys = totals.map((total) => (total > 0 ? Math.random() ** (1 / total) : Math.random() - 1));
      return highest(keys, maxNumOfEndpoints);
    },
  }),
});
