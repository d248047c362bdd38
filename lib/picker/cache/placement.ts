// Where in an endpoint a prompt would go, and how much of it is there.
import type { Load } from "../engines/load.ts";
import type { TextBlocks } from "./block-keys.ts";
import type { EndpointCache, Rank } from "./endpoint-cache.ts";
import type { TokenBlocks } from "./pending-picks.ts";
import { chooseRank } from "./rank-choice.ts";

/** An endpoint in the index, compared by object identity. */
export interface IndexedEndpoint {
  readonly load?: Partial<Pick<Load, "cacheTokens" | "blockSize" | "ranks" | "requestsByRank">>;
  /** The data-parallel ranks behind its port, if the picker is to choose among them. */
  readonly ranks?: readonly number[];
}

export interface ComparedPrompt {
  at: number;
  promptTokens: number;
  skipsCache: boolean;
  text: TextBlocks;
  /** Undefined if it has no tokens. */
  blocksOf(size: number): TokenBlocks | undefined;
}

export interface Placement {
  rank: Rank;
  cachedTokens: number;
  heldTokens: number;
}

const NOWHERE: Placement = { rank: undefined, cachedTokens: 0, heldTokens: 0 };

export function placementOf(
  prompt: ComparedPrompt,
  { ranks, load }: IndexedEndpoint,
  cache: EndpointCache | undefined,
): Placement {
  if (!cache) return NOWHERE;
  if (!ranks) return heldAt(prompt, cache, undefined);
  const { keys } = prompt.text;
  const states = ranks.map((rank) => {
    const { text, pickedAt } = cache.sentTo(rank);
    return {
      ...heldAt(prompt, cache, rank),
      // Metrics lag behind a burst, and the picker does not see other senders' requests.
      requests: Math.max(text.inFlight, load?.requestsByRank?.[rank] ?? 0),
      sharers: text.sharers(keys, text.matched(keys)),
      pickedAt,
    };
  });
  return chooseRank(states);
}

/** The rank whose events named the most of the prompt, if any named a block of it. */
export function announcedRank({ blocksOf }: ComparedPrompt, cache: EndpointCache | undefined): Rank {
  const keys = cache && blocksOf(cache.blockSize)?.keys;
  return keys && cache.mostAnnounced(keys) > 0 ? cache.bestRank(keys) : undefined;
}

function heldAt(prompt: ComparedPrompt, cache: EndpointCache, rank: Rank): Placement {
  if (prompt.skipsCache) return { ...NOWHERE, rank };
  const { blockSize } = cache;
  const blocks = prompt.blocksOf(blockSize);
  const matched = blocks && cache.matched(blocks.keys, prompt.at, rank);
  const byText = heldAsText(prompt, cache, rank, blocks !== undefined);
  return {
    rank,
    cachedTokens: Math.max(Math.round(blockSize * (matched?.worth ?? 0)), byText),
    heldTokens: Math.max(blockSize * (matched?.held ?? 0), byText),
  };
}

function heldAsText(
  { text, promptTokens }: ComparedPrompt,
  cache: EndpointCache,
  rank: Rank,
  hasTokens: boolean,
): number {
  const sent = cache.sentTo(rank).text;
  const matched = sent.matched(text.keys);
  // Token matches are more exact, so text counts only for prompts that were sent untokenized.
  if (matched === 0 || (hasTokens && sent.stampAt(text.keys, matched - 1) === 0)) return 0;
  return Math.round((promptTokens * (text.ends[matched - 1] as number)) / text.bytes);
}
