import { chain, type Hashing } from "./block-keys.ts";
import { BlockTree } from "./block-tree.ts";
import type { DropReason, Removed, Stored } from "./events.ts";
import type { PendingPicks } from "./pending-picks.ts";

/** What placing a stored block needs from its endpoint. */
export interface Placing {
  blockSize: number;
  hashing: Hashing;
  maxBlocks: number;
  pending: Pick<PendingPicks, "locate">;
}

/** The blocks that one data-parallel rank's events have announced. */
export class AnnouncedBlocks {
  tree: BlockTree = new BlockTree();
  /** Every event since the cache was last empty is in the tree, so every new prompt must cause one. */
  isWhole = false;
  /** The last block that could not be placed. Its children cannot be either. */
  #orphan: number | undefined;

  reset(isWhole: boolean): void {
    this.tree = new BlockTree();
    this.isWhole = isWhole;
  }

  store(event: Stored, { blockSize, hashing, maxBlocks, pending }: Placing): DropReason | undefined {
    const { tree } = this;
    const { handles, tokens, tier, opaqueFrom = handles.length } = event;
    if (this.#isReuseReport(event)) return undefined;
    // A lower tier may name its blocks by their hashes alone, or cut them to another size.
    if (!event.contents && (!tokens?.length || event.blockSize !== blockSize)) {
      const slots = handles.map((handle) => tree.slotOf(handle)).filter(Boolean);
      for (const slot of slots) tree.copy(slot, tier);
      return slots.length > 0 ? undefined : "unknown-parent";
    }
    const contents = event.contents ?? hashing.contents(tokens as Uint32Array, blockSize, event);
    if (contents.length !== handles.length) return "malformed";

    tree.makeRoom(handles.length, maxBlocks);
    let slot = event.parent === undefined ? 0 : tree.slotOf(event.parent);
    const isOrphan = event.parent !== undefined && slot === 0;
    // The parent was stored before we listened. A prompt that we have just sent may show what it is.
    const ancestors = isOrphan && event.parent !== this.#orphan ? pending.locate(contents) : undefined;
    if (isOrphan && !ancestors) {
      this.#orphan = handles.at(-1);
      return "unknown-parent";
    }
    if (!tree.reserve(handles.length + (ancestors?.length ?? 0), maxBlocks)) return "index-full";
    if (ancestors) slot = tree.imply(ancestors, ancestors.length, event.parent as number);

    let key = slot === 0 ? hashing.root(event) : tree.keyAt(slot);
    for (const [i, handle] of handles.entries()) {
      slot = tree.store(slot, chain(key, i < opaqueFrom ? (contents[i] as number) : handle), handle, tier);
      key = tree.keyAt(slot);
    }
    return undefined;
  }

  /** `onGone` gets the key of each block that has no copy left. */
  remove({ handles, tier, everyCopy }: Removed, onGone: (key: number) => void): void {
    const { tree } = this;
    for (const handle of handles) {
      const slot = tree.slotOf(handle);
      const key = tree.keyAt(slot);
      if (slot !== 0 && tree.remove(slot, tier, everyCopy)) onGone(key);
    }
  }

  /** With `kv_cache_report_mode: full`, vLLM announces a request's hits again, from its first block. They are no new copies. */
  #isReuseReport({ parent, tier, handles }: Stored): boolean {
    return parent === undefined && !tier && handles.every((handle) => this.tree.isOnGpu(handle));
  }
}
