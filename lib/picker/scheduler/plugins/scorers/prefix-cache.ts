import { z } from "zod";
import { abstain, definePlugin, type Plugin, type Score } from "../../plugin.ts";

/** The share of the prompt that each endpoint is believed to hold. */
export const cachedShare: Score = ({ prefix }, endpoints) =>
  prefix ? endpoints.map((each) => prefix.cachedTokens(each) / prefix.comparedTokens) : abstain("no-prompt");

const count = z.int().min(1).optional();

const indexParameters = z.strictObject({
  autoTune: z.boolean().optional(),
  blockSizeTokens: count,
  maxPrefixBlocksToMatch: count,
  maxPrefixTokensToMatch: count,
  lruCapacityPerServer: count,
  maxBlocks: z
    .int()
    .min(1000)
    .max(2 ** 27)
    .optional(),
});

/** All plugins share one index, so what one of them leaves out must not undo what another sets. */
function indexFrom(parameters: z.output<typeof indexParameters>): Pick<Plugin, "defaults" | "settings"> {
  const { autoTune, blockSizeTokens, maxPrefixBlocksToMatch, maxPrefixTokensToMatch, maxBlocks } = parameters;
  const blockTokens = blockSizeTokens ?? 16;
  return {
    // Upstream's 31,250 blocks stand for half a million tokens, however small a block is.
    defaults: {
      index: {
        textBlockTokens: 16,
        maxPrefixBlocks: 256,
        blocksPerEndpoint: Math.ceil(500_000 / Math.min(16, blockTokens)),
      },
    },
    settings: {
      index: {
        autoTune,
        textBlockTokens: blockSizeTokens,
        maxPrefixBlocks: maxPrefixTokensToMatch
          ? Math.ceil(maxPrefixTokensToMatch / blockTokens)
          : maxPrefixBlocksToMatch,
        blocksPerEndpoint: parameters.lruCapacityPerServer,
        maxBlocks,
      },
    },
  };
}

export const prefixCacheScorer = definePlugin({
  type: "prefix-cache-scorer",
  aliases: ["f5-prefix-cache-scorer"],
  parameters: indexParameters,
  create: (parameters) => ({ score: cachedShare, ...indexFrom(parameters) }),
});

/** Where upstream's later releases put the scorer's parameters. */
export const approxPrefixCacheProducer = definePlugin({
  type: "approx-prefix-cache-producer",
  parameters: indexParameters,
  create: indexFrom,
});
