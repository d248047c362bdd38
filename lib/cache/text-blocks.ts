import { HASHINGS, keysOf } from "./block-keys.ts";

export const BYTES_PER_TOKEN = 4;
const MAX_BLOCKS = 2 ** 16;

export interface TextBlocks {
  keys: Float64Array;
  /** For each block, how many of the prompt's bytes it completes. */
  ends: Uint32Array;
  /** Of the whole prompt. */
  bytes: number;
}

/**
 * Cuts a prompt's UTF-8 into blocks, and takes each four bytes for a token. Each part starts a new block,
 * so a later turn of a conversation extends the earlier one's blocks exactly, however short the messages are.
 */
export function textBlocks(
  root: number,
  parts: readonly string[],
  blockTokens: number,
  limit: number,
): TextBlocks {
  const blockBytes = blockTokens * BYTES_PER_TOKEN;
  const lengths = parts.map((part) => Buffer.byteLength(part));
  const needed = lengths.reduce((sum, length) => sum + Math.ceil(length / blockBytes), 0);
  const ends = new Uint32Array(Math.min(needed, limit, MAX_BLOCKS));
  const tokens = new Uint32Array(ends.length * blockTokens);
  const padded = Buffer.from(tokens.buffer);
  let block = 0;
  let bytes = 0;
  for (const [i, length] of lengths.entries()) {
    if (block < ends.length) padded.write(parts[i] as string, block * blockBytes);
    for (let start = 0; start < length && block < ends.length; start += blockBytes) {
      ends[block++] = bytes + Math.min(length, start + blockBytes);
    }
    bytes += length;
  }
  return { keys: keysOf(root, HASHINGS.own.contents(tokens, blockTokens, {})), ends, bytes };
}
