/** Open addressing over pairs of ids. A slot holds left, right, rank and the merged id; left is -1 if unused. */
export type MergeTable = Int32Array;

export const RANK = 2;
export const MERGED = 3;
const SLOT = 4;

/** A power-of-two table that both threads can read, filled with -1 and at most three quarters full. */
export function sharedTable(entries: number, width: number): Int32Array {
  const slots = 2 ** Math.ceil(Math.log2(entries / 0.75 + 2));
  return new Int32Array(new SharedArrayBuffer(4 * width * slots)).fill(-1);
}

/** Undefined if a merge is malformed or names an unknown token, which the library then reports. */
export function buildMergeTable(merges: unknown[], idOf: (token: string) => number): MergeTable | undefined {
  const table = sharedTable(merges.length, SLOT);
  for (const [rank, merge] of merges.entries()) {
    const pair = typeof merge === "string" ? merge.split(" ") : merge;
    if (!Array.isArray(pair) || pair.length !== 2) return undefined;
    const [left, right, merged] = [idOf(pair[0]), idOf(pair[1]), idOf(pair[0] + pair[1])];
    if (left < 0 || right < 0 || merged < 0) return undefined;
    table.set([left, right, rank, merged], slotOf(table, left, right));
  }
  return table;
}

/** Where the pair is, or the unused slot where it would go. There the rank reads -1. */
export function slotOf(table: MergeTable, left: number, right: number): number {
  const mask = table.length - 1;
  const mixed = Math.imul(left, 0x9e3779b1) ^ Math.imul(right, 0x85ebca6b);
  let slot = ((mixed ^ (mixed >>> 15)) * SLOT) & mask;
  while (table[slot] !== -1 && (table[slot] !== left || table[slot + 1] !== right))
    slot = (slot + SLOT) & mask;
  return slot;
}
