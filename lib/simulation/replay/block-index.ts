import type { CacheEvent } from "../../picker/cache/events.ts";
import { type IndexSettings, PrefixIndex, type PrefixMatch } from "../../picker/cache/prefix-index.ts";
import type { Endpoint } from "../../picker/scheduler/plugin.ts";

/**
 * The picker's prefix index, given one id for each block where it expects that block's tokens. A trace has no
 * tokens, and hashing made-up ones would take most of a replay's time.
 */
export class BlockIndex {
  readonly index: PrefixIndex;
  readonly #blockSize: number;
  /** Each endpoint as the index knows it, with its cache counted in blocks. */
  readonly #entries: Map<unknown, { load: { cacheTokens: number } }>;

  constructor(settings: IndexSettings, blockSize: number, cacheTokens: ReadonlyMap<Endpoint, number>) {
    // A configuration may count in smaller blocks than the trace's.
    const rescaled = (blocks: number | undefined): number | undefined =>
      blocks && Math.ceil((blocks * (settings.blockSize ?? blockSize)) / blockSize);
    this.index = new PrefixIndex({
      ...settings,
      blockSize: 1,
      hashing: "own",
      maxPrefixBlocks: rescaled(settings.maxPrefixBlocks),
      blocksPerEndpoint: rescaled(settings.blocksPerEndpoint),
    });
    this.#blockSize = blockSize;
    this.#entries = new Map(
      cacheTokens
        .entries()
        .map(([endpoint, tokens]) => [endpoint, { load: { cacheTokens: Math.floor(tokens / blockSize) } }]),
    );
    this.index.setEndpoints([...this.#entries.values()]);
  }

  apply(endpoint: Endpoint, events: readonly CacheEvent[], at: number): void {
    this.index.apply(this.#entry(endpoint), events, at);
  }

  /** `blocks` are the prompt's full blocks. */
  lookup(blocks: Uint32Array, promptTokens: number, at: number): PrefixMatch {
    // A prompt that is shorter than a block has a length all the same. No block has the id 0.
    const tokens = blocks.length > 0 ? blocks : Uint32Array.of(0);
    const match = this.index.lookup({ at, model: "", cacheSalt: "", parts: [], tokens }) as PrefixMatch;
    const scale = blocks.length > 0 ? this.#blockSize : 0;
    const sentTo: PrefixMatch["sentTo"] = (endpoint) => match.sentTo(this.#entry(endpoint));
    return {
      ...match,
      promptTokens,
      comparedTokens: Math.min(promptTokens, this.index.settings.maxPrefixBlocks * this.#blockSize),
      cachedTokens: (endpoint) => scale * match.cachedTokens(this.#entry(endpoint)),
      textKeys: Float64Array.from(blocks),
      textBlockTokens: this.#blockSize,
      sentTo: blocks.length > 0 ? sentTo : () => ({ keep() {}, withdraw() {} }),
    };
  }

  #entry(endpoint: unknown): { load?: { cacheTokens: number } } {
    return this.#entries.get(endpoint) ?? {};
  }
}
