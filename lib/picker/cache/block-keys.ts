// A block's content is a hash of its tokens. Its key chains that to the key of the block before it.
// Both are 53-bit numbers, made with 32-bit arithmetic: a BigInt would cost an allocation for each block.
import type { IHasher } from "hash-wasm";

/** What sets two equal runs of tokens apart in an engine's cache. */
export interface CacheNamespace {
  lora?: string;
  cacheSalt?: string;
}

export interface Hashing {
  /** Loads the namespace's hasher. Await it until it returns undefined, then call `contents` at once. */
  prepare?(namespace: CacheNamespace): Promise<void> | undefined;
  /** The content hash of each full block. */
  contents(tokens: Uint32Array, blockSize: number, namespace: CacheNamespace): Float64Array;
  /** The key that a prompt's first block chains to. */
  root(namespace: CacheNamespace): number;
}

const TWO_32 = 2 ** 32;

/** Mixes two 32-bit words into 53 bits, each of which depends on both. */
function fold(first: number, second: number): number {
  let a = Math.imul(first ^ (first >>> 16), 0x85ebca6b);
  let b = Math.imul(second ^ a ^ (a >>> 13), 0xc2b2ae35);
  a = Math.imul(a ^ b ^ (b >>> 16), 0x9e3779b1);
  b = Math.imul(b ^ a ^ (a >>> 15), 0x27d4eb2f);
  return (a >>> 11) * TWO_32 + ((b ^ (b >>> 16)) >>> 0);
}

const wide = new BigUint64Array(1);
const halves = new Uint32Array(wide.buffer);

/** A 64-bit hash as a number. Its signed and unsigned forms give the same. */
export function foldTo53Bits(hash: bigint): number {
  wide[0] = hash;
  return fold(halves[0] as number, halves[1] as number);
}

export function chain(parent: number, content: number): number {
  return fold(
    Math.imul(parent | 0, 0x01000193) + (content | 0),
    (parent / TWO_32) ^ Math.imul(content / TWO_32, 0x2545f491),
  );
}

export function keysOf(root: number, contents: Float64Array): Float64Array {
  const keys = new Float64Array(contents.length);
  for (let i = 0, key = root; i < keys.length; i++) {
    key = chain(key, contents[i] as number);
    keys[i] = key;
  }
  return keys;
}

const own: Hashing = {
  contents(tokens, blockSize) {
    const contents = new Float64Array(Math.floor(tokens.length / blockSize));
    for (let block = 0; block < contents.length; block++) {
      let a = 0x165667b1;
      let b = 0x61c88647;
      const end = (block + 1) * blockSize;
      // The two halves take a token each, so that the processor can overlap them, and then mix.
      for (let i = block * blockSize; i < end; i += 2) {
        a = Math.imul(a ^ (tokens[i] as number), 0x9e3779b1);
        b = Math.imul(b ^ (i + 1 < end ? (tokens[i + 1] as number) : 0), 0x85ebca77);
        a ^= (b >>> 15) | (b << 17);
        b = (b + ((a >>> 11) | (a << 21))) | 0;
      }
      contents[block] = fold(a, b);
    }
    return contents;
  },
  root: ({ lora = "", cacheSalt = "" }) => foldTo53Bits(Bun.hash.wyhash(cacheSalt, Bun.hash.wyhash(lora))),
};

/** Bun's own XXH3 cuts its seed to 32 bits. The library's takes all 64, but has to be made for each seed. */
const seededHashers = new Map<bigint, IHasher>();
/** Bounds memory: a hasher takes 128 KiB, and clients choose the salts that select one. */
const MAX_HASHERS = 128;

function dynamoSeed({ lora, cacheSalt }: CacheNamespace): bigint {
  const offset = (text: string | undefined, seed: bigint): bigint =>
    text ? Bun.hash.xxHash3(text, seed) : 0n;
  return BigInt.asUintN(64, 1337n + offset(lora, 0n) + offset(cacheSalt, 1n));
}

async function addHasher(seed: bigint): Promise<void> {
  const { createXXHash3 } = await import("hash-wasm");
  seededHashers.set(seed, await createXXHash3(Number(BigInt.asUintN(32, seed)), Number(seed >> 32n)));
  if (seededHashers.size > MAX_HASHERS) seededHashers.delete(seededHashers.keys().next().value as bigint);
}

/** Dynamo's events carry no tokens, so its hash of them has to be matched. The namespace is in the seed. */
const dynamo: Hashing = {
  prepare(namespace) {
    const seed = dynamoSeed(namespace);
    return seed < TWO_32 || seededHashers.has(seed) ? undefined : addHasher(seed);
  },
  contents(tokens, blockSize, namespace) {
    const seed = dynamoSeed(namespace);
    const hasher = seededHashers.get(seed) as IHasher;
    const hash = (block: Uint32Array): bigint =>
      seed < TWO_32 ? Bun.hash.xxHash3(block, seed) : BigInt(`0x${hasher.init().update(block).digest()}`);
    const contents = new Float64Array(Math.floor(tokens.length / blockSize));
    for (let block = 0; block < contents.length; block++) {
      contents[block] = foldTo53Bits(hash(tokens.subarray(block * blockSize, (block + 1) * blockSize)));
    }
    return contents;
  },
  root: () => 0,
};

export const HASHINGS = { own, dynamo };

export const BYTES_PER_TOKEN = 4;
const MAX_BLOCKS = 2 ** 16;

/** A part of a prompt, such as a message. It may come in pieces, so that a long text is not copied to join them. */
export type PromptPart = string | readonly string[];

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
  parts: readonly PromptPart[],
  blockTokens: number,
  limit: number,
): TextBlocks {
  const blockBytes = blockTokens * BYTES_PER_TOKEN;
  const pieces = parts.map((part) => (typeof part === "string" ? [part] : part));
  const lengths = pieces.map((each) => each.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0));
  const needed = lengths.reduce((sum, length) => sum + Math.ceil(length / blockBytes), 0);
  const ends = new Uint32Array(Math.min(needed, limit, MAX_BLOCKS));
  const tokens = zeroedScratch(ends.length * blockTokens);
  const padded = Buffer.from(tokens.buffer, 0, tokens.byteLength);
  let block = 0;
  let bytes = 0;
  for (const [i, length] of lengths.entries()) {
    let at = block * blockBytes;
    for (const piece of pieces[i] ?? []) if (at < padded.length) at += padded.write(piece, at);
    for (let start = 0; start < length && block < ends.length; start += blockBytes) {
      ends[block++] = bytes + Math.min(length, start + blockBytes);
    }
    bytes += length;
  }
  return { keys: keysOf(root, HASHINGS.own.contents(tokens, blockTokens, {})), ends, bytes };
}

/** The keys of a whole prompt's text, with an estimate of its tokens. */
export function promptTextKeys(
  model: string,
  { cacheSalt, parts }: { cacheSalt: string; parts: readonly PromptPart[] },
  blockTokens: number,
): { keys: Float64Array; tokens: number } {
  const { keys, bytes } = textBlocks(own.root({ lora: model, cacheSalt }), parts, blockTokens, MAX_BLOCKS);
  return { keys, tokens: Math.ceil(bytes / BYTES_PER_TOKEN) };
}

/** Grows to the longest prompt so far. New memory for each long prompt would cost more than hashing it. */
let scratch = new Uint32Array();

/** Valid until the next call. */
function zeroedScratch(length: number): Uint32Array {
  if (length > scratch.length) scratch = new Uint32Array(length);
  return scratch.subarray(0, length).fill(0);
}

/** The first index from `start` up to `end` that is not held, given that none after it is held either. */
export function firstMissing(start: number, end: number, isHeld: (index: number) => boolean): number {
  // Most endpoints hold nothing of most prompts.
  if (start >= end || !isHeld(start)) return start;
  let low = start + 1;
  let high = end;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isHeld(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
