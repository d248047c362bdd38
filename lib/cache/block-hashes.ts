/**
 * Chained hashes of a text's blocks, for a BlockCache. Each part starts a new block, so a later turn
 * of a conversation extends the earlier one's blocks exactly, however short the messages are.
 */
export function hashBlocks(
  root: string,
  parts: readonly string[],
  blockLength: number,
  limit: number,
): number[] {
  const blocks: number[] = [];
  let hash = Bun.hash.wyhash(root);
  for (const part of parts) {
    for (let start = 0; start < part.length && blocks.length < limit; start += blockLength) {
      hash = Bun.hash.wyhash(part.slice(start, start + blockLength), hash);
      blocks.push(Number(BigInt.asUintN(53, hash)));
    }
  }
  return blocks;
}
