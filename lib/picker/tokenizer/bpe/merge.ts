// Merges a word's tokens in place: always the pair of lowest rank, and of equals the leftmost.
import { MERGED, type MergeTable, RANK, slotOf } from "./merge-table.ts";

/** Up to this many tokens, rescanning for the best pair is quicker than keeping a heap. */
const SCAN_LIMIT = 48;
/** A heap entry is rank * POSITIONS + position, so that numeric order is merge order. */
const POSITIONS: number = 2 ** 26;

const pairSlots = new Int32Array(SCAN_LIMIT);

/** Takes the first `length` of `ids`, and returns how many are left. */
export function merge(table: MergeTable, ids: Int32Array, length: number): number {
  return length <= SCAN_LIMIT ? mergeByScan(table, ids, length) : mergeByHeap(table, ids, length);
}

function pairAt(table: MergeTable, ids: Int32Array, left: number, right: number): number {
  return slotOf(table, ids[left] as number, ids[right] as number);
}

function mergeByScan(table: MergeTable, ids: Int32Array, length: number): number {
  for (let at = 0; at < length - 1; at++) pairSlots[at] = pairAt(table, ids, at, at + 1);
  for (let left = length; ; left--) {
    let best = -1;
    let bestRank = 0x7fffffff;
    for (let at = 0; at < left - 1; at++) {
      const rank = table[(pairSlots[at] as number) + RANK] as number;
      if (rank >= 0 && rank < bestRank) {
        best = at;
        bestRank = rank;
      }
    }
    if (best < 0) return left;

    ids[best] = table[(pairSlots[best] as number) + MERGED] as number;
    for (let at = best + 1; at < left - 1; at++) {
      ids[at] = ids[at + 1] as number;
      pairSlots[at] = pairSlots[at + 1] as number;
    }
    if (best > 0) pairSlots[best - 1] = pairAt(table, ids, best - 1, best);
    if (best < left - 2) pairSlots[best] = pairAt(table, ids, best, best + 1);
  }
}

/** The tokens form a linked list. A merged-away one becomes -1, and a stale heap entry is known by its rank. */
function mergeByHeap(table: MergeTable, ids: Int32Array, length: number): number {
  const next = new Int32Array(length).map((_, at) => at + 1);
  const previous = next.map((after) => after - 2);
  const heap: number[] = [];
  const offer = (left: number): void => {
    if (left < 0 || next[left] === length) return;
    const rank = table[pairAt(table, ids, left, next[left] as number) + RANK] as number;
    if (rank >= 0) push(heap, rank * POSITIONS + left);
  };
  for (let at = 0; at < length; at++) offer(at);

  while (heap.length > 0) {
    const entry = pop(heap);
    const rank = Math.floor(entry / POSITIONS);
    const left = entry - rank * POSITIONS;
    const right = next[left] as number;
    if (ids[left] === -1 || right === length) continue;
    const slot = pairAt(table, ids, left, right);
    if (table[slot + RANK] !== rank) continue;

    const after = next[right] as number;
    ids[left] = table[slot + MERGED] as number;
    ids[right] = -1;
    next[left] = after;
    if (after < length) previous[after] = left;
    offer(previous[left] as number);
    offer(left);
  }

  let kept = 0;
  for (let at = 0; at < length; at = next[at] as number) ids[kept++] = ids[at] as number;
  return kept;
}

function push(heap: number[], entry: number): void {
  let at = heap.length;
  for (; at > 0 && (heap[(at - 1) >> 1] as number) > entry; at = (at - 1) >> 1) {
    heap[at] = heap[(at - 1) >> 1] as number;
  }
  heap[at] = entry;
}

function pop(heap: number[]): number {
  const least = heap[0] as number;
  const last = heap.pop() as number;
  let at = 0;
  for (let child = 1; child < heap.length; child = 2 * at + 1) {
    if (child + 1 < heap.length && (heap[child + 1] as number) < (heap[child] as number)) child++;
    if ((heap[child] as number) >= last) break;
    heap[at] = heap[child] as number;
    at = child;
  }
  if (heap.length > 0) heap[at] = last;
  return least;
}
