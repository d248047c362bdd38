import type { CacheEvent } from "../../picker/cache/events.ts";
import { type Block, type BlockChain, chainOf, KvCache } from "./kv-cache.ts";

export interface EngineModel {
  blockSize: number;
  cacheTokens: number;
  maxRunning: number;
  /** Each batch is chosen while the one before it runs, as on a GPU, so a request joins a busy engine a step later. */
  asyncScheduling: boolean;
  /** The most tokens that one step computes, with one for each running reply. Longer prompts take several steps. */
  prefillTokensPerStep: number;
  /** At the start of a prompt. */
  prefillTokensPerSecond: number;
  /** How far into a prompt attention has halved that speed. Infinity leaves attention out. */
  prefillHalvingTokens: number;
  stepMs: number;
  stepMsPerSequence: number;
  /** For each token in the context of a sequence that is decoding. */
  stepMsPerContextToken: number;
}

/** Round figures of the order of a small model on one GPU, with a cache small enough to fill in seconds. */
export const SMALL_MODEL: EngineModel = {
  blockSize: 16,
  cacheTokens: 32_768,
  maxRunning: 32,
  asyncScheduling: true,
  prefillTokensPerStep: 2048,
  prefillTokensPerSecond: 12_000,
  prefillHalvingTokens: Number.POSITIVE_INFINITY,
  stepMs: 8,
  stepMsPerSequence: 0.1,
  stepMsPerContextToken: 0,
};

export interface Job {
  promptTokens: number;
  outputTokens: number;
  blocks: BlockChain;
  /** How much of the prompt needs no computing and no room, whatever this engine's cache holds. */
  knownTokens?: number;
  /** `cachedTokens` is how much of the prompt did not have to be computed. */
  onToken(index: number, cachedTokens: number): void;
  /** After each step that leaves some of the prompt to compute. */
  onPrefill?(tokensLeft: number): void;
}

/** The job for a prompt and a reply whose tokens are known. */
export function jobOf(prompt: Uint32Array, reply: Uint32Array, blockSize: number): Omit<Job, "onToken"> {
  const whole = new Uint32Array(prompt.length + reply.length);
  whole.set(prompt);
  whole.set(reply, prompt.length);
  return { promptTokens: prompt.length, outputTokens: reply.length, blocks: chainOf(whole, blockSize) };
}

/** The time to compute a prompt's tokens from `start` up to `end`. */
export function prefillMs(model: EngineModel, start: number, end: number): number {
  const attention = (start + end) / 2 / model.prefillHalvingTokens;
  return (1000 * (end - start) * (1 + attention)) / model.prefillTokensPerSecond;
}

interface Sequence {
  job: Job;
  submittedAt: number;
  /** As of its first admission. */
  cachedTokens: number | undefined;
  /** Of the prompt, and then of the reply. */
  computedTokens: number;
  emitted: number;
  /** The cached blocks that it uses, which cannot be evicted. */
  blocks: Block[];
  /** Those that take room, and are in no cached block yet. */
  unstoredTokens: number;
}

/**
 * Continuous batching with chunked prefill, a prefix cache and preemption, after vLLM. It has no clock: the caller
 * lets each step's time pass. `bun run bench fidelity --scheduler` compares it with vLLM's own scheduler.
 */
export class Engine {
  readonly model: EngineModel;
  readonly totals = {
    promptTokens: 0,
    cachedTokens: 0,
    generatedTokens: 0,
    firstTokens: 0,
    firstTokenMs: 0,
    finished: 0,
  };
  /** As a real engine's gauges, it changes only between steps, and leaves out what the scheduler has yet to see. */
  readonly load = { waiting: 0, running: 0, kvUsage: 0 };
  readonly #cache: KvCache;
  readonly #onEvents: ((events: CacheEvent[]) => void) | undefined;
  /** Those that the scheduler has yet to see. */
  #arrived: Sequence[] = [];
  #waiting: Sequence[] = [];
  #running: Sequence[] = [];
  #unstoredTokens = 0;
  readonly #events: CacheEvent[] = [];

  /** `onEvents` is told of each step's changes to the cache, when the step ends. */
  constructor(model: EngineModel, onEvents?: (events: CacheEvent[]) => void) {
    this.model = model;
    this.#onEvents = onEvents;
    this.#cache = new KvCache(onEvents && ((event) => this.#events.push(event)));
  }

  /** The job must fit in the cache. The times that this and `finish` are given serve only for `totals.firstTokenMs`. */
  submit(job: Job, submittedAt = 0): void {
    this.#arrived.push({
      job,
      submittedAt,
      cachedTokens: undefined,
      computedTokens: 0,
      emitted: 0,
      blocks: [],
      unstoredTokens: 0,
    });
  }

  remove(job: Job): void {
    const isOther = (sequence: Sequence): boolean => sequence.job !== job;
    this.#arrived = this.#arrived.filter(isOther);
    this.#waiting = this.#waiting.filter(isOther);
    const running = this.#running.find((sequence) => sequence.job === job);
    if (running) this.#release(running);
  }

  /** The next batch, unless the engine is idle. Call `finish` once its duration has passed. */
  step(): { durationMs: number; finish(at?: number): void } | undefined {
    const wasChosenAhead = this.model.asyncScheduling && this.#running.length + this.#waiting.length > 0;
    if (!wasChosenAhead) this.#takeArrived();
    const durationMs = this.#schedule();
    if (wasChosenAhead || this.#running.length === 0) this.#reportLoad();
    this.#takeArrived();
    return this.#running.length > 0 ? { durationMs, finish: (at = 0) => this.#emit(at) } : undefined;
  }

  /** Gives each running job its next tokens, admits more while tokens and room are left, and returns the step's time. */
  #schedule(): number {
    const { model } = this;
    let budget = model.prefillTokensPerStep;
    let durationMs = model.stepMs;
    let hasPreempted = false;
    for (let index = 0; budget > 0; index++) {
      if (index === this.#running.length && (hasPreempted || !this.#admit())) break;
      const sequence = this.#running[index] as Sequence;
      const start = sequence.computedTokens;
      const count = Math.min(budget, tokensSoFar(sequence) - start);
      while (count > this.#freeTokens && index < this.#running.length) {
        this.#preemptLatest();
        hasPreempted = true;
      }
      if (index === this.#running.length) break;
      const isDecoding = count === 1 && sequence.emitted > 0;
      durationMs += isDecoding
        ? model.stepMsPerContextToken * (start + 1)
        : prefillMs(model, start, start + count);
      budget -= count;
      this.#compute(sequence, count);
    }
    return durationMs + model.stepMsPerSequence * this.#running.length;
  }

  #takeArrived(): void {
    for (const sequence of this.#arrived) this.#waiting.push(sequence);
    this.#arrived.length = 0;
  }

  #reportLoad(): void {
    this.load.waiting = this.#waiting.length;
    this.load.running = this.#running.length;
    this.load.kvUsage = this.#usedTokens / this.model.cacheTokens;
  }

  get #usedTokens(): number {
    return this.#cache.usedBlocks * this.model.blockSize + this.#unstoredTokens;
  }

  get #freeTokens(): number {
    return this.model.cacheTokens - this.#usedTokens;
  }

  /** Begins the first waiting job, if its tokens so far fit. No room is kept for the rest of its reply. */
  #admit(): boolean {
    const { maxRunning, blockSize } = this.model;
    const [sequence] = this.#waiting;
    if (!sequence || this.#running.length >= maxRunning) return false;
    const { blocks, knownTokens = 0 } = sequence.job;
    // The last token is always computed, since it yields the next.
    const reusable = Math.floor((tokensSoFar(sequence) - 1) / blockSize);
    const lacking = tokensSoFar(sequence) - knownTokens - this.#freeTokens;
    if (lacking > 0 && lacking > blockSize * this.#cache.sharedBlocks(blocks, reusable)) return false;

    this.#cache.acquire(blocks, reusable, sequence.blocks);
    sequence.cachedTokens ??= sequence.blocks.length * blockSize;
    sequence.computedTokens = Math.max(sequence.blocks.length * blockSize, knownTokens);
    this.#waiting.shift();
    this.#running.push(sequence);
    return true;
  }

  /** Blocks are cached as they are scheduled, so a later prompt in the same step can hit them. */
  #compute(sequence: Sequence, count: number): void {
    const { blockSize, cacheTokens } = this.model;
    const { job, blocks } = sequence;
    const held = blocks.length;
    this.#cache.evictTo(Math.floor((cacheTokens - this.#unstoredTokens - count) / blockSize));
    sequence.computedTokens += count;
    if (sequence.computedTokens >= (held + 1) * blockSize)
      this.#cache.store(job.blocks, Math.floor(sequence.computedTokens / blockSize), blocks);
    const unstored = count - (blocks.length - held) * blockSize;
    sequence.unstoredTokens += unstored;
    this.#unstoredTokens += unstored;
  }

  /** It goes to the head of the queue, and later computes again whatever has been evicted meanwhile. */
  #preemptLatest(): void {
    const latest = this.#running.at(-1) as Sequence;
    this.#release(latest);
    this.#waiting.unshift(latest);
  }

  #release(sequence: Sequence): void {
    // A new array, because `onToken` may remove a job while the old one is being walked.
    this.#running = this.#running.filter((each) => each !== sequence);
    this.#cache.release(sequence.blocks.splice(0));
    this.#unstoredTokens -= sequence.unstoredTokens;
    sequence.unstoredTokens = 0;
  }

  #emit(at: number): void {
    if (this.#events.length > 0) this.#onEvents?.(this.#events.splice(0));
    for (const sequence of this.#running) {
      const { job, cachedTokens = 0 } = sequence;
      if (sequence.computedTokens < tokensSoFar(sequence)) {
        if (sequence.emitted === 0) job.onPrefill?.(job.promptTokens - sequence.computedTokens);
        continue;
      }
      this.totals.generatedTokens++;
      if (sequence.emitted === 0) {
        this.totals.promptTokens += job.promptTokens;
        this.totals.cachedTokens += cachedTokens;
        this.totals.firstTokens++;
        this.totals.firstTokenMs += at - sequence.submittedAt;
      }
      job.onToken(sequence.emitted++, cachedTokens);
      if (sequence.emitted < job.outputTokens || !this.#running.includes(sequence)) continue;
      this.totals.finished++;
      this.#release(sequence);
    }
    this.#reportLoad();
  }
}

function tokensSoFar({ job, emitted }: Sequence): number {
  return job.promptTokens + emitted;
}

export function lengthOf({ promptTokens, outputTokens }: Pick<Job, "promptTokens" | "outputTokens">): number {
  return promptTokens + outputTokens;
}
