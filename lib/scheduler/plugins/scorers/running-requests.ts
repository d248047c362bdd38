import { z } from "zod";
import { definePlugin } from "../../plugin.ts";
import { fewestFirst, withEstimates } from "../../ranking.ts";

export const runningRequestsScorer = definePlugin({
  type: "running-requests-size-scorer",
  parameters: z.strictObject({}),
  create: () => ({
    score: (_, endpoints) => fewestFirst(withEstimates(endpoints, ({ load }) => load?.running)),
  }),
});
