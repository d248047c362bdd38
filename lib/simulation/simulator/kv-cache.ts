import type { CacheEvent } from "../../picker/cache/events.ts";

export interface Block {
  readonly hash: number;
  /** How many running requests use it. */
  users: number;
}

/** The full blocks of a prompt and its reply. */
export interface BlockChain {
  /** For each block, a hash of its tokens and all before them. */
  hashes: ArrayLike<number>;
  /** What events say the blocks contain, the same number of values for each. A replay has one id for a block. */
  tokens: Uint32Array;
}

export function chainOf(tokens: Uint32Array, blockSize: number): BlockChain {
  const hashes: number[] = [];
  for (let end = blockSize; end <= tokens.length; end += blockSize) {
    const hash = Bun.hash.wyhash(tokens.subarray(end - blockSize, end), BigInt(hashes.at(-1) ?? 0));
    hashes.push(Number(hash >> 11n));
  }
  return { hashes, tokens: tokens.subarray(0, hashes.length * blockSize) };
}

/**
 * A prefix cache that behaves as vLLM's block pool does: only full blocks are cached, a block in use is never
 * evicted, and a request frees its blocks last first. It shares no code with the picker's index, so that a
 * mistake in either shows as a disagreement.
 */
export class KvCache {
  readonly #onEvent: ((event: CacheEvent) => void) | undefined;
  readonly #blocks = new Map<number, Block>();
  /** The blocks that no request uses, the next to be evicted first. */
  readonly #free = new Set<Block>();

  constructor(onEvent?: (event: CacheEvent) => void) {
    this.#onEvent = onEvent;
  }

  get usedBlocks(): number {
    return this.#blocks.size - this.#free.size;
  }

  /** How many of the first `count` blocks a running request uses already, so that they take no more room. */
  sharedBlocks({ hashes }: BlockChain, count: number): number {
    let shared = 0;
    while (shared < count && this.#blocks.get(hashes[shared] as number)?.users) shared++;
    return shared;
  }

  /** Adds to `held` the cached blocks that follow it, until it has `count`. */
  acquire({ hashes }: BlockChain, count: number, held: Block[]): void {
    while (held.length < count) {
      const block = this.#blocks.get(hashes[held.length] as number);
      if (!block) return;
      if (block.users++ === 0) this.#free.delete(block);
      held.push(block);
    }
  }

  /** Caches the first `count` blocks, and adds them to those that the request holds. */
  store(chain: BlockChain, count: number, held: Block[]): void {
    this.acquire(chain, count, held);
    const known = held.length;
    while (held.length < count) {
      const block = { hash: chain.hashes[held.length] as number, users: 1 };
      this.#blocks.set(block.hash, block);
      held.push(block);
    }
    if (held.length === known || !this.#onEvent) return;
    const blockSize = chain.tokens.length / chain.hashes.length;
    this.#onEvent({
      type: "stored",
      handles: held.slice(known).map(({ hash }) => hash),
      parent: held[known - 1]?.hash,
      tokens: chain.tokens.subarray(known * blockSize, held.length * blockSize),
      blockSize,
    });
  }

  /** Evicts unused blocks until no more than `count` are cached. */
  evictTo(count: number): void {
    if (this.#blocks.size <= count) return;
    const handles: number[] = [];
    for (const victim of this.#free) {
      this.#free.delete(victim);
      this.#blocks.delete(victim.hash);
      handles.push(victim.hash);
      if (this.#blocks.size <= count) break;
    }
    if (handles.length > 0) this.#onEvent?.({ type: "removed", handles });
  }

  release(held: readonly Block[]): void {
    for (const block of held.toReversed()) if (--block.users === 0) this.#free.add(block);
  }
}
