import { Failure } from "../../core/failure.ts";
import type { Polled } from "./view-state.ts";

/** A value that is read again and again, never twice at once. A failure keeps the last one. */
export class Poll<T> {
  loaded: Polled<T>;
  #dueAt = 0;

  /** Resolves to whether it read anything. */
  async refresh(everyMs: number, read: () => Promise<T>): Promise<boolean> {
    if (Date.now() < this.#dueAt) return false;
    this.#dueAt = Number.POSITIVE_INFINITY;
    try {
      this.loaded = { value: await read() };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.loaded = { value: this.loaded?.value, failure: error.message };
    }
    this.#dueAt = Date.now() + everyMs;
    return true;
  }
}
