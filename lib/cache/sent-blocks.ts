import { firstMissing } from "./bisect.ts";
import { BlockCache } from "./block-cache.ts";

/** A prompt that is on its way to an endpoint. Call one of these, once. */
export interface SentPrompt {
  /** The endpoint computed it, so it is remembered. */
  keep(at: number): void;
  /** It failed, so it leaves no trace. */
  withdraw(): void;
}

interface InFlightPrompt {
  keys: Float64Array;
  at: number;
  stamp: number;
}

/**
 * The prompts that were sent to one endpoint. One in flight counts at once, so that a burst with one prefix
 * stays together. It enters the LRU only when it has been computed, so that a failure evicts nothing.
 */
export class SentBlocks {
  #computed: BlockCache | undefined;
  readonly #inFlight = new Set<InFlightPrompt>();

  get size(): number {
    return this.#computed?.size ?? 0;
  }

  /** Where the run of held blocks that begins at `start` ends. Prompts in flight count if sent after `since`. */
  matched(keys: Float64Array, start = 0, since = Number.NEGATIVE_INFINITY): number {
    let end = this.#computed?.matched(keys, start) ?? start;
    for (const prompt of this.#inFlight) {
      if (end === keys.length) break;
      if (prompt.keys[end] === keys[end] && prompt.at > since)
        end = firstMissing(end, keys.length, (i) => prompt.keys[i] === keys[i]);
    }
    return end;
  }

  /** What the prompt that last held `keys[index]` was added with. */
  stampAt(keys: Float64Array, index: number): number | undefined {
    const key = keys[index] as number;
    const inFlight = this.#inFlight.values().find((prompt) => prompt.keys[index] === key);
    return inFlight?.stamp ?? this.#computed?.stampOf(key);
  }

  add(keys: Float64Array, at: number, capacity: number, stamp = 0): SentPrompt {
    const prompt = { keys, at, stamp };
    this.#inFlight.add(prompt);
    return {
      keep: () => {
        if (this.#inFlight.delete(prompt)) this.#sized(capacity).add(keys, stamp);
      },
      withdraw: () => this.#inFlight.delete(prompt),
    };
  }

  delete(key: number): void {
    this.#computed?.delete(key);
  }

  /** Prompts in flight stay: they may yet be computed. */
  clear(): void {
    this.#computed = undefined;
  }

  /** Frees what is far over the limit. */
  fit(limit: number): void {
    if (this.#computed && this.#computed.capacity > 2 * limit) this.#computed = this.#computed.resized(limit);
  }

  /** Resizing copies every block, so a capacity that is nearly right is left alone. */
  #sized(capacity: number): BlockCache {
    this.#computed ??= new BlockCache(capacity);
    if (Math.abs(this.#computed.capacity - capacity) > capacity / 8)
      this.#computed = this.#computed.resized(capacity);
    return this.#computed;
  }
}
