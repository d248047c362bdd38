import type { EngineTotals } from "../engines/load.ts";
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
  readonly #pending: PendingPrompt[] = [];
  #hasCounters = false;
  #readAt = 0;

  constructor(endpoint: TrackedEndpoint) {
    this.#endpoint = endpoint;
  }

  /** Whether the counters will take a prompt out of the prefill queue when it is done. */
  follows(prompt: QueuedPrompt): boolean {
    return this.#hasCounters && this.#endpoint.load !== undefined && !prompt.isWatched;
  }

  /** Call once the prompt has joined the prefill queue. */
  sent(prompt: QueuedPrompt, isWorkKnown: boolean, at: number): void {
    const queuedWork = isWorkKnown ? this.#endpoint.prefill.tokensAt(at) : Number.NaN;
    if (this.#pending.push({ prompt, at, queuedWork }) > MAX_PENDING) this.#take(1, at);
  }

  /** Takes the increase in the engine's counters since the previous read. */
  addTotals({ firstTokens = 0, firstTokenSeconds, interTokens = 0 }: EngineTotals, at: number): void {
    const since = this.#readAt;
    this.#readAt = at;
    this.#hasCounters = firstTokenSeconds !== undefined;
    if (firstTokenSeconds === undefined) this.#pending.length = 0;
    const ttftMs = (1000 * (firstTokenSeconds ?? 0)) / firstTokens;
    if (firstTokens > 0)
      this.#take(uncounted(this.#pending, firstTokens, earliestMean(firstTokens, since, at) - ttftMs), at);
    const answered = this.#take(firstTokens, at);
    if (!this.isNeeded) return;

    const { speed, recent, inFlight, unaccounted } = this.#endpoint;
    // A prefill pod's replies end with their first token.
    if (interTokens > 0) {
      recent.replies.add(firstTokens, at);
      recent.outputTokens.add(firstTokens + interTokens, at);
    }
    // With more first tokens than prompts, some were another sender's, whose work is unknown.
    if (firstTokens === 0 || answered.length < firstTokens) return;
    const requests = Math.max(1, inFlight + unaccounted);
    const work = {
      prefillWork: answered.reduce((sum, { queuedWork }) => sum + queuedWork, 0) / firstTokens,
      steps: STEPS_TO_FIRST_TOKEN,
      requests,
      contextTokens: (requests * recent.promptTokens.sumAt(at)) / (recent.requests.sumAt(at) || 1),
    };
    speed.learn(work, ttftMs, at);
  }

  #take(count: number, at: number): PendingPrompt[] {
    const taken = this.#pending.splice(0, count);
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
