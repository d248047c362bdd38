import { z } from "zod";
import { abstain, definePlugin } from "../../plugin.ts";

/** 0.5 for an empty queue, and 0 for one of `threshold` requests or of unknown length. */
export const loadAwareScorer = definePlugin({
  type: "load-aware-scorer",
  parameters: z.strictObject({ threshold: z.int().min(1).default(128) }),
  create: ({ threshold }) => ({
    score: (_, endpoints) =>
      endpoints.some(({ load }) => load?.waiting !== undefined)
        ? endpoints.map(({ load }) => 0.5 * (1 - (load?.waiting ?? threshold) / threshold))
        : abstain("no-metrics"),
  }),
});
