import type { CacheEvent } from "../../picker/cache/events.ts";
import { type Block, KvCache } from "./kv-cache.ts";

export interface EngineModel {
  blockSize: number;
  cacheTokens: number;
  maxRunning: number;
  /** The most prompt tokens that one step computes. Longer prompts take several steps. */
  prefillTokensPerStep: number;
  prefillTokensPerSecond: number;
  stepMs: number;
  stepMsPerSequence: number;
}

/** Round figures of the order of a small model on one GPU, with a cache small enough to fill in seconds. */
export const SMALL_MODEL: EngineModel = {
  blockSize: 16,
  cacheTokens: 32_768,
  maxRunning: 32,
  prefillTokensPerStep: 2048,
  prefillTokensPerSecond: 12_000,
  stepMs: 8,
  stepMsPerSequence: 0.1,
};

export interface Job {
  prompt: Uint32Array;
  reply: Uint32Array;
  /** `cachedTokens` is how much of the prompt did not have to be computed. */
  onToken(index: number, cachedTokens: number): void;
}

interface Sequence {
  cachedTokens: number;
  uncomputed: number;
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
  readonly totals = { promptTokens: 0, cachedTokens: 0, generatedTokens: 0, finished: 0 };
  readonly #cache: KvCache;
  readonly #waiting = new Set<Job>();
  readonly #running = new Map<Job, Sequence>();
  #reservedTokens = 0;

  /** `onEvents` is told of each change to the cache. */
  constructor(model: EngineModel, onEvents?: (events: CacheEvent[]) => void) {
    this.model = model;
    this.#cache = new KvCache(Math.floor(model.cacheTokens / model.blockSize), model.blockSize, onEvents);
  }

  get load(): { waiting: number; running: number; kvUsage: number } {
    const kvUsage = this.#reservedTokens / this.model.cacheTokens;
    return { waiting: this.#waiting.size, running: this.#running.size, kvUsage };
  }

  submit(job: Job): void {
    this.#waiting.add(job);
  }

  remove(job: Job): void {
    this.#waiting.delete(job);
    const sequence = this.#running.get(job);
    if (!sequence) return;
    this.#running.delete(job);
    this.#reservedTokens -= lengthOf(job);
    this.#cache.release(sequence.blocks);
  }

  /** The next batch, unless the engine is idle. Call `finish` once its duration has passed. */
  step(): { durationMs: number; finish(): void } | undefined {
    const { prefillTokensPerStep, prefillTokensPerSecond, stepMs, stepMsPerSequence } = this.model;
    let budget = prefillTokensPerStep;
    const prefill = (sequence: Sequence): void => {
      const tokens = Math.min(budget, sequence.uncomputed);
      sequence.uncomputed -= tokens;
      budget -= tokens;
    };
    this.#running.forEach(prefill);
    for (const job of this.#waiting) {
      if (budget === 0 || !this.#fits(job)) break;
      prefill(this.#admit(job));
    }
    if (this.#running.size === 0) return undefined;

    const prefillMs = (1000 * (prefillTokensPerStep - budget)) / prefillTokensPerSecond;
    return {
      durationMs: stepMs + stepMsPerSequence * this.#running.size + prefillMs,
      finish: () => this.#emit(),
    };
  }

  #fits(job: Job): boolean {
    return (
      this.#running.size < this.model.maxRunning &&
      this.#reservedTokens + lengthOf(job) <= this.model.cacheTokens
    );
  }

  #admit(job: Job): Sequence {
    // The last token is always computed, since it yields the first one of the reply.
    const blocks = this.#cache.acquire(job.prompt.subarray(0, -1));
    const cachedTokens = blocks.length * this.model.blockSize;
    const sequence = { cachedTokens, uncomputed: job.prompt.length - cachedTokens, emitted: 0, blocks };
    this.#waiting.delete(job);
    this.#running.set(job, sequence);
    this.#reservedTokens += lengthOf(job);
    this.totals.promptTokens += job.prompt.length;
    this.totals.cachedTokens += cachedTokens;
    return sequence;
  }

  #emit(): void {
    for (const [job, sequence] of this.#running) {
      if (sequence.uncomputed > 0) continue;
      if (sequence.emitted === 0) this.#cache.store(job.prompt, sequence.blocks);
      this.totals.generatedTokens++;
      job.onToken(sequence.emitted++, sequence.cachedTokens);
      if (sequence.emitted < job.reply.length) continue;
      const whole = new Uint32Array(lengthOf(job));
      whole.set(job.prompt);
      whole.set(job.reply, job.prompt.length);
      this.#cache.store(whole, sequence.blocks);
      this.totals.finished++;
      this.remove(job);
    }
  }
}

export function lengthOf({ prompt, reply }: Pick<Job, "prompt" | "reply">): number {
  return prompt.length + reply.length;
}
