import { z } from "zod";
import { definePlugin } from "../../plugin.ts";
import { mean } from "../../ranking.ts";
import { thresholds, utilization } from "./utilization-detector.ts";

/** Sheds a growing share of sheddable requests as the pool fills, instead of all of them at a threshold. */
export const probabilisticAdmitter = definePlugin({
  type: "probabilistic-admitter",
  parameters: thresholds.extend({
    power: z.number().positive().default(5),
    k: z.number().positive().default(300),
  }),
  create: ({ power, k, ...limits }) => ({
    admits({ priority }, endpoints) {
      if (priority >= 0) return true;
      const known = endpoints.filter(({ load }) => load);
      return Math.random() >= k * mean(known.map((each) => utilization(each, limits))) ** power;
    },
  }),
});
