// The budget counts what requests hold. The process also has garbage, a tokenizer's caches and the prefix index,
// whose sizes no constant predicts. Each request leaves several copies of its body as garbage, and the collector
// waits until there is about twice as much of that as live data. Left to itself, it lets long prompts pile up 200 MB.
import { edenGC, gcAndSweep } from "bun:jsc";
import { Budget, type Memory } from "./budget.ts";
import { GcSchedule } from "./gc-schedule.ts";
import { budgetFor } from "./limits.ts";

/** The rest is for what is allocated between two measurements. Set by `bench/large-bodies.ts`. */
const USABLE_SHARE = 0.65;

/** The budget of a process that is to stay within `memoryBytes`. */
export function processBudget(memoryBytes: number): Budget {
  return new Budget(budgetFor(memoryBytes), { memory: new ProcessMemory(memoryBytes) });
}

/** Measures the process, and collects its garbage. */
class ProcessMemory implements Memory {
  readonly #usableBytes: number;
  readonly #schedule = new GcSchedule();
  #timer: Timer | undefined;

  constructor(memoryBytes: number) {
    this.#usableBytes = USABLE_SHARE * memoryBytes;
  }

  spareBytes(): number {
    return this.#usableBytes - process.memoryUsage.rss();
  }

  released(bytes: number): void {
    if (!this.#schedule.passed(bytes) || this.#timer) return;
    // By then the request's answer has been written, and the stack holds nothing of it.
    this.#timer = setTimeout(() => this.#collect()).unref();
  }

  #collect(): void {
    this.#timer = undefined;
    const startedAt = performance.now();
    const kind = this.#schedule.allowed(startedAt, this.spareBytes() < 0);
    if (!kind) return;
    if (kind === "full") gcAndSweep();
    else edenGC();
    this.#schedule.collected(kind, startedAt, performance.now() - startedAt);
  }
}
