import type { Load } from "../../engines/load.ts";
import type { Exclusion } from "../../scheduler/schedule.ts";
import type { TrackedEndpoint } from "../endpoint.ts";

/** Margin before a hang. Lower mistakes engine pauses for hangs; higher sends more requests to a hung pod. */
export const MIN_WAIT_MS = 1000;
/** An endpoint is skipped early once this many requests wait and the oldest is this much later than usual. */
const BACKLOG = { requests: 4, lateMs: 100 };
/** A prefill may always take this many times its forecast before it is late. */
const PREFILL_SLACK = 2;
/** An engine tokenizes a whole prompt, cached or not, before any metric moves. This is three times what vLLM takes. */
const TOKENIZING_MS_PER_TOKEN = 0.01;
/** Nor does one move while it fetches and decodes media. vLLM waits this long for a video's URL. */
const MEDIA_MS = 30_000;

/** A request whose endpoint has shown no sign of life since it was sent. */
export interface Watch {
  readonly endpoint: TrackedEndpoint;
  readonly at: number;
  /** How long the prompts up to this one should take to compute, and how many times longer they may. */
  readonly prefillMs: number;
  readonly prefillDoubt: number;
  /** How long the engine may take to tokenize it. */
  readonly tokenizingMs: number;
  readonly hasMedia: boolean;
  /** Whether the picker will see the request's first token. */
  isStreamed: boolean;
  /** The previous stage, which must be answered before this one can begin. */
  readonly after: Watch | undefined;
  state: "waiting" | "answered" | "overdue" | "dropped";
  onOverdue(at: number): void;
}

/**
 * Skipping a pod costs little, but an overdue request may be broken off and sent elsewhere. No metric moves during
 * a step, so that verdict also allows for an engine that is far slower than it is yet known to be.
 */
function overdueMarginMs({ hasMedia, prefillMs, prefillDoubt }: Watch): number {
  return MIN_WAIT_MS + (hasMedia ? MEDIA_MS : 0) + Math.max(0, prefillDoubt - PREFILL_SLACK) * prefillMs;
}

/** The longest that a wait normally takes, as TCP reckons it: the mean and four deviations. */
class WaitEstimate {
  #mean: number | undefined;
  #deviation = 0;

  get limitMs(): number {
    return (this.#mean ?? Number.POSITIVE_INFINITY) + 4 * this.#deviation;
  }

  add(ms: number): void {
    this.#deviation += this.#mean === undefined ? ms / 2 : (Math.abs(ms - this.#mean) - this.#deviation) / 16;
    this.#mean = (this.#mean ?? ms) + (ms - (this.#mean ?? ms)) / 16;
  }
}

/**
 * Finds the requests at endpoints that have gone quiet for much longer than their peers ever do. An answer may
 * rightly take minutes, so what counts is any sign of life: a first token or a reply to some request, or work
 * that shows in the engine's metrics.
 */
export class HangDetector {
  readonly #waiting = new Map<TrackedEndpoint, Set<Watch>>();
  readonly #usual = {
    streamed: new WaitEstimate(),
    whole: new WaitEstimate(),
    noMetrics: new WaitEstimate(),
  };
  /** Endpoints whose latest overdue request was streamed. */
  readonly #owesFirstToken = new WeakSet<TrackedEndpoint>();
  /** When each engine last ended a step while it had the picker's requests. */
  readonly #steppedAt = new WeakMap<TrackedEndpoint, number>();
  /** When each engine must have tokenized the prompts that it was sent. */
  readonly #tokenizedBy = new WeakMap<TrackedEndpoint, number>();
  #lastActivityAt = Number.NEGATIVE_INFINITY;

  /** Returns the time for a new request's watch. A long prompt may hold up the tokenizer for those behind it. */
  allowTokenizing(endpoint: TrackedEndpoint, promptTokens: number, at: number): number {
    const ownMs = TOKENIZING_MS_PER_TOKEN * promptTokens;
    const tokenizedBy = Math.max(this.#tokenizedBy.get(endpoint) ?? at, at + ownMs);
    this.#tokenizedBy.set(endpoint, tokenizedBy);
    return tokenizedBy - at;
  }

  watch(watch: Watch): void {
    this.#waiting.getOrInsertComputed(watch.endpoint, () => new Set()).add(watch);
  }

  isAwaited(endpoint: TrackedEndpoint): boolean {
    return this.#waiting.has(endpoint);
  }

  /** A hung pod may look idle, and a profile that follows metrics would send it everything until it is found out. */
  exclusion(at: number): Exclusion<TrackedEndpoint> | undefined {
    let late: Set<TrackedEndpoint> | undefined;
    for (const [endpoint, watches] of this.#waiting) {
      if (watches.size < BACKLOG.requests || endpoint.load?.waiting) continue;
      const first = watches.values().next().value as Watch;
      if (this.#isLate(first, at, BACKLOG.lateMs)) late = (late ?? new Set()).add(endpoint);
    }
    return late && { name: "unanswered", excludes: (endpoint) => late.has(endpoint) };
  }

  /** For a request whose response will not be seen: whether the engine's metrics may yet give a verdict. */
  awaitsVerdict(watch: Watch, at: number): boolean {
    const usualMs = this.#usualMs(watch);
    const limitMs = MIN_WAIT_MS + (Number.isFinite(usualMs) ? overdueMarginMs(watch) + 2 * usualMs : 0);
    return watch.state === "waiting" && watch.endpoint.load !== undefined && at - watch.at <= limitMs;
  }

  drop(watch: Watch, state: Watch["state"] = "dropped"): void {
    if (watch.state !== "waiting") return;
    watch.state = state;
    const watches = this.#waiting.get(watch.endpoint);
    watches?.delete(watch);
    if (watches?.size === 0) this.#waiting.delete(watch.endpoint);
  }

  /** The request has had its first token, or its whole reply. */
  answered(watch: Watch, at: number): void {
    if (!watch.isStreamed) this.#usual.noMetrics.add(at - watch.at);
    this.#recordActivity(watch.endpoint, at, () => true);
  }

  /** Returns whether the work done between the two samples shows that the engine is not hung. */
  observed(endpoint: TrackedEndpoint, before: Load | undefined, load: Load, at: number): boolean {
    const hasCounted =
      before !== undefined &&
      (load.generatedTokens !== before.generatedTokens || load.promptTokens !== before.promptTokens);
    // vLLM counts a prompt only with its first token. Until then, the cache that it fills is all that moves.
    const hasStepped = hasCounted || (before !== undefined && load.kvUsage !== before.kvUsage);
    // SGLang leaves the prompt that it is computing out of its count.
    const hasOurRequests = Boolean(load.waiting) || (load.running ?? 0) + 1 >= endpoint.inFlight;
    if (hasStepped && hasOurRequests) this.#steppedAt.set(endpoint, at);
    // SGLang counts tokens only when a request ends, so a running or queued request is its sign of life.
    const seemsBusy = load.generatedTokens === undefined && (load.running ?? 0) + (load.waiting ?? 0) > 0;
    // Work on other requests excuses a missing first token only while the engine has a queue.
    if (hasCounted || seemsBusy)
      this.#recordActivity(
        endpoint,
        at,
        ({ isStreamed }) => !isStreamed || (hasCounted && Boolean(load.waiting)),
      );
    return hasCounted && (Boolean(load.waiting) || !this.#owesFirstToken.has(endpoint));
  }

  review(at: number): void {
    for (const watches of this.#waiting.values()) {
      for (const watch of watches) {
        if (!this.#isLate(watch, at, overdueMarginMs(watch))) continue;
        this.#owesFirstToken[watch.isStreamed ? "add" : "delete"](watch.endpoint);
        this.drop(watch, "overdue");
        watch.onOverdue(at);
      }
    }
  }

  #isLate(watch: Watch, at: number, marginMs: number): boolean {
    // If no peer has shown life since, the stall may be the picker's own, or the whole pool's.
    const peerWasActive = this.#lastActivityAt > watch.at;
    const hasBegun = !watch.after || watch.after.state === "answered";
    const quietSince = Math.max(watch.at, this.#steppedAt.get(watch.endpoint) ?? watch.at);
    return peerWasActive && hasBegun && at - quietSince > marginMs + this.#usualMs(watch);
  }

  #usualMs(watch: Watch): number {
    const kind = watch.isStreamed ? "streamed" : watch.endpoint.load ? "whole" : "noMetrics";
    return watch.tokenizingMs + PREFILL_SLACK * watch.prefillMs + this.#usual[kind].limitMs;
  }

  #recordActivity(endpoint: TrackedEndpoint, at: number, isAnswered: (watch: Watch) => boolean): void {
    this.#lastActivityAt = at;
    for (const watch of this.#waiting.get(endpoint) ?? []) {
      if (!isAnswered(watch)) continue;
      this.#usual[watch.isStreamed ? "streamed" : "whole"].add(at - watch.at);
      this.drop(watch, "answered");
    }
  }
}
