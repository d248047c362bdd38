import { chain, type Hashing } from "./block-keys.ts";
import { BlockTree } from "./block-tree.ts";
import type { CacheEvent, DropReason, Removed, Stored } from "./events.ts";
import { PendingPicks, type TokenBlocks } from "./pending-picks.ts";
import { SentBlocks, type SentPrompt } from "./sent-blocks.ts";

/** Shared by all endpoints. The index changes `maxBlocks` as the pool grows and shrinks. */
export interface CacheSettings {
  blockSize: number;
  hashing: Hashing;
  speculativeMs: number;
  maxBlocks: number;
}

/** One data-parallel rank's events. */
interface Stream {
  tree: BlockTree;
  /** Every event since the cache was last empty is in the tree, so every new prompt must cause one. */
  whole: boolean;
  /** The last block that could not be placed. Its children cannot be either. */
  orphan?: number;
}

/** How often pending picks are checked against events. More often costs CPU on every batch. */
const REVIEW_EVERY_MS = 100;
/** Unannounced prompts, and the wait, before an endpoint is silent. Lower warns sooner, and more often wrongly. */
const SILENT_PICKS = 5;
const SILENT_MS = 5000;

/** A picker that joined late also sends prompts that the pod held already, and those cause no event. */
const MAX_MISS_RATE = { whole: 0.25, joinedLate: 0.5 };

/**
 * What one endpoint is believed to hold: what its events announced, and beyond that what it has computed.
 * A computed prompt is forgotten when an event removes it, and never because no event named it. A prompt
 * that the engine renders differently is therefore followed as well as it would be without events.
 */
export class EndpointCache {
  /** Prompts as text blocks. The stamp is 1 if the request was not tokenized. */
  readonly sentText: SentBlocks = new SentBlocks();
  readonly #sentTokens = new SentBlocks();
  readonly #cacheSettings: CacheSettings;
  readonly #streams = new Map<number, Stream>();
  readonly #pending = new PendingPicks();
  #lastEventAt = Number.NEGATIVE_INFINITY;
  #reviewedAt = Number.NEGATIVE_INFINITY;
  #placedAny = false;
  #isUnconfirmed = false;
  /** When the first few picks with new blocks were answered, since the latest event. */
  readonly #unanswered: number[] = [];

  constructor(rules: CacheSettings) {
    this.#cacheSettings = rules;
  }

  /** Events flow, but often do not name what was sent: the engine's tokens are not ours. */
  get isUnconfirmed(): boolean {
    return this.#isUnconfirmed;
  }

  get missRate(): number {
    return this.#pending.missRate;
  }

  /** Whether the endpoint has published no event despite several new prompts. */
  isSilent(at: number): boolean {
    return this.#unanswered.length === SILENT_PICKS && at - (this.#unanswered.at(-1) as number) > SILENT_MS;
  }

  /** Whether the endpoint's events can be relied on. */
  get followed(): boolean {
    return this.#placedAny && !this.#isUnconfirmed;
  }

  get blocks(): number {
    if (!this.followed) return this.#sentTokens.size || this.sentText.size;
    return this.#streams.values().reduce((sum, { tree }) => sum + tree.held, 0);
  }

  /** How many leading blocks are held. */
  matched(keys: Float64Array, at: number): number {
    const since = this.followed ? at - this.#cacheSettings.speculativeMs : Number.NEGATIVE_INFINITY;
    return this.#sentTokens.matched(keys, this.#announced(keys), since);
  }

  /** The rank that announced the most of these blocks, if any announced one. */
  bestRank(keys: Float64Array): number | undefined {
    const most = this.#announced(keys);
    return most > 0
      ? this.#streams.entries().find(([, { tree }]) => tree.matched(keys) === most)?.[0]
      : undefined;
  }

  sent(blocks: TokenBlocks, sentAt: number, capacity: number): SentPrompt {
    const known = this.#announced(blocks.keys);
    const isNew = this.#sentTokens.matched(blocks.keys, known) < blocks.keys.length;
    const pick = { ...blocks, known, excused: !isNew };
    const prompt = this.#sentTokens.add(blocks.keys, sentAt, capacity);
    this.#pending.add(pick);
    return {
      keep: (at) => {
        prompt.keep(at);
        this.#pending.answered(pick, at);
        if (isNew && this.#lastEventAt < sentAt && this.#unanswered.length < SILENT_PICKS)
          this.#unanswered.push(at);
      },
      withdraw: () => {
        prompt.withdraw();
        this.#pending.remove(pick);
      },
    };
  }

  forgetSent(): void {
    this.#sentTokens.clear();
    this.sentText.clear();
  }

  /** Discards the announced blocks, as if the picker had only just subscribed. */
  forgetAnnounced(): void {
    for (const stream of this.#streams.values())
      Object.assign(stream, { tree: new BlockTree(), whole: false });
    this.#pending.excuse();
  }

  /** Returns the reason for each event that it dropped. */
  apply(events: readonly CacheEvent[], at: number, rank: number): DropReason[] {
    const dropped: DropReason[] = [];
    const isNew = !this.#streams.has(rank);
    const stream = this.#streams.getOrInsertComputed(rank, () => ({ tree: new BlockTree(), whole: false }));
    if (isNew) this.fit();
    for (const event of events) {
      if (event.type === "stored") {
        const reason = this.#store(stream, event);
        if (reason) dropped.push(reason);
        if (reason && !event.offloaded) stream.whole = false;
      } else if (event.type === "removed") {
        this.#remove(stream.tree, event);
      } else {
        stream.tree = new BlockTree();
        stream.whole = event.type !== "gap";
        this.#pending.excuse();
        if (event.type === "cleared" && this.#streams.size === 1) this.forgetSent();
      }
    }
    this.#lastEventAt = at;
    this.#unanswered.length = 0;
    if (at - this.#reviewedAt >= REVIEW_EVERY_MS) {
      this.#reviewedAt = at;
      this.#pending.review((keys) => this.#announced(keys), at);
      const limit = MAX_MISS_RATE[stream.whole ? "whole" : "joinedLate"];
      // Hysteresis: the flag clears at half the rate that sets it, so that it does not flap.
      this.#isUnconfirmed = this.missRate >= (this.#isUnconfirmed ? limit / 2 : limit);
    }
    return dropped;
  }

  /** Frees structures over twice the limit. The slack keeps one added pod from clearing every cache. */
  fit(): void {
    const { maxBlocks } = this.#cacheSettings;
    for (const stream of this.#streams.values()) {
      if (stream.tree.capacity <= 2 * this.#rankLimit) continue;
      stream.tree = new BlockTree();
      stream.whole = false;
    }
    this.#sentTokens.fit(maxBlocks);
    this.sentText.fit(maxBlocks);
  }

  get #rankLimit(): number {
    return Math.floor(this.#cacheSettings.maxBlocks / this.#streams.size);
  }

  #announced(keys: Float64Array): number {
    let most = 0;
    for (const { tree } of this.#streams.values()) most = Math.max(most, tree.matched(keys));
    return most;
  }

  #store(stream: Stream, event: Stored): DropReason | undefined {
    const { blockSize, hashing } = this.#cacheSettings;
    const { tree } = stream;
    const { handles, tokens, offloaded, opaqueFrom = handles.length } = event;
    if (handles.length === 0) return undefined;
    if (!event.contents && !tokens?.length) {
      const slots = handles.map((handle) => tree.slotOf(handle)).filter(Boolean);
      for (const slot of slots) tree.copy(slot, offloaded);
      return slots.length > 0 ? undefined : "unknown-parent";
    }
    if (tokens && event.blockSize !== blockSize) return "block-size";
    const contents = event.contents ?? hashing.contents(tokens as Uint32Array, blockSize, event);
    if (contents.length !== handles.length) return "malformed";

    let slot = event.parent === undefined ? 0 : tree.slotOf(event.parent);
    const isOrphan = event.parent !== undefined && slot === 0;
    // The parent was stored before we listened. A prompt that we have just sent may show what it is.
    const ancestors = isOrphan && event.parent !== stream.orphan ? this.#pending.locate(contents) : undefined;
    if (isOrphan && !ancestors) {
      stream.orphan = handles.at(-1);
      return "unknown-parent";
    }
    if (!tree.reserve(handles.length + (ancestors?.length ?? 0), this.#rankLimit)) return "index-full";
    if (ancestors) slot = tree.imply(ancestors, ancestors.length, event.parent as number);

    let key = slot === 0 ? hashing.root(event) : tree.keyAt(slot);
    for (const [i, handle] of handles.entries()) {
      slot = tree.store(
        slot,
        chain(key, i < opaqueFrom ? (contents[i] as number) : handle),
        handle,
        offloaded,
      );
      key = tree.keyAt(slot);
    }
    this.#placedAny = true;
    return undefined;
  }

  #remove(tree: BlockTree, { handles, offloaded, everyCopy }: Removed): void {
    for (const handle of handles) {
      const slot = tree.slotOf(handle);
      const key = tree.keyAt(slot);
      if (slot !== 0 && tree.remove(slot, offloaded, everyCopy)) this.#sentTokens.delete(key);
    }
  }
}
