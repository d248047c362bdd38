import type { CacheEvent } from "../../picker/cache/events.ts";

export interface Block {
  /** The hash of the block's tokens and all before them. */
  readonly hash: number;
  /** How many running requests use it. */
  users: number;
}

/**
 * A prefix cache that behaves as vLLM's block pool does: only full blocks are cached, a block in use is never
 * evicted, and a request frees its blocks last first. It shares no code with the picker's index, so that a
 * mistake in either shows as a disagreement.
 */
export class KvCache {
  readonly #capacity: number;
  readonly #blockSize: number;
  readonly #onEvents: ((events: CacheEvent[]) => void) | undefined;
  readonly #blocks = new Map<number, Block>();
  /** The blocks that no request uses, the next to be evicted first. */
  readonly #free = new Set<Block>();

  constructor(capacity: number, blockSize: number, onEvents?: (events: CacheEvent[]) => void) {
    this.#capacity = capacity;
    this.#blockSize = blockSize;
    this.#onEvents = onEvents;
  }

  /** Takes the cached blocks that the tokens begin with into use. */
  acquire(tokens: Uint32Array): Block[] {
    const held: Block[] = [];
    this.#extend(tokens, held);
    return held;
  }

  /** Caches the rest of the tokens' blocks, and adds them to those that the request holds. */
  store(tokens: Uint32Array, held: Block[]): void {
    this.#extend(tokens, held);
    const known = held.length;
    const evicted: number[] = [];
    const victims = this.#free.values();
    while (held.length < Math.floor(tokens.length / this.#blockSize)) {
      if (this.#blocks.size >= this.#capacity) {
        const victim = victims.next().value;
        if (!victim) break;
        this.#free.delete(victim);
        this.#blocks.delete(victim.hash);
        evicted.push(victim.hash);
      }
      const block = { hash: this.#nextHash(tokens, held), users: 1 };
      this.#blocks.set(block.hash, block);
      held.push(block);
    }
    if (held.length === known || !this.#onEvents) return;
    const stored: CacheEvent = {
      type: "stored",
      handles: held.slice(known).map(({ hash }) => hash),
      parent: held[known - 1]?.hash,
      tokens: tokens.subarray(known * this.#blockSize, held.length * this.#blockSize),
      blockSize: this.#blockSize,
    };
    this.#onEvents(evicted.length > 0 ? [{ type: "removed", handles: evicted }, stored] : [stored]);
  }

  release(held: readonly Block[]): void {
    for (const block of held.toReversed()) if (--block.users === 0) this.#free.add(block);
  }

  #extend(tokens: Uint32Array, held: Block[]): void {
    while (held.length < Math.floor(tokens.length / this.#blockSize)) {
      const block = this.#blocks.get(this.#nextHash(tokens, held));
      if (!block) return;
      block.users++;
      this.#free.delete(block);
      held.push(block);
    }
  }

  #nextHash(tokens: Uint32Array, held: readonly Block[]): number {
    const own = tokens.subarray(held.length * this.#blockSize, (held.length + 1) * this.#blockSize);
    return Number(Bun.hash.wyhash(own, BigInt(held.at(-1)?.hash ?? 0)) >> 11n);
  }
}
