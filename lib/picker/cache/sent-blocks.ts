import { firstMissing } from "./block-keys.ts";
import { SlotTable } from "./slot-table.ts";

/** A prompt that is on its way to an endpoint. Call one of these, once. */
export interface SentPrompt {
  /** The endpoint computed it, so it is remembered. */
  keep(at: number): void;
  /** The request failed, so the prompt is forgotten. */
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

  get inFlight(): number {
    return this.#inFlight.size;
  }

  /** How many prompts in flight have the first `count` of these blocks. */
  sharers(keys: Float64Array, count: number): number {
    let sharers = 0;
    if (count > 0)
      for (const prompt of this.#inFlight) sharers += Number(prompt.keys[count - 1] === keys[count - 1]);
    return sharers;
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

  /** The stamp of the latest prompt that contained `keys[index]`. */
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

  /** Shrinks the cache if its capacity is over twice the limit. */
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

/**
 * A least-recently-used set of prompt blocks, each named by a 53-bit hash that also covers every
 * block before it. It lives in typed arrays, about 32 bytes a block, so the collector never walks it.
 */
export class BlockCache {
  readonly capacity: number;
  #size = 0;
  readonly #keys: SlotTable;
  readonly #stamps: Float64Array;
  // Slot 0 is the head of the circular recency list.
  readonly #older: Uint32Array;
  readonly #newer: Uint32Array;

  constructor(capacity: number) {
    this.capacity = capacity;
    this.#keys = new SlotTable(capacity);
    this.#stamps = new Float64Array(capacity + 1).fill(Number.NaN, 0, 1);
    this.#older = new Uint32Array(capacity + 1);
    this.#newer = new Uint32Array(capacity + 1);
  }

  get size(): number {
    return this.#size;
  }

  /** Where the run of held blocks that begins at `start` ends. `add` keeps no block without its parent. */
  matched(blocks: ArrayLike<number>, start = 0): number {
    return firstMissing(start, blocks.length, (i) => !Number.isNaN(this.stampOf(blocks[i] as number)));
  }

  /** The block's latest stamp, or NaN if it is not held. */
  stampOf(key: number): number {
    return this.#stamps[this.#keys.find(key)] as number;
  }

  /** Last block first, so that a prompt is evicted from its end, as in vLLM. */
  add(blocks: ArrayLike<number>, stamp = 0): void {
    for (let i = Math.min(blocks.length, this.capacity) - 1, next = 0; i >= 0; i--) {
      const key = blocks[i] as number;
      // A conversation's earlier turn left its blocks in this same order, which spares a search for each.
      const slot = next !== 0 && this.#keys.hashAt(next) === key ? next : this.#keys.find(key);
      next = slot && (this.#newer[slot] as number);
      this.#touch(key, stamp, slot);
    }
  }

  /** Removes a block, and makes its slot the next to be reused. */
  delete(key: number): void {
    const slot = this.#keys.find(key);
    if (slot === 0) return;
    this.#stamps[slot] = Number.NaN;
    this.#unlink(slot);
    this.#link(slot, 0, this.#newer[0] as number);
  }

  /** A copy with another capacity, holding the most recently used blocks. */
  resized(capacity: number): BlockCache {
    const copy = new BlockCache(capacity);
    for (let slot = this.#newer[0] as number; slot !== 0; slot = this.#newer[slot] as number) {
      copy.#touch(this.#keys.hashAt(slot), this.#stamps[slot] as number);
    }
    return copy;
  }

  #touch(key: number, stamp: number, found = this.#keys.find(key)): void {
    let slot = found;
    if (slot !== 0) {
      this.#unlink(slot);
    } else {
      slot = this.#size < this.capacity ? ++this.#size : this.#evict();
      this.#keys.insert(slot, key);
    }
    this.#stamps[slot] = stamp;
    this.#link(slot, this.#older[0] as number, 0);
  }

  #link(slot: number, older: number, newer: number): void {
    this.#older[slot] = older;
    this.#newer[slot] = newer;
    this.#newer[older] = slot;
    this.#older[newer] = slot;
  }

  #unlink(slot: number): void {
    const older = this.#older[slot] as number;
    const newer = this.#newer[slot] as number;
    this.#newer[older] = newer;
    this.#older[newer] = older;
  }

  #evict(): number {
    const oldest = this.#newer[0] as number;
    this.#unlink(oldest);
    this.#keys.remove(oldest);
    return oldest;
  }
}
