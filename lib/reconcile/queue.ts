import { backoffMs } from "../backoff.ts";

const MAX_BACKOFF_MS = 30_000;

/** Must not reject. "retry" has the key run again later, unless something adds it sooner. */
export type Worker = (key: string) => Promise<"done" | "retry">;

/** A queue of keys, not events: a key waits at most once, and never runs twice at the same time. */
export class WorkQueue {
  readonly #work: Worker;
  readonly #concurrency: number;
  readonly #waiting = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #retries = new Map<string, { failures: number; timer: Timer }>();
  #active = false;

  constructor(work: Worker, concurrency: number) {
    this.#work = work;
    this.#concurrency = concurrency;
  }

  add(key: string): void {
    this.#waiting.add(key);
    this.#dispatch();
  }

  /** Until this is called, keys only gather. */
  start(): void {
    this.#active = true;
    this.#dispatch();
  }

  /** Lets the running keys finish, and starts no more. */
  async stop(): Promise<void> {
    this.#active = false;
    await Promise.all(this.#running.values());
    for (const { timer } of this.#retries.values()) clearTimeout(timer);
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
    const { failures = 0, timer } = this.#retries.get(key) ?? {};
    clearTimeout(timer);
    this.#retries.delete(key);
    if ((await this.#work(key)) === "retry") {
      const next = setTimeout(() => this.add(key), backoffMs(failures, MAX_BACKOFF_MS));
      this.#retries.set(key, { failures: failures + 1, timer: next });
    }
    this.#running.delete(key);
    this.#dispatch();
  }
}
