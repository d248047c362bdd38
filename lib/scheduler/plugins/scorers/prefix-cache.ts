import { z } from "zod";
import { abstain, definePlugin, type Score, type Settings } from "../../plugin.ts";

/** The share of the prompt that each endpoint is believed to hold. */
export const cachedShare: Score = ({ prefix }, endpoints) =>
  prefix ? endpoints.map((each) => prefix.cachedTokens(each) / prefix.comparedTokens) : abstain("no-prompt");

const indexParameters = z.strictObject({
  autoTune: z.boolean().default(true),
  blockSizeTokens: z.int().min(1).default(16),
  maxPrefixBlocksToMatch: z.int().min(1).default(256),
  maxPrefixTokensToMatch: z.int().min(1).optional(),
  lruCapacityPerServer: z.int().min(1).default(31_250),
  maxBlocks: z
    .int()
    .min(1000)
    .max(2 ** 27)
    .optional(),
});

function indexFrom(parameters: z.output<typeof indexParameters>): Settings["index"] {
  const { autoTune, blockSizeTokens, maxPrefixBlocksToMatch, maxPrefixTokensToMatch } = parameters;
  return {
    autoTune,
    textBlockTokens: blockSizeTokens,
    maxPrefixBlocks: maxPrefixTokensToMatch
      ? Math.ceil(maxPrefixTokensToMatch / blockSizeTokens)
      : maxPrefixBlocksToMatch,
    blocksPerEndpoint: parameters.lruCapacityPerServer,
    maxBlocks: parameters.maxBlocks,
  };
}

export const prefixCacheScorer = definePlugin({
  type: "prefix-cache-scorer",
  aliases: ["f5-prefix-cache-scorer"],
  parameters: indexParameters,
  create: (parameters) => ({ score: cachedShare, defaults: { index: indexFrom(parameters) } }),
});

/** Where upstream's later releases put the scorer's parameters. */
export const approxPrefixCacheProducer = definePlugin({
  type: "approx-prefix-cache-producer",
  parameters: indexParameters,
  create: (parameters) => ({ settings: { index: indexFrom(parameters) } }),
});
