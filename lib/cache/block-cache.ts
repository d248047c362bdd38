/**
 * A least-recently-used set of prompt blocks, each named by a 53-bit hash that also covers every
 * block before it. It lives in typed arrays, 20 to 24 bytes a block, so the collector never walks it.
 */
export class BlockCache {
  readonly capacity: number;
  #size = 0;
  // Slot 0 is "none" in the hash chains, and the head of the circular recency list.
  readonly #keys: Float64Array;
  readonly #older: Uint32Array;
  readonly #newer: Uint32Array;
  readonly #nextInBucket: Uint32Array;
  readonly #buckets: Uint32Array;

  constructor(capacity: number) {
    this.capacity = capacity;
    this.#keys = new Float64Array(capacity + 1);
    this.#older = new Uint32Array(capacity + 1);
    this.#newer = new Uint32Array(capacity + 1);
    this.#nextInBucket = new Uint32Array(capacity + 1);
    this.#buckets = new Uint32Array(2 ** Math.ceil(Math.log2(capacity)));
  }

  get size(): number {
    return this.#size;
  }

  /** How many leading blocks are held. `add` keeps no block without its parent, so bisection finds it. */
  matched(blocks: readonly number[]): number {
    let low = 0;
    let high = blocks.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#find(blocks[middle] as number)) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** Last block first, so that a prompt is evicted from its end, as in vLLM. */
  add(blocks: readonly number[]): void {
    for (let i = Math.min(blocks.length, this.capacity) - 1; i >= 0; i--) this.#touch(blocks[i] as number);
  }

  /** A copy with another capacity, holding the most recently used blocks. */
  resized(capacity: number): BlockCache {
    const copy = new BlockCache(capacity);
    for (let slot = this.#newer[0] as number; slot !== 0; slot = this.#newer[slot] as number) {
      copy.#touch(this.#keys[slot] as number);
    }
    return copy;
  }

  #bucketOf(key: number): number {
    return key & (this.#buckets.length - 1);
  }

  #find(key: number): number {
    let slot = this.#buckets[this.#bucketOf(key)] as number;
    while (slot !== 0 && this.#keys[slot] !== key) slot = this.#nextInBucket[slot] as number;
    return slot;
  }

  #touch(key: number): void {
    let slot = this.#find(key);
    if (slot !== 0) {
      this.#unlink(slot);
    } else {
      slot = this.#size < this.capacity ? ++this.#size : this.#evict();
      const bucket = this.#bucketOf(key);
      this.#keys[slot] = key;
      this.#nextInBucket[slot] = this.#buckets[bucket] as number;
      this.#buckets[bucket] = slot;
    }
    const newest = this.#older[0] as number;
    this.#older[slot] = newest;
    this.#newer[slot] = 0;
    this.#newer[newest] = slot;
    this.#older[0] = slot;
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
    const bucket = this.#bucketOf(this.#keys[oldest] as number);
    const following = this.#nextInBucket[oldest] as number;
    let previous = this.#buckets[bucket] as number;
    if (previous === oldest) {
      this.#buckets[bucket] = following;
    } else {
      while (this.#nextInBucket[previous] !== oldest) previous = this.#nextInBucket[previous] as number;
      this.#nextInBucket[previous] = following;
    }
    return oldest;
  }
}
