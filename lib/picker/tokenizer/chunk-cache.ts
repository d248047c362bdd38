import type { PackedIds } from "./packed-ids.ts";

const WAYS = 4;
const UNITS_PER_SLOT = 64;
const STARTS_MID_CHARACTER = /^[\udc00-\udfff]/;

/**
 * The ids of chunks seen before, in fixed memory and with none of their text. Ids lie in a ring, where
 * the newest overwrite the oldest; a chunk that is used as it nears the end is written again.
 */
export class ChunkCache {
  readonly #ring: Uint16Array;
  readonly #keys: Float64Array;
  /** Counted in units ever written, so that a slot whose ids are gone can tell. */
  readonly #starts: Float64Array;
  readonly #lengths: Uint32Array;
  /** The hash seed is random, so that no client can make its chunk collide with another's. */
  readonly #seed: bigint = crypto.getRandomValues(new BigUint64Array(1))[0] ?? 0n;
  #written: number;

  /** `capacity` is in 16-bit units, and a power of two. */
  constructor(capacity: number) {
    this.#ring = new Uint16Array(capacity);
    this.#keys = new Float64Array(capacity / UNITS_PER_SLOT);
    this.#starts = new Float64Array(this.#keys.length);
    this.#lengths = new Uint32Array(this.#keys.length);
    // Starting two laps into the ring makes an unused slot read as overwritten.
    this.#written = 2 * capacity;
  }

  keyOf(pieces: readonly string[]): number {
    // The hash is of UTF-8, in which all halves of surrogate pairs look the same.
    const texts = pieces.some((piece) => STARTS_MID_CHARACTER.test(piece)) ? [pieces.join("")] : pieces;
    return Number(texts.reduce((seed, text) => Bun.hash.wyhash(text, seed), this.#seed) >> 11n);
  }

  /** A view, which later writes overwrite once they come to an eighth of the capacity. */
  get(key: number): PackedIds | undefined {
    const capacity = this.#ring.length;
    const slot = this.#slotFor(key);
    const start = this.#starts[slot] as number;
    const age = this.#written - start;
    if (this.#keys[slot] !== key || age > capacity) return undefined;
    const offset = start % capacity;
    const ids = this.#ring.subarray(offset, offset + (this.#lengths[slot] as number));
    return age > 0.75 * capacity ? this.set(key, ids) : ids;
  }

  set(key: number, ids: PackedIds): PackedIds {
    const capacity = this.#ring.length;
    if (ids.length > capacity / 8) return ids;
    const room = capacity - (this.#written % capacity);
    if (ids.length > room) this.#written += room;
    const offset = this.#written % capacity;
    this.#ring.set(ids, offset);

    const slot = this.#slotFor(key);
    this.#keys[slot] = key;
    this.#starts[slot] = this.#written;
    this.#lengths[slot] = ids.length;
    this.#written += ids.length;
    return this.#ring.subarray(offset, offset + ids.length);
  }

  /** The slot that holds the key, or else the oldest of those that it may take. */
  #slotFor(key: number): number {
    const first = (key * WAYS) & (this.#keys.length - 1);
    let oldest = first;
    for (let slot = first; slot < first + WAYS; slot++) {
      if (this.#keys[slot] === key) return slot;
      if ((this.#starts[slot] as number) < (this.#starts[oldest] as number)) oldest = slot;
    }
    return oldest;
  }
}
