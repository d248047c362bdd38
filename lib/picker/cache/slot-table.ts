import { freeMemory } from "../../core/free-memory.ts";

/** Finds the slot that holds a 53-bit hash. Slot 0 is "none". Two slots may hold the same hash. */
export class SlotTable {
  readonly #hashes: Float64Array;
  readonly #next: Uint32Array;
  readonly #buckets: Uint32Array;

  constructor(capacity: number) {
    this.#hashes = new Float64Array(capacity + 1);
    this.#next = new Uint32Array(capacity + 1);
    this.#buckets = new Uint32Array(2 ** Math.round(Math.log2(capacity + 1)));
  }

  hashAt(slot: number): number {
    return this.#hashes[slot] as number;
  }

  find(hash: number): number {
    let slot = this.#buckets[this.#bucketOf(hash)] as number;
    while (slot !== 0 && this.#hashes[slot] !== hash) slot = this.#next[slot] as number;
    return slot;
  }

  count(hash: number): number {
    let count = 0;
    for (let slot = this.find(hash); slot !== 0; slot = this.#next[slot] as number) {
      if (this.#hashes[slot] === hash) count++;
    }
    return count;
  }

  insert(slot: number, hash: number): void {
    const bucket = this.#bucketOf(hash);
    this.#hashes[slot] = hash;
    this.#next[slot] = this.#buckets[bucket] as number;
    this.#buckets[bucket] = slot;
  }

  /** Does nothing to a slot that is not in the table. */
  remove(slot: number): void {
    const bucket = this.#bucketOf(this.hashAt(slot));
    const following = this.#next[slot] as number;
    let previous = this.#buckets[bucket] as number;
    if (previous === slot) {
      this.#buckets[bucket] = following;
      return;
    }
    while (previous !== 0 && this.#next[previous] !== slot) previous = this.#next[previous] as number;
    if (previous !== 0) this.#next[previous] = following;
  }

  /** A larger table, which replaces this one: its memory is freed. */
  grown(capacity: number): SlotTable {
    const copy = new SlotTable(capacity);
    for (const first of this.#buckets) {
      for (let slot = first; slot !== 0; slot = this.#next[slot] as number)
        copy.insert(slot, this.hashAt(slot));
    }
    for (const array of [this.#hashes, this.#next, this.#buckets]) freeMemory(array);
    return copy;
  }

  #bucketOf(hash: number): number {
    return hash & (this.#buckets.length - 1);
  }
}
