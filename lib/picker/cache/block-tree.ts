import { freeMemory } from "../../core/free-memory.ts";
import { chain, firstMissing } from "./block-keys.ts";
import type { Tier } from "./events.ts";
import { SlotTable } from "./slot-table.ts";

// A block's state: a count of its copies on the GPU, and three flags. Zero is a hole.
const COPIES = 0x1f;
const IN_TIER = { host: 0x20, disk: 0x40 };
const OFFLOADED = IN_TIER.host | IN_TIER.disk;
/** The block was never announced, but must be cached because its child was. */
const IMPLIED = 0x80;
/** Bounds a hash chain. Beyond this many blocks with one key, new ones get keys that no prompt matches. */
const MAX_KEY_COLLISIONS = 16;
/** The share of a block's prefill that loading it from a tier saves. These are the weights of Dynamo's router. */
const TIER_WORTH = { host: 0.75, disk: 0.25 };

/** The fastest place that has the block, if that is not the GPU. */
function onlyTier(state: number): Tier | undefined {
  if (state === 0 || state & ~OFFLOADED) return undefined;
  return state & IN_TIER.host ? "host" : "disk";
}

/**
 * The blocks that one engine has announced, at about 42 bytes each. A removed block stays, as a hole,
 * for as long as it has children. Every block therefore has its parent, and bisection finds a prefix.
 */
export class BlockTree {
  #size = 0;
  #holes = 0;
  /** The number of blocks whose fastest copy is in each tier. */
  readonly #onlyIn = { host: 0, disk: 0 };
  #used = 0;
  /** Free slots are chained through `parents`. */
  #free = 0;
  #keys = new SlotTable(0);
  #handles = new SlotTable(0);
  #parents = new Uint32Array(1);
  #children = new Uint32Array(1);
  #states = new Uint8Array(1);

  /** The number of blocks, holes included. */
  get size(): number {
    return this.#size;
  }

  get held(): number {
    return this.#size - this.#holes;
  }

  get capacity(): number {
    return this.#states.length - 1;
  }

  /** The slot of the block with this engine hash, or 0. */
  slotOf(handle: number): number {
    return this.#handles.find(handle);
  }

  isOnGpu(handle: number): boolean {
    return ((this.#states[this.slotOf(handle)] as number) & COPIES) > 0;
  }

  keyAt(slot: number): number {
    return this.#keys.hashAt(slot);
  }

  /** How many leading blocks are held. */
  matched(keys: ArrayLike<number>): number {
    const known = this.#known(keys, keys.length);
    if (known === 0 || this.#holes === 0) return known;
    let held = known;
    let slot = this.#keys.find(keys[known - 1] as number);
    for (let depth = known - 1; slot !== 0 && depth >= 0; depth--) {
      if (this.#states[slot] === 0) held = depth;
      slot = this.#parents[slot] as number;
    }
    return held;
  }

  /** How much less the first `count` blocks are worth than if all were on the GPU, in blocks. They must be held. */
  discount(keys: ArrayLike<number>, count: number): number {
    if (count === 0 || this.#onlyIn.host + this.#onlyIn.disk === 0) return 0;
    let lost = 0;
    for (
      let slot = this.#keys.find(keys[count - 1] as number);
      slot !== 0;
      slot = this.#parents[slot] as number
    ) {
      const tier = onlyTier(this.#states[slot] as number);
      if (tier) lost += 1 - TIER_WORTH[tier];
    }
    return lost;
  }

  /**
   * A full tree forgets its slowest tier, which may never report a removal, so that new blocks still fit.
   * It reads every block, so a tier must hold a good part of them.
   */
  makeRoom(blocks: number, limit: number): void {
    for (const tier of ["disk", "host"] as const) {
      if (this.#size + blocks <= limit) return;
      if (this.#onlyIn[tier] <= this.#size / 8) continue;
      for (let slot = 1; slot <= this.#used; slot++) {
        if (onlyTier(this.#states[slot] as number) !== tier) continue;
        this.#setState(slot, 0);
        this.#prune(slot);
      }
    }
  }

  /** Grows to take more blocks, unless that makes over `limit` in all. */
  reserve(blocks: number, limit: number): boolean {
    const needed = this.#size + blocks;
    if (needed > limit) return false;
    if (needed <= this.capacity) return true;
    const capacity = Math.min(limit, Math.ceil(1.25 * needed) + 256);
    const grown = <A extends Uint32Array | Uint8Array>(from: A, to: A): A => {
      to.set(from);
      freeMemory(from);
      return to;
    };
    this.#keys = this.#keys.grown(capacity);
    this.#handles = this.#handles.grown(capacity);
    this.#parents = grown(this.#parents, new Uint32Array(capacity + 1));
    this.#children = grown(this.#children, new Uint32Array(capacity + 1));
    this.#states = grown(this.#states, new Uint8Array(capacity + 1));
    return true;
  }

  /** Adds a copy of a block below the slot `parent`, and returns its slot. Room must be reserved. */
  store(parent: number, key: number, handle: number, tier?: Tier): number {
    let slot = this.slotOf(handle);
    if (slot === 0) {
      slot = this.#keys.find(key);
      // An announced block of this key differs in something that events do not show, so it stays.
      const isCrowded = slot !== 0 && this.#keys.count(key) >= MAX_KEY_COLLISIONS;
      if (this.#states[slot] !== IMPLIED) slot = this.#insert(parent, isCrowded ? chain(key, handle) : key);
      this.#name(slot, handle);
    }
    this.copy(slot, tier);
    return slot;
  }

  copy(slot: number, tier?: Tier): void {
    const state = (this.#states[slot] as number) & ~IMPLIED;
    this.#setState(slot, tier ? state | IN_TIER[tier] : state + Number((state & COPIES) < COPIES));
  }

  /** Adds the first `count` of `keys` as implied, and returns the last one's slot. Room must be reserved. */
  imply(keys: ArrayLike<number>, count: number, lastHandle: number): number {
    const known = this.#known(keys, count);
    let slot = known > 0 ? this.#keys.find(keys[known - 1] as number) : 0;
    for (let i = known; i < count; i++) {
      slot = this.#insert(slot, keys[i] as number);
      this.#setState(slot, IMPLIED);
    }
    this.#name(slot, lastHandle);
    return slot;
  }

  /** Removes a copy of a block. Returns whether it was the last. */
  remove(slot: number, tier?: Tier, everyCopy = false): boolean {
    const state = this.#states[slot] as number;
    const copies = state & COPIES;
    const left = tier
      ? state & ~IN_TIER[tier]
      : (state & OFFLOADED) | (everyCopy ? 0 : Math.max(0, copies - 1));
    this.#setState(slot, left);
    if (left === 0) this.#prune(slot);
    return left === 0;
  }

  #known(keys: ArrayLike<number>, count: number): number {
    return firstMissing(0, count, (i) => this.#keys.find(keys[i] as number) !== 0);
  }

  #name(slot: number, handle: number): void {
    this.#handles.remove(slot);
    this.#handles.insert(slot, handle);
  }

  #setState(slot: number, state: number): void {
    this.#holes += Number(state === 0) - Number(this.#states[slot] === 0);
    const left = onlyTier(this.#states[slot] as number);
    const entered = onlyTier(state);
    if (left) this.#onlyIn[left]--;
    if (entered) this.#onlyIn[entered]++;
    this.#states[slot] = state;
  }

  #insert(parent: number, key: number): number {
    const slot = this.#free || ++this.#used;
    if (this.#free) this.#free = this.#parents[slot] as number;
    this.#keys.insert(slot, key);
    this.#parents[slot] = parent;
    this.#children[parent] = (this.#children[parent] as number) + 1;
    this.#size++;
    this.#holes++;
    return slot;
  }

  /** Frees a block, and then each ancestor, while it is childless and has no announced copy. */
  #prune(from: number): void {
    for (let slot = from; slot !== 0 && this.#children[slot] === 0; ) {
      if ((this.#states[slot] as number) & ~IMPLIED) return;
      const parent = this.#parents[slot] as number;
      this.#setState(slot, 0);
      this.#keys.remove(slot);
      this.#handles.remove(slot);
      this.#children[parent] = (this.#children[parent] as number) - 1;
      this.#parents[slot] = this.#free;
      this.#free = slot;
      this.#size--;
      this.#holes--;
      slot = parent;
    }
  }
}
