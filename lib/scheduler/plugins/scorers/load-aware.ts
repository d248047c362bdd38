import { z } from "zod";
import { abstain, definePlugin } from "../../plugin.ts";
import { withEstimates } from "../../ranking.ts";

/** 0.5 for an empty queue, and 0 for one of `threshold` requests. */
export const loadAwareScorer = definePlugin({
  type: "load-aware-scorer",
  parameters: z.strictObject({ threshold: z.int().min(1).default(128) }),
  create: ({ threshold }) => ({
    score: (_, endpoints) =>
      withEstimates(endpoints, ({ load }) => load?.waiting)?.map((queue) => 0.5 * (1 - queue / threshold)) ??
      abstain("no-metrics"),
  }),
});
