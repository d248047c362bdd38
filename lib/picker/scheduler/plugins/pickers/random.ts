import { definePlugin } from "../../plugin.ts";
import { highest, pickerParameters } from "../../ranking.ts";

export const randomPicker = definePlugin({
  type: "random-picker",
  parameters: pickerParameters,
  create: ({ maxNumOfEndpoints }) => ({
    pick: (totals) => highest(totals.map(Math.random), maxNumOfEndpoints),
  }),
});
