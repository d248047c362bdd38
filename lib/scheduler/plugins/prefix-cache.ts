import { z } from "zod";
import { BlockCache } from "../../cache/block-cache.ts";
import { hashBlocks } from "../../cache/block-hashes.ts";
import { abstain, definePlugin, type Endpoint, type Request } from "../plugin.ts";

const CHARACTERS_PER_TOKEN = 4;
/** SGLang's blocks are one token long; tracking text that finely would only cost memory. */
const MIN_BLOCK_TOKENS = 16;
/** About 5 MB for each endpoint. */
const MAX_BLOCKS = 2 ** 18;

/** Scores the share of the prompt that this picker recently sent to each endpoint. */
export const prefixCacheScorer = definePlugin({
  type: "prefix-cache-scorer",
  parameters: z.strictObject({
    autoTune: z.boolean().default(true),
    blockSizeTokens: z.int().min(1).default(16),
    maxPrefixBlocksToMatch: z.int().min(1).default(256),
    lruCapacityPerServer: z.int().min(1).max(MAX_BLOCKS).default(31_250),
  }),
  create({ autoTune, blockSizeTokens, maxPrefixBlocksToMatch, lruCapacityPerServer }) {
    const blockTokens = Math.max(blockSizeTokens, MIN_BLOCK_TOKENS);
    const caches = new WeakMap<Endpoint, BlockCache>();
    // A request is scored and picked in one synchronous run, so only the latest needs remembering.
    let blocks: number[] = [];

    function cacheOf(endpoint: Endpoint): BlockCache {
      const reported = autoTune && endpoint.load?.cacheTokens;
      const known = caches.get(endpoint);
      const capacity = reported
        ? Math.min(MAX_BLOCKS, Math.ceil(reported / blockTokens))
        : (known?.capacity ?? lruCapacityPerServer);
      if (known?.capacity === capacity) return known;
      const cache = known?.resized(capacity) ?? new BlockCache(capacity);
      caches.set(endpoint, cache);
      return cache;
    }

    return {
      role: "scorer",
      score({ model, cacheSalt, prompt }: Request, endpoints) {
        const root = `${model}\0${cacheSalt}`;
        blocks = hashBlocks(root, prompt, blockTokens * CHARACTERS_PER_TOKEN, maxPrefixBlocksToMatch);
        if (blocks.length === 0) return abstain("no-prompt");
        return endpoints.map((endpoint) => (caches.get(endpoint)?.matched(blocks) ?? 0) / blocks.length);
      },
      picked: (_, endpoint) => cacheOf(endpoint).add(blocks),
    };
  },
});
