import { z } from "zod";
import { definePlugin } from "../../plugin.ts";

export const tokenLoadScorer = definePlugin({
  type: "token-load-scorer",
  parameters: z.strictObject({
    queueThresholdTokens: z
      .int()
      .min(1)
      .default(2 ** 22),
  }),
  create: ({ queueThresholdTokens }) => ({
    score: (_, endpoints) => endpoints.map(({ inFlightTokens }) => 1 - inFlightTokens / queueThresholdTokens),
  }),
});
