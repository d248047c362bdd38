import { firstMissing } from "./bisect.ts";
import { SlotTable } from "./slot-table.ts";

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

  /** What the block was last added with. NaN if it is not held. */
  stampOf(key: number): number {
    return this.#stamps[this.#keys.find(key)] as number;
  }

  /** Last block first, so that a prompt is evicted from its end, as in vLLM. */
  add(blocks: ArrayLike<number>, stamp = 0): void {
    for (let i = Math.min(blocks.length, this.capacity) - 1; i >= 0; i--)
      this.#touch(blocks[i] as number, stamp);
  }

  /** Its slot is the next to be reused. */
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

  #touch(key: number, stamp: number): void {
    let slot = this.#keys.find(key);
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
