import { type EngineTotals, timelyFirstTokens } from "../engines/load.ts";
import type { QueuedPrompt } from "../scheduler/prefill-queue.ts";
import type { TrackedEndpoint } from "./endpoint.ts";
import { STEPS_TO_FIRST_TOKEN } from "./request-timer.ts";

/** Bounds memory while the counters cannot be read. */
const MAX_PENDING = 4096;

interface PendingPrompt {
  prompt: QueuedPrompt;
  at: number;
  /** Its own work and that of the prompts ahead of it. NaN if unknown, which teaches nothing. */
  queuedWork: number;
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
  /** Those whose first token will be counted late. That shows them to be done, but not how fast. */
  readonly #late: PendingPrompt[] = [];
  #hasCounters = false;
  #countsLate = false;
  #hasCountedTimely = false;
  #readAt = 0;

  constructor(endpoint: TrackedEndpoint) {
    this.#endpoint = endpoint;
  }

  /** Whether the counters will take a prompt out of the prefill queue when it is done. */
  follows(prompt: QueuedPrompt): boolean {
    return this.#hasCounters && this.#endpoint.load !== undefined && !prompt.isWatched;
  }

  /** Call once the prompt has joined the prefill queue. */
  sent(prompt: QueuedPrompt, request: { isWorkKnown: boolean; asksForStream: boolean }, at: number): void {
    const queuedWork = request.isWorkKnown ? this.#endpoint.prefill.tokensAt(at) : Number.NaN;
    // An engine that does not count streams apart has only late counts.
    const isLate = this.#countsLate && !(request.asksForStream && this.#hasCountedTimely);
    const pending = isLate ? this.#late : this.#timely;
    if (pending.push({ prompt, at, queuedWork }) > MAX_PENDING) this.#take(pending, 1, at);
  }

  /** Takes the increase in the engine's counters since the previous read. */
  addTotals(totals: EngineTotals, at: number): void {
    const {
      firstTokens: replies = 0,
      interTokens = 0,
      lateFirstTokens = 0,
      lateFirstTokenSeconds = 0,
    } = totals;
    const { count, seconds } = timelyFirstTokens(totals);
    this.#hasCounters = totals.firstTokenSeconds !== undefined;
    this.#countsLate = totals.lateFirstTokens !== undefined;
    this.#hasCountedTimely ||= count > 0;
    if (!this.#hasCounters) this.#timely.length = this.#late.length = 0;
    this.#takeCounted(this.#late, lateFirstTokens, lateFirstTokenSeconds, at);
    const answered = this.#takeCounted(this.#timely, count, seconds, at);
    this.#readAt = at;
    if (!this.isNeeded) return;

    const { speed, recent, inFlight, unaccounted } = this.#endpoint;
    // A prefill pod's replies end with their first token.
    if (interTokens > 0) {
      recent.replies.add(replies, at);
      recent.outputTokens.add(replies + interTokens, at);
    }
    // With more first tokens than prompts, some were another sender's, whose work is unknown.
    if (count === 0 || answered.length < count) return;
    const requests = Math.max(1, inFlight + unaccounted);
    const work = {
      prefillWork: answered.reduce((sum, { queuedWork }) => sum + queuedWork, 0) / count,
      steps: STEPS_TO_FIRST_TOKEN,
      requests,
      contextTokens: (requests * recent.promptTokens.sumAt(at)) / (recent.requests.sumAt(at) || 1),
    };
    speed.learn(work, (1000 * seconds) / count, at);
  }

  /** Returns the prompts that `count` first tokens belong to, and drops those before them. */
  #takeCounted(pending: PendingPrompt[], count: number, seconds: number, at: number): PendingPrompt[] {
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
