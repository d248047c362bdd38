// The budget counts what requests hold. The process also has garbage, a tokenizer's caches and the prefix index,
// whose sizes no constant predicts. Each request leaves several copies of its body as garbage, and the collector
// waits until there is about twice as much of that as live data. Left to itself, it lets long prompts pile up 200 MB.
import { edenGC, gcAndSweep } from "bun:jsc";
import { Budget, type Memory } from "./budget.ts";
import { budgetFor } from "./limits.ts";

/** The rest is for what is allocated between two measurements. Set by `bench/large-bodies.ts`. */
const USABLE_SHARE = 0.65;
/** Bytes of bodies between collections of young objects. Fewer holds less memory. Set by `bench cost --case long`. */
const YOUNG_BYTES = 4 * 2 ** 20;
/** A request that is open during one of those leaves its copies to a full collection, which takes far longer. */
const YOUNG_PER_FULL = 8;
/** Collections may take this share of the time, and more while memory is short. Past it, the budget shrinks instead. */
const MAX_SHARE = { usual: 0.05, short: 0.25 };

/** The budget of a process that is to stay within `memoryBytes`. */
export function processBudget(memoryBytes: number): Budget {
  return new Budget(budgetFor(memoryBytes), { memory: new ProcessMemory(memoryBytes) });
}

/** Measures the process, and collects garbage in step with the bytes that pass. */
class ProcessMemory implements Memory {
  readonly #usableBytes: number;
  #passedBytes = 0;
  #collections = 0;
  #notBefore = 0;

  constructor(memoryBytes: number) {
    this.#usableBytes = USABLE_SHARE * memoryBytes;
  }

  spareBytes(): number {
    return this.#usableBytes - process.memoryUsage.rss();
  }

  released(bytes: number): void {
    this.#passedBytes += bytes;
    if (this.#passedBytes < YOUNG_BYTES || performance.now() < this.#notBefore) return;
    this.#notBefore = Number.POSITIVE_INFINITY;
    // By then the request's answer has been written, and the stack holds nothing of it.
    setTimeout(() => this.#collect()).unref();
  }

  #collect(): void {
    const startedAt = performance.now();
    const isShort = this.spareBytes() < 0;
    if (++this.#collections % YOUNG_PER_FULL === 0 || isShort) gcAndSweep();
    else edenGC();
    this.#passedBytes = 0;
    this.#notBefore = startedAt + (performance.now() - startedAt) / MAX_SHARE[isShort ? "short" : "usual"];
  }
}
