import type { CacheEvent } from "../../picker/cache/events.ts";
import { type Block, type BlockChain, chainOf, KvCache } from "./kv-cache.ts";

export interface EngineModel {
  blockSize: number;
  cacheTokens: number;
  maxRunning: number;
  /** Each batch is chosen while the one before it runs, as on a GPU, so a request joins a busy engine a step later. */
  asyncScheduling: boolean;
  /** The most prompt tokens that one step computes. Longer prompts take several steps. */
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
  /** How much of the prompt needs no computing, whatever this engine's cache holds. */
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
  cachedTokens: number;
  computedTokens: number;
  emitted: number;
  /** The cached blocks that it uses, which cannot be evicted. */
  blocks: Block[];
}

/**
 * Continuous batching with chunked prefill and a prefix cache, after vLLM. It has no clock: the caller
 * lets each step's time pass. A job reserves its whole length when admitted, so none is ever preempted.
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
  /** Jobs that the scheduler has yet to see, with when each came. */
  readonly #arrived = new Map<Job, number>();
  readonly #waiting = new Map<Job, number>();
  #running: Sequence[] = [];
  /** Reserved by running jobs, and in no cached block yet. */
  #unstoredTokens = 0;
  readonly #events: CacheEvent[] = [];

  /** `onEvents` is told of each step's changes to the cache, when the step ends. */
  constructor(model: EngineModel, onEvents?: (events: CacheEvent[]) => void) {
    this.model = model;
    this.#onEvents = onEvents;
    const capacity = Math.floor(model.cacheTokens / model.blockSize);
    this.#cache = new KvCache(capacity, onEvents && ((events) => this.#events.push(...events)));
  }

  /** The times that this and `finish` are given serve only for `totals.firstTokenMs`. */
  submit(job: Job, at = 0): void {
    this.#arrived.set(job, at);
  }

  remove(job: Job): void {
    this.#arrived.delete(job);
    this.#waiting.delete(job);
    const sequence = this.#running.find((each) => each.job === job);
    if (!sequence) return;
    // A new array, because `onToken` may remove a job while the old one is being walked.
    this.#running = this.#running.filter((each) => each !== sequence);
    this.#unstoredTokens -= lengthOf(job) - sequence.blocks.length * this.model.blockSize;
    this.#cache.release(sequence.blocks);
  }

  /** The next batch, unless the engine is idle. Call `finish` once its duration has passed. */
  step(): { durationMs: number; finish(at?: number): void } | undefined {
    const { prefillTokensPerStep, stepMs, stepMsPerSequence, stepMsPerContextToken } = this.model;
    const wasChosenAhead = this.model.asyncScheduling && this.#running.length + this.#waiting.size > 0;
    if (!wasChosenAhead) this.#takeArrived();
    let budget = prefillTokensPerStep;
    let durationMs = stepMs;
    const prefill = (sequence: Sequence): void => {
      const start = sequence.computedTokens;
      sequence.computedTokens = Math.min(start + budget, sequence.job.promptTokens);
      budget -= sequence.computedTokens - start;
      durationMs += prefillMs(this.model, start, sequence.computedTokens);
      // Blocks are cached as they are scheduled, so a later prompt in the same step can hit them.
      this.#store(sequence, sequence.computedTokens);
    };
    for (const sequence of this.#running) {
      if (sequence.emitted === 0) prefill(sequence);
      else durationMs += stepMsPerContextToken * (sequence.computedTokens + sequence.emitted);
    }
    for (const [job, submittedAt] of this.#waiting) {
      if (budget === 0 || !this.#fits(job)) break;
      prefill(this.#admit(job, submittedAt));
    }
    if (wasChosenAhead || this.#running.length === 0) this.#reportLoad();
    this.#takeArrived();
    if (this.#running.length === 0) return undefined;
    durationMs += stepMsPerSequence * this.#running.length;
    return { durationMs, finish: (at = 0) => this.#emit(at) };
  }

  #takeArrived(): void {
    if (this.#arrived.size === 0) return;
    for (const [job, at] of this.#arrived) this.#waiting.set(job, at);
    this.#arrived.clear();
  }

  #reportLoad(): void {
    // A real engine takes blocks as it computes, so its usage rises with each chunk of a long prompt.
    let usedTokens = this.#reservedTokens;
    for (const { job, computedTokens, emitted } of this.#running)
      usedTokens -= lengthOf(job) - computedTokens - emitted;
    this.load.waiting = this.#waiting.size;
    this.load.running = this.#running.length;
    this.load.kvUsage = usedTokens / this.model.cacheTokens;
  }

  get #reservedTokens(): number {
    return this.#cache.usedBlocks * this.model.blockSize + this.#unstoredTokens;
  }

  #fits(job: Job): boolean {
    const { maxRunning, cacheTokens, blockSize } = this.model;
    if (this.#running.length >= maxRunning) return false;
    const lacking = this.#reservedTokens + lengthOf(job) - cacheTokens;
    return lacking <= 0 || lacking <= blockSize * this.#cache.sharedBlocks(job.blocks, this.#reusable(job));
  }

  /** The last token is always computed, since it yields the first one of the reply. */
  #reusable({ promptTokens }: Job): number {
    return Math.floor((promptTokens - 1) / this.model.blockSize);
  }

  #admit(job: Job, submittedAt: number): Sequence {
    const blocks: Block[] = [];
    this.#cache.acquire(job.blocks, this.#reusable(job), blocks);
    const cachedTokens = blocks.length * this.model.blockSize;
    const computedTokens = Math.max(cachedTokens, job.knownTokens ?? 0);
    const sequence = { job, submittedAt, cachedTokens, computedTokens, emitted: 0, blocks };
    this.#waiting.delete(job);
    this.#running.push(sequence);
    this.#unstoredTokens += lengthOf(job) - cachedTokens;
    return sequence;
  }

  #store({ job, blocks }: Sequence, tokens: number): void {
    const { blockSize } = this.model;
    const known = blocks.length;
    this.#cache.store(job.blocks, Math.floor(tokens / blockSize), blocks);
    this.#unstoredTokens -= (blocks.length - known) * blockSize;
  }

  #emit(at: number): void {
    this.#publish();
    for (const sequence of this.#running) {
      const { job } = sequence;
      if (sequence.computedTokens < job.promptTokens) {
        job.onPrefill?.(job.promptTokens - sequence.computedTokens);
        continue;
      }
      this.totals.generatedTokens++;
      if (sequence.emitted === 0) {
        this.totals.promptTokens += job.promptTokens;
        this.totals.cachedTokens += sequence.cachedTokens;
        this.totals.firstTokens++;
        this.totals.firstTokenMs += at - sequence.submittedAt;
      }
      job.onToken(sequence.emitted++, sequence.cachedTokens);
      if (sequence.emitted < job.outputTokens || !this.#running.includes(sequence)) continue;
      this.#store(sequence, lengthOf(job));
      this.totals.finished++;
      this.remove(job);
    }
    this.#reportLoad();
    this.#publish();
  }

  #publish(): void {
    if (this.#events.length > 0) this.#onEvents?.(this.#events.splice(0));
  }
}

export function lengthOf({ promptTokens, outputTokens }: Omit<Job, "onToken">): number {
  return promptTokens + outputTokens;
}
