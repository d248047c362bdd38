import { backoffMs } from "../../core/backoff.ts";

/** Keys reconciled at once. More drains a backlog sooner, and loads the API server more. */
export const CONCURRENCY = 8;

/** Longer spares the API server a failing key's retries, but notices a fix later. */
const MAX_BACKOFF_MS = 30_000;
/** Timers overflow at 25 days. A key that runs too soon only asks again. */
const MAX_DELAY_MS = 3_600_000;

/** Must not reject. "retry" has the key run again later, unless something adds it sooner. */
export type Worker = (key: string) => Promise<"done" | "retry">;

/** A queue of keys, not events: a key waits at most once, and never runs twice at the same time. */
export class WorkQueue {
  readonly #work: Worker;
  readonly #concurrency: number;
  readonly #waiting = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #failures = new Map<string, number>();
  readonly #delayed = new Map<string, { at: number; timer: Timer }>();
  #active = false;

  constructor(work: Worker, concurrency: number) {
    this.#work = work;
    this.#concurrency = concurrency;
  }

  get depth(): number {
    return this.#waiting.size;
  }

  add(key: string): void {
    this.#waiting.add(key);
    this.#dispatch();
  }

  /** The earliest time asked for wins, and running sooner cancels it. */
  addAfter(key: string, ms: number): void {
    const delayMs = Math.min(ms, MAX_DELAY_MS);
    const at = performance.now() + delayMs;
    const earlier = this.#delayed.get(key);
    if (earlier && earlier.at <= at) return;
    clearTimeout(earlier?.timer);
    this.#delayed.set(key, { at, timer: setTimeout(() => this.add(key), delayMs) });
  }

  /** Starts the workers. Keys that were added earlier wait until then. */
  start(): void {
    this.#active = true;
    this.#dispatch();
  }

  pause(): void {
    this.#active = false;
  }

  /** Lets the running keys finish, and starts no more. */
  async stop(): Promise<void> {
    this.pause();
    await Promise.all(this.#running.values());
    for (const { timer } of this.#delayed.values()) clearTimeout(timer);
  }

  #dispatch(): void {
    for (const key of this.#waiting) {
      if (!this.#active || this.#running.size >= this.#concurrency) return;
      if (this.#running.has(key)) continue;
      this.#waiting.delete(key);
      // Deferred, so that the key counts as running before the worker can add it again.
      this.#running.set(
        key,
        Promise.resolve(key).then((started) => this.#run(started)),
      );
    }
  }

  async #run(key: string): Promise<void> {
    const failures = this.#failures.get(key) ?? 0;
    this.#failures.delete(key);
    clearTimeout(this.#delayed.get(key)?.timer);
    this.#delayed.delete(key);
    if ((await this.#work(key)) === "retry") {
      this.#failures.set(key, failures + 1);
      this.addAfter(key, backoffMs(failures, MAX_BACKOFF_MS));
    }
    this.#running.delete(key);
    this.#dispatch();
  }
}
