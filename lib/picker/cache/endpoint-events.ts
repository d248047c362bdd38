import type { Logger } from "../../core/log.ts";
import type { Load } from "../engines/load.ts";
import type { EventsHealth } from "../report/report.ts";
import type { CacheEvent, DropReason, EventsError, StreamMark } from "./events.ts";
import type { Decoded } from "./fields.ts";
import type { PrefixIndex } from "./prefix-index.ts";

/** An endpoint whose events are followed. It is compared by object identity, as in the index. */
export interface FeedEndpoint {
  readonly name: string;
  readonly address: string;
  readonly ip: string;
  readonly load?: Pick<Load, "cacheTokens" | "blockSize" | "workerId" | "ranks">;
  /** Defaults to the name. Dynamo's worker id is a hash of it. */
  readonly podName?: string;
  /** Which of its pod's engines this is, where each has a port. */
  readonly rank?: number;
  /** Its cache events port, if that differs from the pool's. */
  readonly eventsPort?: number;
}

/** ZeroMQ or NATS. */
export interface EventTransport {
  /** Called when the pool changes, and now and then, since metrics can reveal ranks and worker ids. */
  follow(sources: readonly EndpointEvents[]): void;
  /** An error that affects all endpoints. */
  readonly trouble: EventsError | undefined;
  close(): void;
}

/** Received and dropped events, for one endpoint or the pool. */
export class EventCounts {
  received = 0;
  readonly dropped: Partial<Record<DropReason, number>> = {};
  lastEventAt: number | undefined;

  drop(reason: DropReason, count = 1): void {
    this.dropped[reason] = (this.dropped[reason] ?? 0) + count;
  }

  get figures(): Pick<EventsHealth, "ageMs" | "received" | "dropped"> {
    const ageMs = this.lastEventAt === undefined ? undefined : performance.now() - this.lastEventAt;
    return { ageMs, received: this.received, dropped: { ...this.dropped } };
  }
}

/** Announced blocks outlive a lost connection by this long. Longer survives more outages, but goes stale. */
const MAX_OUTAGE_MS = 30_000;

const DROP_ADVICE: Partial<Record<DropReason, string>> = {
  "block-size": "its events have blocks of several sizes, and only the largest are followed",
  "index-full": "the index is full, so new blocks are not tracked; raise maxBlocks, or split the pool",
  malformed: "its events cannot be read; check that the publisher is the engine that the picker expects",
};

const DOUBT_ADVICE = {
  silent:
    "it is sent new prompts and announces no blocks; check that its prefix caching and cache events are on, and the topic",
  "rank-ignored":
    "other ranks than the chosen ones compute its prompts; check that the gateway passes X-data-parallel-rank on, and for the Responses API use vLLM 0.33 or later",
};

/** One endpoint's events: passes them to the index, counts them, and says what is wrong. */
export class EndpointEvents {
  readonly endpoint: FeedEndpoint;
  /** The id under which Dynamo published for this pod. */
  workerId: string | undefined;
  readonly #index: PrefixIndex;
  readonly #counts = new EventCounts();
  readonly #total: EventCounts;
  readonly #logger: Logger;
  /** By rank. */
  readonly #links = new Map<number, { up: boolean; trouble?: EventsError; downAt?: number }>();
  readonly #ranksSeen = new Set<number>();
  #dropError: EventsError | undefined;
  #logged: string | undefined;
  #loggedSize: number | undefined;

  constructor(endpoint: FeedEndpoint, index: PrefixIndex, total: EventCounts, logger: Logger) {
    this.endpoint = endpoint;
    this.#index = index;
    this.#total = total;
    this.#logger = logger;
  }

  linkUp(rank = 0): void {
    this.#links.set(rank, { up: true });
  }

  linkDown(trouble: EventsError | undefined, rank = 0): void {
    const link = this.#links.get(rank);
    this.#links.set(rank, { up: false, trouble, downAt: link?.up ? performance.now() : link?.downAt });
  }

  /** Forgets the connection of a rank that turned out not to exist. */
  unlink(rank: number): void {
    this.#links.delete(rank);
  }

  mark(type: StreamMark, rank: number, lost = 0): void {
    if (lost > 0) this.drop("lost", lost);
    this.#apply([{ type }], rank);
  }

  take(decoded: readonly Decoded[], rank: number): void {
    for (const counts of [this.#counts, this.#total]) {
      counts.received += decoded.length;
      counts.lastEventAt = performance.now();
    }
    const events = decoded.filter((event) => typeof event !== "string");
    const reasons = [...decoded.filter((event) => typeof event === "string"), ...this.#apply(events, rank)];
    if (reasons.length === 0 && events.some(({ type }) => type === "stored")) this.#dropError = undefined;
    for (const reason of reasons) this.drop(reason);
  }

  drop(reason: DropReason, count = 1): void {
    this.#counts.drop(reason, count);
    this.#total.drop(reason, count);
    const message = DROP_ADVICE[reason];
    if (message) this.#dropError = { reason, message };
  }

  get health(): EventsHealth {
    const state = this.#isLinked ? (this.#counts.received > 0 ? "receiving" : "connected") : "connecting";
    const blockSize = this.#index.blockSizeAt(this.endpoint);
    return { state, trouble: this.#currentError(), blockSize, ...this.#counts.figures };
  }

  /** Call periodically. Logs changes of health, and drops the blocks of a long-disconnected rank. */
  review(): void {
    for (const link of this.#links.values()) {
      if (link.downAt === undefined || performance.now() - link.downAt < MAX_OUTAGE_MS) continue;
      link.downAt = undefined;
      for (const rank of this.#ranksSeen) if (!this.#links.get(rank)?.up) this.mark("gap", rank);
    }
    this.#logAdoptedSize();
    const trouble = this.#currentError();
    if (trouble?.reason === this.#logged) return;
    this.#logged = trouble?.reason;
    const endpoint = this.endpoint.name;
    if (!trouble) this.#logger.info({ endpoint }, "cache events are usable again");
    else
      this.#logger.warn(
        { endpoint, reason: trouble.reason, error: trouble.message },
        "cache events are not usable, so this endpoint's cache is estimated",
      );
  }

  #apply(events: readonly CacheEvent[], rank: number): DropReason[] {
    if (events.length === 0) return [];
    this.#ranksSeen.add(rank);
    return this.#index.apply(this.endpoint, events, performance.now(), rank);
  }

  #currentError(): EventsError | undefined {
    const trouble = this.#links.values().find((link) => link.trouble)?.trouble ?? this.#dropError;
    if (trouble) return trouble;
    const isDynamo = this.#index.settings.hashing === "dynamo";
    const reason = this.#isLinked ? this.#index.doubtOf(this.endpoint, performance.now()) : undefined;
    // Dynamo's decode workers publish nothing, and leave that to its prefill workers.
    if (isDynamo && this.#counts.received === 0 && this.#total.received > 0) return undefined;
    if (reason !== "unconfirmed") return reason && { reason, message: DOUBT_ADVICE[reason] };
    const percent = Math.round(100 * this.#index.missRateOf(this.endpoint));
    const message = `its events do not name ${percent}% of the new prompts sent to it; check that the picker's tokenizer${isDynamo ? ", chat template and blockSize" : " and chat template"} are the engine's`;
    return { reason, message };
  }

  get #isLinked(): boolean {
    return this.#links.values().some(({ up }) => up);
  }

  #logAdoptedSize(): void {
    const configured = this.#index.settings.blockSize;
    const blockSize = this.#index.blockSizeAt(this.endpoint) ?? configured;
    if (blockSize === configured || blockSize === this.#loggedSize) return;
    this.#loggedSize = blockSize;
    this.#logger.warn(
      { endpoint: this.endpoint.name, blockSize, configured },
      "the engine's block size is not the configured one, so the picker has adopted it",
    );
  }
}
