import type { PrefixLevel } from "../report/report.ts";
import {
  BYTES_PER_TOKEN,
  type CacheNamespace,
  HASHINGS,
  keysOf,
  type PromptPart,
  type TextBlocks,
  textBlocks,
} from "./block-keys.ts";
import { type CacheSettings, EndpointCache, type Rank } from "./endpoint-cache.ts";
import type { CacheEvent, DropReason } from "./events.ts";
import type { TokenBlocks } from "./pending-picks.ts";
import {
  announcedRank,
  type ComparedPrompt,
  type IndexedEndpoint,
  type Placement,
  placementOf,
} from "./placement.ts";
import type { SentPrompt } from "./sent-blocks.ts";

export interface IndexSettings {
  /** The engine's block size, in tokens. An endpoint whose events carry another is matched in that. */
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

export interface PrefixQuery {
  /** Milliseconds, on the clock that `apply` is given. */
  at: number;
  model: string;
  /** Needed only for an adapter that no event has named yet. Empty for the base model, whatever `model` is. */
  lora?: string;
  cacheSalt: string;
  parts: readonly PromptPart[];
  tokens?: Uint32Array;
  /** The engine will compute all of the prompt, whatever it holds. */
  skipsCache?: boolean;
}

export interface PrefixMatch {
  level: PrefixLevel;
  /** An estimate, at the bytes level. */
  promptTokens: number;
  /** The prompt's tokens, up to `maxPrefixBlocks`. */
  comparedTokens: number;
  /** The prefill that the endpoint's cache saves. Blocks in host memory or on disk count in part. */
  cachedTokens(endpoint: IndexedEndpoint): number;
  /** The same with every tier in full, as the engine will count its hits. */
  heldTokens(endpoint: IndexedEndpoint): number;
  textKeys: Float64Array;
  textBlockTokens: number;
  /** The one of the endpoint's `ranks` that is to take the prompt. Without those, the rank that announced the most of it. */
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
    return this.#caches.get(endpoint)?.apply(events, at, rank, endpoint.load?.blockSize) ?? [];
  }

  blocksAt(endpoint: IndexedEndpoint): number {
    return this.#caches.get(endpoint)?.blocks ?? 0;
  }

  /** The size of the blocks in the endpoint's events, if they say it, or else one that was adopted from its metrics. */
  blockSizeAt(endpoint: IndexedEndpoint): number | undefined {
    const { eventBlockSize, blockSize } = this.#caches.get(endpoint) ?? {};
    return eventBlockSize ?? (blockSize === this.settings.blockSize ? undefined : blockSize);
  }

  /** How the endpoint's events fail to follow the prompts sent there, if they do. */
  doubtOf(endpoint: IndexedEndpoint, at: number): "silent" | "unconfirmed" | "rank-ignored" | undefined {
    const cache = this.#caches.get(endpoint);
    if (cache?.isSilent(at)) return "silent";
    if (cache?.isUnconfirmed) return "unconfirmed";
    return cache?.strayRate ? "rank-ignored" : undefined;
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
    const { at, skipsCache = false } = query;
    const tokens = query.tokens?.length ? query.tokens : undefined;
    const text = this.#textBlocks(query);
    if (!tokens && text.keys.length === 0) return undefined;

    // The pods of one pool may differ in their block size, as during a rollout.
    const bySize = new Map<number, TokenBlocks>();
    const cut = (size: number): TokenBlocks => this.#tokenBlocks(query, tokens as Uint32Array, size);
    const prompt: ComparedPrompt = {
      at,
      text,
      skipsCache,
      promptTokens: tokens?.length || Math.ceil(text.bytes / BYTES_PER_TOKEN),
      blocksOf: (size) => tokens && bySize.getOrInsertComputed(size, cut),
    };
    // Memoized, because several scorers ask about each endpoint.
    const placements = new Map<IndexedEndpoint, Placement>();
    const place = (endpoint: IndexedEndpoint): Placement =>
      placementOf(prompt, endpoint, this.#caches.get(endpoint));
    const placeAt = (endpoint: IndexedEndpoint): Placement => placements.getOrInsertComputed(endpoint, place);

    return {
      level: tokens ? (this.followsEvents(at) ? "events" : "tokens") : "bytes",
      promptTokens: prompt.promptTokens,
      comparedTokens: Math.min(prompt.promptTokens, maxPrefixBlocks * blockSize),
      cachedTokens: (endpoint) => placeAt(endpoint).cachedTokens,
      heldTokens: (endpoint) => placeAt(endpoint).heldTokens,
      textKeys: text.keys,
      textBlockTokens,
      rankAt: (endpoint) => placeAt(endpoint).rank ?? announcedRank(prompt, this.#caches.get(endpoint)),
      sentTo: (endpoint) => this.#send(prompt, endpoint, placeAt(endpoint).rank),
    };
  }

  #send({ at, text, blocksOf }: ComparedPrompt, endpoint: IndexedEndpoint, rank: Rank): SentPrompt {
    const cache = this.#caches.get(endpoint);
    if (!cache) return combine(undefined, undefined);
    const blocks = blocksOf(cache.blockSize);
    const sent = cache.sentTo(rank);
    const textCapacity = this.#capacity(endpoint, this.settings.textBlockTokens);
    sent.pickedAt = at;
    return combine(
      blocks && cache.sent(blocks, at, this.#capacity(endpoint, cache.blockSize), rank),
      text.keys.length > 0 ? sent.text.add(text.keys, at, textCapacity, blocks ? 0 : 1) : undefined,
    );
  }

  /** Aliases of the base model share its cache, so only an adapter's name counts. */
  #namespaceOf({
    model,
    lora,
    cacheSalt,
  }: Pick<PrefixQuery, "model" | "lora" | "cacheSalt">): CacheNamespace {
    return { lora: lora ?? (this.#adapters.has(model) ? model : undefined), cacheSalt };
  }

  #tokenBlocks(query: PrefixQuery, tokens: Uint32Array, blockSize: number): TokenBlocks {
    const maxTokens = this.settings.maxPrefixBlocks * this.settings.blockSize;
    const { hashing } = this.#cacheSettings;
    const namespace = this.#namespaceOf(query);
    const contents = hashing.contents(tokens.subarray(0, maxTokens), blockSize, namespace);
    return { contents, keys: keysOf(hashing.root(namespace), contents) };
  }

  #textBlocks({ model, lora, cacheSalt, parts }: PrefixQuery): TextBlocks {
    const { blockSize, textBlockTokens, maxPrefixBlocks } = this.settings;
    const limit = Math.ceil((maxPrefixBlocks * blockSize) / textBlockTokens);
    return textBlocks(HASHINGS.own.root({ lora: lora || model, cacheSalt }), parts, textBlockTokens, limit);
  }

  /** Of one rank, where the picker chooses among them. */
  #capacity(endpoint: IndexedEndpoint, tokensPerBlock: number): number {
    const { autoTune, blocksPerEndpoint, blockSize } = this.settings;
    const { load, ranks } = endpoint;
    if (autoTune && load?.cacheTokens)
      this.#cacheTokens.set(endpoint, load.cacheTokens / ((ranks && load.ranks?.length) ?? 1));
    const tokens = this.#cacheTokens.get(endpoint) ?? blocksPerEndpoint * blockSize;
    const maxBlocks = this.#cacheSettings.maxBlocks / (ranks?.length ?? 1);
    const maxTokens = maxBlocks * (this.#caches.get(endpoint)?.blockSize ?? blockSize);
    return Math.ceil(Math.min(tokens, maxTokens) / tokensPerBlock);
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
