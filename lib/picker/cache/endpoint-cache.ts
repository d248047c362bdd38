import { AnnouncedBlocks } from "./announced-blocks.ts";
import type { Hashing } from "./block-keys.ts";
import type { CacheEvent, DropReason, Stored, StreamMark } from "./events.ts";
import { PendingPicks, type TokenBlocks } from "./pending-picks.ts";
import { SentBlocks, type SentPrompt } from "./sent-blocks.ts";

/** Shared by all endpoints. The index changes `maxBlocks` as the pool grows and shrinks. */
export interface CacheSettings {
  /** As configured. */
  blockSize: number;
  hashing: Hashing;
  speculativeMs: number;
  maxBlocks: number;
}

/** A data-parallel rank, or undefined where the picker does not choose one. */
export type Rank = number | undefined;

/** The prompts that were sent to one rank. */
interface SentToRank {
  tokens: SentBlocks;
  /** The stamp is 1 if the request was not tokenized. */
  text: SentBlocks;
  pickedAt: number;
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
  readonly #cacheSettings: CacheSettings;
  readonly #announced = new Map<number, AnnouncedBlocks>();
  readonly #sent = new Map<Rank, SentToRank>();
  #pending = new PendingPicks();
  #blockSize: number;
  /** Events have carried `#blockSize` since the engine last started. */
  #isSizeSeen = false;
  #lastEventAt = Number.NEGATIVE_INFINITY;
  #reviewedAt = Number.NEGATIVE_INFINITY;
  #placedAny = false;
  #isUnconfirmed = false;
  /** When the first few picks with new blocks were answered, since the latest event. */
  readonly #unanswered: number[] = [];

  constructor(settings: CacheSettings) {
    this.#cacheSettings = settings;
    this.#blockSize = settings.blockSize;
  }

  /** The engine's, once that is known, and until then the configured one. */
  get blockSize(): number {
    return this.#blockSize;
  }

  /** Undefined until events have shown what it is. */
  get eventBlockSize(): number | undefined {
    return this.#isSizeSeen ? this.#blockSize : undefined;
  }

  /** Events flow, but often do not name what was sent: the engine's tokens are not ours. */
  get isUnconfirmed(): boolean {
    return this.#isUnconfirmed;
  }

  get missRate(): number {
    return this.#pending.missRate;
  }

  get strayRate(): number {
    return this.#pending.strayRate;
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
    if (this.followed) return this.#announced.values().reduce((sum, { tree }) => sum + tree.held, 0);
    return this.#sent.values().reduce((sum, { tokens, text }) => sum + (tokens.size || text.size), 0);
  }

  sentTo(rank: Rank): SentToRank {
    return this.#sent.getOrInsertComputed(rank, nothingSent);
  }

  /** How many leading blocks are held, and how many blocks on the GPU they are worth. */
  matched(keys: Float64Array, at: number, rank: Rank): { held: number; worth: number } {
    const tree = this.#announced.get(rank ?? this.bestRank(keys) ?? -1)?.tree;
    const announced = tree?.matched(keys) ?? 0;
    const since = this.followed ? at - this.#cacheSettings.speculativeMs : Number.NEGATIVE_INFINITY;
    const held = this.sentTo(rank).tokens.matched(keys, announced, since);
    return { held, worth: held - (tree?.discount(keys, announced) ?? 0) };
  }

  /** The rank that announced the most of these blocks. Undefined if none has had an event. */
  bestRank(keys: Float64Array): Rank {
    if (this.#announced.size <= 1) return this.#announced.keys().next().value;
    const most = this.mostAnnounced(keys);
    return this.#announced.entries().find(([, { tree }]) => tree.matched(keys) === most)?.[0];
  }

  /** By this rank, or without one by any. */
  mostAnnounced(keys: Float64Array, rank?: number): number {
    if (rank !== undefined) return this.#announced.get(rank)?.tree.matched(keys) ?? 0;
    let most = 0;
    for (const { tree } of this.#announced.values()) most = Math.max(most, tree.matched(keys));
    return most;
  }

  sent(blocks: TokenBlocks, sentAt: number, capacity: number, rank: Rank): SentPrompt {
    const { tokens } = this.sentTo(rank);
    const pending = this.#pending;
    const known = this.mostAnnounced(blocks.keys);
    const isNew = tokens.matched(blocks.keys, known) < blocks.keys.length;
    const pick = { ...blocks, known, rank, excused: !isNew };
    const prompt = tokens.add(blocks.keys, sentAt, capacity);
    pending.add(pick);
    return {
      keep: (at) => {
        prompt.keep(at);
        pending.answered(pick, at);
        if (isNew && this.#lastEventAt < sentAt && this.#unanswered.length < SILENT_PICKS)
          this.#unanswered.push(at);
      },
      withdraw: () => {
        prompt.withdraw();
        pending.remove(pick);
      },
    };
  }

  forgetSent(ranks: Iterable<Rank> = this.#sent.keys()): void {
    for (const rank of ranks) {
      this.#sent.get(rank)?.tokens.clear();
      this.#sent.get(rank)?.text.clear();
    }
  }

  /** Discards the announced blocks, as if the picker had only just subscribed. */
  forgetAnnounced(): void {
    for (const announced of this.#announced.values()) announced.reset(false);
    this.#pending.excuse();
  }

  /** Returns the reason for each event that it dropped. `reportedSize` is the block size in the engine's metrics. */
  apply(events: readonly CacheEvent[], at: number, rank: number, reportedSize?: number): DropReason[] {
    const dropped: DropReason[] = [];
    const isNew = !this.#announced.has(rank);
    const announced = this.#announced.getOrInsertComputed(rank, () => new AnnouncedBlocks());
    if (isNew) this.fit();
    for (const event of events) {
      if (event.type === "stored") {
        const reason = this.#store(announced, event, reportedSize);
        if (reason) dropped.push(reason);
        if (reason && !event.tier) announced.isWhole = false;
      } else if (event.type === "removed") {
        announced.remove(event, (key) => {
          this.#sent.get(rank)?.tokens.delete(key);
          this.#sent.get(undefined)?.tokens.delete(key);
        });
      } else this.#mark(announced, event.type, rank);
    }
    this.#lastEventAt = at;
    this.#unanswered.length = 0;
    if (at - this.#reviewedAt >= REVIEW_EVERY_MS) this.#review(announced, at, reportedSize);
    return dropped;
  }

  /** Frees structures over twice the limit. The slack keeps one added pod from clearing every cache. */
  fit(): void {
    for (const announced of this.#announced.values())
      if (announced.tree.capacity > 2 * this.#rankLimit) announced.reset(false);
    const limit = Math.ceil(this.#cacheSettings.maxBlocks / this.#sent.size);
    for (const { tokens, text } of this.#sent.values()) {
      tokens.fit(limit);
      text.fit(limit);
    }
  }

  get #rankLimit(): number {
    return Math.floor(this.#cacheSettings.maxBlocks / this.#announced.size);
  }

  #mark(announced: AnnouncedBlocks, mark: StreamMark, rank: number): void {
    announced.reset(mark !== "gap");
    this.#pending.excuse();
    if (mark !== "gap") this.#isSizeSeen = false;
    if (mark === "cleared") this.forgetSent(this.#announced.size === 1 ? [rank, undefined] : [rank]);
  }

  #review(announced: AnnouncedBlocks, at: number, reportedSize: number | undefined): void {
    this.#reviewedAt = at;
    this.#pending.review((keys, rank) => this.mostAnnounced(keys, rank), at);
    const limit = MAX_MISS_RATE[announced.isWhole ? "whole" : "joinedLate"];
    // Hysteresis: the flag clears at half the rate that sets it, so that it does not flap.
    this.#isUnconfirmed = this.missRate >= (this.#isUnconfirmed ? limit / 2 : limit);
    // Dynamo's events do not say their size. Metrics may name another group's, so theirs is tried only if ours fails.
    if (this.#isUnconfirmed && !this.#isSizeSeen && reportedSize && reportedSize !== this.#blockSize)
      this.#adopt(reportedSize);
  }

  #store(announced: AnnouncedBlocks, event: Stored, reportedSize = 0): DropReason | undefined {
    const { handles, tokens, tier, blockSize = 0 } = event;
    if (handles.length === 0) return undefined;
    if (tokens?.length && !tier) {
      if (tokens.length !== blockSize * handles.length || !Number.isInteger(blockSize)) return "malformed";
      const isShort = blockSize < this.#blockSize && (this.#isSizeSeen || blockSize < reportedSize);
      // Hybrid models announce a prompt's tail as one short block. Only whole blocks are matched.
      if (isShort && handles.length === 1) return undefined;
      if (isShort && this.#isSizeSeen) return "block-size";
      if (blockSize !== this.#blockSize) {
        for (const each of this.#announced.values()) each.reset(each.isWhole && each.tree.size === 0);
        this.#adopt(blockSize);
      }
      this.#isSizeSeen = true;
    }
    const { hashing } = this.#cacheSettings;
    const placing = {
      blockSize: this.#blockSize,
      hashing,
      maxBlocks: this.#rankLimit,
      pending: this.#pending,
    };
    const reason = announced.store(event, placing);
    this.#placedAny ||= !reason;
    return reason;
  }

  /** The prompts that were sent were cut into other blocks, so they can be neither matched nor confirmed. */
  #adopt(blockSize: number): void {
    this.#blockSize = blockSize;
    this.#pending = new PendingPicks();
    this.#isUnconfirmed = false;
    for (const { tokens } of this.#sent.values()) tokens.clear();
  }
}

function nothingSent(): SentToRank {
  return { tokens: new SentBlocks(), text: new SentBlocks(), pickedAt: Number.NEGATIVE_INFINITY };
}
