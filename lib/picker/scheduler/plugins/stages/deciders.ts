import { z } from "zod";
import { definePlugin, statelessPlugin } from "../../plugin.ts";
import { producerName } from "../../producers.ts";

/** Prefill goes elsewhere when the destination lacks this much of the prompt. As in llm-d, 0 means never. */
export const prefixBasedDecider = definePlugin({
  type: "prefix-based-pd-decider",
  parameters: z.strictObject({
    nonCachedTokens: z.int().min(0).default(0),
    promptTokens: z.int().min(0).default(0),
    prefixMatchInfoProducerName: producerName,
  }),
  create: ({ nonCachedTokens, promptTokens }) => ({
    splits: ({ prefix }, destination) =>
      nonCachedTokens > 0 &&
      prefix !== undefined &&
      prefix.promptTokens >= promptTokens &&
      prefix.promptTokens - prefix.cachedTokens(destination) >= nonCachedTokens,
  }),
});

export const alwaysDecider = statelessPlugin("always-disagg-pd-decider", { splits: () => true });

export const multimodalDecider = statelessPlugin("always-disagg-multimodal-decider", {
  splits: ({ hasMedia }) => hasMedia,
});
