import type { PrefixLevel } from "../report/report.ts";
import {
  BYTES_PER_TOKEN,
  type CacheNamespace,
  HASHINGS,
  keysOf,
  type TextBlocks,
  textBlocks,
} from "./block-keys.ts";
import { type CacheSettings, EndpointCache } from "./endpoint-cache.ts";
import type { CacheEvent, DropReason } from "./events.ts";
import type { TokenBlocks } from "./pending-picks.ts";
import type { SentPrompt } from "./sent-blocks.ts";

export interface IndexSettings {
  /** The engine's block size, in tokens. */
  blockSize?: number;
  /** How finely a prompt with no tokens is matched. */
  textBlockTokens?: number;
  /** Blocks per prompt. The rest is neither matched nor remembered. */
  maxPrefixBlocks?: number;
  /** Whether an endpoint's metrics may replace `blocksPerEndpoint`. */
  autoTune?: boolean;
  /** How much of what it was sent an endpoint is taken to keep. */
  blocksPerEndpoint?: number;
  /** Blocks for the whole pool, shared equally between endpoints. */
  maxBlocks?: number;
  /** How long a prompt in flight counts before events announce it. */
  speculativeMs?: number;
  /** Must be `dynamo` for Dynamo's events to match. */
  hashing?: keyof typeof HASHINGS;
}

/** An endpoint in the index, compared by object identity. */
interface IndexedEndpoint {
  readonly load?: { cacheTokens?: number };
}

export interface PrefixQuery {
  /** Milliseconds, on the clock that `apply` is given. */
  at: number;
  model: string;
  /** Needed only for an adapter that no event has named yet. */
  lora?: string;
  cacheSalt: string;
  parts: readonly string[];
  tokens?: Uint32Array;
}

export interface PrefixMatch {
  level: PrefixLevel;
  /** An estimate, at the bytes level. */
  promptTokens: number;
  /** The prompt's tokens, up to `maxPrefixBlocks`. */
  comparedTokens: number;
  cachedTokens(endpoint: IndexedEndpoint): number;
  textKeys: Float64Array;
  textBlockTokens: number;
  /** The data-parallel rank that announced the most of the prompt, if any did. */
  rankAt(endpoint: IndexedEndpoint): number | undefined;
  sentTo(endpoint: IndexedEndpoint): SentPrompt;
}

/** An engine's blocks run from one token to thousands. Finer text costs memory, and coarser misses matches. */
const TEXT_BLOCK_TOKENS = { min: 16, max: 64 };
const MAX_ADAPTERS = 4096;
const MAX_ADAPTER_NAME = 512;

/** Says how much of a prompt each endpoint holds. It does no I/O and reads no clock. */
export class PrefixIndex {
  readonly settings: Readonly<Required<IndexSettings>>;
  readonly #cacheSettings: CacheSettings;
  #caches = new Map<IndexedEndpoint, EndpointCache>();
  readonly #adapters = new Set<string>();
  /** Each endpoint's last reported cache size, kept in case its metrics lapse. */
  readonly #cacheTokens = new WeakMap<IndexedEndpoint, number>();

  constructor({
    blockSize = 16,
    textBlockTokens = 32,
    maxPrefixBlocks = Number.POSITIVE_INFINITY,
    autoTune = true,
    blocksPerEndpoint = 31_250,
    maxBlocks = 8_000_000,
    speculativeMs = Number.POSITIVE_INFINITY,
    hashing = "own",
  }: IndexSettings = {}) {
    this.settings = {
      blockSize,
      textBlockTokens: Math.min(Math.max(textBlockTokens, TEXT_BLOCK_TOKENS.min), TEXT_BLOCK_TOKENS.max),
      maxPrefixBlocks,
      autoTune,
      blocksPerEndpoint,
      maxBlocks,
      speculativeMs,
      hashing,
    };
    this.#cacheSettings = { blockSize, speculativeMs, maxBlocks, hashing: HASHINGS[hashing] };
  }

  /** Replaces the pool. Any other endpoint holds nothing. */
  setEndpoints(endpoints: readonly IndexedEndpoint[]): void {
    this.#cacheSettings.maxBlocks = Math.ceil(this.settings.maxBlocks / Math.max(1, endpoints.length));
    this.#caches = new Map(
      endpoints.map((endpoint) => [
        endpoint,
        this.#caches.get(endpoint) ?? new EndpointCache(this.#cacheSettings),
      ]),
    );
    for (const cache of this.#caches.values()) cache.fit();
  }

  /** Takes in one rank's events, in order. Returns the reason for each that it dropped. */
  apply(endpoint: IndexedEndpoint, events: readonly CacheEvent[], at: number, rank = 0): DropReason[] {
    for (const event of events) {
      const lora = event.type === "stored" && event.lora;
      if (lora && lora.length <= MAX_ADAPTER_NAME && this.#adapters.size < MAX_ADAPTERS)
        this.#adapters.add(lora);
    }
    return this.#caches.get(endpoint)?.apply(events, at, rank) ?? [];
  }

  blocksAt(endpoint: IndexedEndpoint): number {
    return this.#caches.get(endpoint)?.blocks ?? 0;
  }

  /** How the endpoint's events fail to follow the prompts sent there, if they do. */
  doubtOf(endpoint: IndexedEndpoint, at: number): "silent" | "unconfirmed" | undefined {
    const cache = this.#caches.get(endpoint);
    if (cache?.isSilent(at)) return "silent";
    return cache?.isUnconfirmed ? "unconfirmed" : undefined;
  }

  /** The share of the endpoint's recent new prompts that its events did not name. */
  missRateOf(endpoint: IndexedEndpoint): number {
    return this.#caches.get(endpoint)?.missRate ?? 0;
  }

  /** Whether any endpoint's events are of use. */
  followsEvents(at: number): boolean {
    return this.#caches.values().some((cache) => cache.followed && !cache.isSilent(at));
  }

  /** Forgets the prompts sent to an engine that lost its cache. Its events report that loss separately. */
  forgetSent(endpoint: IndexedEndpoint): void {
    this.#caches.get(endpoint)?.forgetSent();
  }

  /** Forgets the announced blocks of an engine that holds less than its events say. */
  forgetAnnounced(endpoint: IndexedEndpoint): void {
    this.#caches.get(endpoint)?.forgetAnnounced();
  }

  /** Call until it returns undefined, and then call `lookup` at once. */
  prepare(query: Pick<PrefixQuery, "model" | "lora" | "cacheSalt">): Promise<void> | undefined {
    return this.#cacheSettings.hashing.prepare?.(this.#namespaceOf(query));
  }

  /** Undefined if there is no prompt. */
  lookup(query: PrefixQuery): PrefixMatch | undefined {
    const { blockSize, textBlockTokens, maxPrefixBlocks } = this.settings;
    const { at, tokens } = query;
    const text = this.#textBlocks(query);
    const blocks = tokens?.length ? this.#tokenBlocks(query, tokens) : undefined;
    if (!blocks && text.keys.length === 0) return undefined;

    const promptTokens = tokens?.length || Math.ceil(text.bytes / BYTES_PER_TOKEN);

    const byText = ({ sentText }: EndpointCache): number => {
      const matched = sentText.matched(text.keys);
      // Token matches are more exact, so text counts only for prompts that were sent untokenized.
      if (matched === 0 || (blocks && sentText.stampAt(text.keys, matched - 1) === 0)) return 0;
      return Math.round((promptTokens * (text.ends[matched - 1] as number)) / text.bytes);
    };

    const cachedTokens = (endpoint: IndexedEndpoint): number => {
      const cache = this.#caches.get(endpoint);
      return cache ? Math.max(blocks ? blockSize * cache.matched(blocks.keys, at) : 0, byText(cache)) : 0;
    };
    // Memoized, because several scorers ask about each endpoint.
    const answers = new Map<IndexedEndpoint, number>();

    return {
      level: blocks ? (this.followsEvents(at) ? "events" : "tokens") : "bytes",
      promptTokens,
      comparedTokens: Math.min(promptTokens, maxPrefixBlocks * blockSize),
      cachedTokens: (endpoint) => answers.getOrInsertComputed(endpoint, cachedTokens),
      textKeys: text.keys,
      textBlockTokens,
      rankAt: (endpoint) => blocks && this.#caches.get(endpoint)?.bestRank(blocks.keys),
      sentTo: (endpoint) => {
        const cache = this.#caches.get(endpoint);
        const asTokens = blocks && cache?.sent(blocks, at, this.#capacity(endpoint, blockSize));
        const asText =
          text.keys.length > 0
            ? cache?.sentText.add(text.keys, at, this.#capacity(endpoint, textBlockTokens), blocks ? 0 : 1)
            : undefined;
        return combine(asTokens, asText);
      },
    };
  }

  /** Aliases of the base model share its cache, so only an adapter's name counts. */
  #namespaceOf({
    model,
    lora,
    cacheSalt,
  }: Pick<PrefixQuery, "model" | "lora" | "cacheSalt">): CacheNamespace {
    return { lora: lora ?? (this.#adapters.has(model) ? model : undefined), cacheSalt };
  }

  #tokenBlocks(query: PrefixQuery, tokens: Uint32Array): TokenBlocks {
    const { blockSize, maxPrefixBlocks } = this.settings;
    const { hashing } = this.#cacheSettings;
    const namespace = this.#namespaceOf(query);
    const contents = hashing.contents(tokens.subarray(0, maxPrefixBlocks * blockSize), blockSize, namespace);
    return { contents, keys: keysOf(hashing.root(namespace), contents) };
  }

  #textBlocks({ model, cacheSalt, parts }: PrefixQuery): TextBlocks {
    const { blockSize, textBlockTokens, maxPrefixBlocks } = this.settings;
    const limit = Math.ceil((maxPrefixBlocks * blockSize) / textBlockTokens);
    return textBlocks(HASHINGS.own.root({ lora: model, cacheSalt }), parts, textBlockTokens, limit);
  }

  #capacity(endpoint: IndexedEndpoint, tokensPerBlock: number): number {
    const { autoTune, blocksPerEndpoint, blockSize } = this.settings;
    if (autoTune && endpoint.load?.cacheTokens) this.#cacheTokens.set(endpoint, endpoint.load.cacheTokens);
    const tokens = this.#cacheTokens.get(endpoint) ?? blocksPerEndpoint * blockSize;
    return Math.ceil(Math.min(tokens, this.#cacheSettings.maxBlocks * blockSize) / tokensPerBlock);
  }
}

/** Outside `lookup`, so that a long response does not keep the prompt's text and tokens in memory. */
function combine(first: SentPrompt | undefined, second: SentPrompt | undefined): SentPrompt {
  return {
    keep(at) {
      first?.keep(at);
      second?.keep(at);
    },
    withdraw() {
      first?.withdraw();
      second?.withdraw();
    },
  };
}
