import { z } from "zod";
import { BlockCache } from "../../../cache/sent-blocks.ts";
import { definePlugin, type Endpoint, type Plugin, type PluginContext } from "../../plugin.ts";
import { exactShare, LLM_D_TEXT_BLOCK_TOKENS } from "../../producers.ts";

const DEFAULT_CAPACITY_BLOCKS = 31_250;
/** A further tier takes about 32 bytes a block, so 8 MiB for each endpoint. */
const MAX_TIER_BLOCKS = 2 ** 18;

export const indexParameters = z.strictObject({
  autoTune: z.boolean().optional(),
  blockSizeTokens: z.int().min(1).optional(),
  maxPrefixBlocksToMatch: z.int().min(0).optional(),
  maxPrefixTokensToMatch: z.int().min(0).optional(),
  lruCapacityPerServer: z.int().min(1).optional(),
  maxBlocks: z
    .int()
    .min(1000)
    .max(2 ** 27)
    .optional(),
});

type IndexParameters = z.output<typeof indexParameters>;

function blockTokensOf({ blockSizeTokens = 16 }: IndexParameters, { isLlmD }: PluginContext): number {
  return isLlmD ? Math.max(blockSizeTokens, LLM_D_TEXT_BLOCK_TOKENS) : blockSizeTokens;
}

/** Several plugins may describe the one index, so what one of them leaves out must not undo what another sets. */
export function indexFrom(
  parameters: IndexParameters,
  context: PluginContext,
): Pick<Plugin, "defaults" | "settings"> {
  const { autoTune, blockSizeTokens, maxPrefixBlocksToMatch, maxPrefixTokensToMatch, maxBlocks } = parameters;
  const blockTokens = blockTokensOf(parameters, context);
  const blockLimit = maxPrefixBlocksToMatch === 0 ? Infinity : maxPrefixBlocksToMatch;
  return {
    defaults: {
      index: {
        textBlockTokens: blockTokensOf({}, context),
        maxPrefixBlocks: context.isLlmD ? Math.ceil(131_072 / blockTokens) : 256,
        // Upstream's 31,250 blocks stand for half a million tokens, however small a block is.
        blocksPerEndpoint: Math.ceil((16 * DEFAULT_CAPACITY_BLOCKS) / Math.min(16, blockTokens)),
      },
    },
    settings: {
      index: {
        autoTune,
        textBlockTokens: blockSizeTokens && blockTokens,
        maxPrefixBlocks: maxPrefixTokensToMatch
          ? Math.ceil(maxPrefixTokensToMatch / blockTokens)
          : blockLimit,
        blocksPerEndpoint: parameters.lruCapacityPerServer,
        maxBlocks,
      },
    },
  };
}

/** A cache of another size behind the first, such as host memory behind the GPU's. */
function tier(tokens: number): Plugin {
  const caches = new WeakMap<Endpoint, BlockCache>();
  return {
    cachedShare({ textKeys }, endpoint) {
      return (caches.get(endpoint)?.matched(textKeys) ?? 0) / (textKeys.length || 1);
    },
    picked({ prefix }, endpoint) {
      if (!prefix) return;
      const capacity = Math.min(MAX_TIER_BLOCKS, Math.ceil(tokens / prefix.textBlockTokens));
      caches.getOrInsertComputed(endpoint, () => new BlockCache(capacity)).add(prefix.textKeys);
    },
  };
}

/** The first one describes the picker's index. Each further one remembers the same prompts in a cache of its own size. */
export const approxPrefixCacheProducer = definePlugin({
  type: "approx-prefix-cache-producer",
  isProducer: true,
  parameters: indexParameters,
  create(parameters, context) {
    if (!context.producers.values().some(({ cachedShare }) => cachedShare))
      return { cachedShare: exactShare, ...indexFrom(parameters, context) };
    const { lruCapacityPerServer = DEFAULT_CAPACITY_BLOCKS } = parameters;
    return tier(lruCapacityPerServer * blockTokensOf(parameters, context));
  },
});

export const burstPrefixCacheProducer = definePlugin({
  type: "burst-prefix-cache-producer",
  isProducer: true,
  parameters: indexParameters.pick({ blockSizeTokens: true, maxPrefixTokensToMatch: true }).extend({
    windowDurationMs: z.number().optional(),
    maxPerReplica: z.int().optional(),
    minColocateBlocks: z.int().optional(),
    maxBatchSize: z.int().optional(),
    balanceBy: z.string().optional(),
  }),
  create: (parameters, context) => ({
    cachedShare: exactShare,
    ...indexFrom(parameters, context),
    note: "no request waits for a window, and maxPerReplica is not applied; a prompt counts as cached from its pick, which keeps a burst together",
  }),
});
