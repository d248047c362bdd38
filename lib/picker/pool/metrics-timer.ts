import { type EngineTotals, type FirstTokens, timelyFirstTokens } from "../engines/load.ts";
import type { QueuedPrompt } from "../scheduler/prefill-queue.ts";
import type { TrackedEndpoint } from "./endpoint.ts";
import { STEPS_TO_FIRST_TOKEN } from "./request-timer.ts";

/** Bounds memory while the counters cannot be read. */
const MAX_PENDING = 4096;
/** A late first token is timed to this token of the reply, or to its last. */
const LATE_TOKEN = 50;
/** The weight of one read in the means of a reply's length and pace. */
const READ_WEIGHT = 0.2;

interface PendingPrompt {
  prompt: QueuedPrompt;
  at: number;
  /** When it would be counted if computing prompts took no time. */
  dueAt: number;
  /** Its own work and that of the prompts ahead of it. NaN if unknown, which teaches nothing. */
  queuedWork: number;
  /** What the prefill queue will have done in all, once this prompt is computed. */
  doneBy: number;
  asksForStream: boolean;
  promptTokens: number;
}

/**
 * Teaches an endpoint's speed from the engine's own counters, where responses cannot. The counters say how many first
 * tokens came since the last read, and how long they took together. An engine computes prompts in order, so those
 * are the oldest that were sent.
 */
export class MetricsTimer {
  /** The latest request there ended, or left the picker's sight, with no count of its tokens. */
  isNeeded = false;
  readonly #endpoint: TrackedEndpoint;
  readonly #timely: PendingPrompt[] = [];
  /** Those that will be counted with the late first tokens. An engine that does not count streams apart has no others. */
  readonly #late: PendingPrompt[] = [];
  #hasCounters = false;
  #countsLate = false;
  #hasCountedTimely = false;
  #readAt = 0;
  /** How many tokens a reply has, on average, when it is timed late. */
  #lateTokens = LATE_TOKEN;
  #interTokenMs = 0;

  constructor(endpoint: TrackedEndpoint) {
    this.#endpoint = endpoint;
  }

  /** Whether the counters will take a prompt out of the prefill queue when it is done. */
  follows(prompt: QueuedPrompt): boolean {
    return this.#hasCounters && this.#endpoint.load !== undefined && !prompt.isWatched;
  }

  /** Call once the prompt has joined the prefill queue. */
  sent(
    prompt: QueuedPrompt,
    request: { isWorkKnown: boolean; asksForStream: boolean; promptTokens: number },
    at: number,
  ): void {
    const { isWorkKnown, asksForStream, promptTokens } = request;
    const { prefill } = this.#endpoint;
    const queuedWork = isWorkKnown ? prefill.tokensAt(at) : Number.NaN;
    const doneBy = prefill.doneAt(at) + queuedWork;
    const isLate = this.#countsLate && !(asksForStream && this.#hasCountedTimely);
    const pending = isLate ? this.#late : this.#timely;
    const dueAt = isLate && !asksForStream ? at + (this.#lateTokens - 1) * this.#interTokenMs : at;
    // Where both kinds share one count, a stream overtakes the whole replies that were sent just before it.
    const place = asksForStream ? pending.findLastIndex((other) => other.dueAt <= at) + 1 : pending.length;
    pending.splice(place, 0, { prompt, at, dueAt, queuedWork, doneBy, asksForStream, promptTokens });
    if (pending.length > MAX_PENDING) this.#take(pending, 1, at);
  }

  /** Takes the increase in the engine's counters since the previous read. */
  addTotals(totals: EngineTotals, at: number): void {
    const timely = timelyFirstTokens(totals);
    const late = { count: totals.lateFirstTokens ?? 0, seconds: totals.lateFirstTokenSeconds ?? 0 };
    this.#hasCounters = totals.firstTokenSeconds !== undefined;
    this.#countsLate = totals.lateFirstTokens !== undefined;
    this.#hasCountedTimely ||= timely.count > 0;
    if (!this.#hasCounters) this.#timely.length = this.#late.length = 0;
    const answeredLate = this.#takeCounted(this.#late, late, at);
    const answered = this.#takeCounted(this.#timely, timely, at);
    this.#readAt = at;
    if (!this.isNeeded) return;

    this.#countReplies(totals, at);
    this.#learn(answered, timely, 1, at);
    this.#learn(answeredLate, late, this.#lateTokens, at);
  }

  #countReplies(totals: EngineTotals, at: number): void {
    const { firstTokens = 0, interTokens = 0, interTokenSeconds = 0 } = totals;
    const { replies = firstTokens, outputTokens = replies + interTokens } = totals;
    if (replies > 0)
      this.#lateTokens += READ_WEIGHT * (Math.min(LATE_TOKEN, outputTokens / replies) - this.#lateTokens);
    if (interTokens > 0)
      this.#interTokenMs += READ_WEIGHT * ((1000 * interTokenSeconds) / interTokens - this.#interTokenMs);
    // A prefill pod's replies end with their first token.
    if (outputTokens <= replies) return;
    const { recent } = this.#endpoint;
    recent.replies.add(replies, at);
    recent.outputTokens.add(outputTokens, at);
  }

  /** The engine timed each reply that is not streamed to its token number `timedTo`. */
  #learn(answered: PendingPrompt[], { count, seconds }: FirstTokens, timedTo: number, at: number): void {
    // With more first tokens than prompts, some were another sender's, whose work is unknown.
    if (count === 0 || answered.length < count) return;
    const { speed, prefill, recent, inFlight, unaccounted } = this.#endpoint;
    const meanMs = (1000 * seconds) / count;
    const requests = Math.max(1, inFlight + unaccounted);
    const contextTokens = (requests * recent.promptTokens.sumAt(at)) / (recent.requests.sumAt(at) || 1);
    const work = { prefillWork: 0, steps: STEPS_TO_FIRST_TOKEN, requests, contextTokens, promptTokens: 0 };
    for (const { at: sentAt, queuedWork, doneBy, asksForStream, promptTokens } of answered) {
      work.promptTokens += promptTokens / count;
      work.prefillWork += queuedWork / count;
      if (asksForStream || timedTo === 1) continue;
      // Later prompts were computed among its steps, though only until it was timed.
      const laterWork = Math.max(0, prefill.doneAt(at) - doneBy) * Math.min(1, meanMs / (at - sentAt));
      work.prefillWork += laterWork / count;
      work.steps += (timedTo - 1) / count;
    }
    speed.learn(work, meanMs, at);
  }

  /** Returns the prompts that the first tokens belong to, and drops those before them. */
  #takeCounted(pending: PendingPrompt[], { count, seconds }: FirstTokens, at: number): PendingPrompt[] {
    if (count === 0) return [];
    const earliest = earliestMean(count, this.#readAt, at) - (1000 * seconds) / count;
    this.#take(pending, uncounted(pending, count, earliest), at);
    return this.#take(pending, count, at);
  }

  #take(pending: PendingPrompt[], count: number, at: number): PendingPrompt[] {
    const taken = pending.splice(0, count);
    for (const { prompt } of taken)
      if (this.isNeeded && !prompt.isWatched) this.#endpoint.prefill.leave(prompt, at);
    return taken;
  }
}

/** Two standard deviations before the expected mean of `count` moments that fall at random between `from` and `to`. */
function earliestMean(count: number, from: number, to: number): number {
  return from + (to - from) * Math.max(0, 0.5 - 2 / Math.sqrt(12 * count));
}

/**
 * How many of the oldest prompts will never be counted, as when the engine refused one. The `count` prompts that
 * were counted cannot have been sent before `earliest`, on average.
 */
function uncounted(pending: readonly PendingPrompt[], count: number, earliest: number): number {
  const sentAt = (index: number): number => (pending[index] as PendingPrompt).at;
  let sum = pending.slice(0, count).reduce((total, { at }) => total + at, 0);
  let skipped = 0;
  for (; skipped + count < pending.length && sum / count < earliest; skipped++)
    sum += sentAt(skipped + count) - sentAt(skipped);
  return skipped;
}
