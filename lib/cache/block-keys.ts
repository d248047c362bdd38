// A block's content is a hash of its tokens. Its key chains that to the key of the block before it.
// Both are 53-bit numbers, made with 32-bit arithmetic: a BigInt would cost an allocation for each block.
import { xxh3 } from "./xxh3.ts";

/** What sets two equal runs of tokens apart in an engine's cache. */
export interface Namespace {
  lora?: string;
  cacheSalt?: string;
}

export interface Hashing {
  /** One for each full block. */
  contents(tokens: Uint32Array, blockSize: number, namespace: Namespace): Float64Array;
  /** The key that a prompt's first block chains to. */
  root(namespace: Namespace): number;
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
export function narrow(hash: bigint): number {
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
    for (let block = 0, i = 0; block < contents.length; block++) {
      let a = 0x165667b1;
      let b = 0x61c88647;
      for (const end = i + blockSize; i < end; i++) {
        const token = tokens[i] as number;
        a = Math.imul(a ^ token, 0x9e3779b1);
        a ^= a >>> 15;
        b = Math.imul(b + token, 0x85ebca77);
        b ^= b >>> 13;
      }
      contents[block] = fold(a, b);
    }
    return contents;
  },
  root: ({ lora = "", cacheSalt = "" }) => narrow(Bun.hash.wyhash(cacheSalt, Bun.hash.wyhash(lora))),
};

/** Dynamo's events carry no tokens, so its hash of them has to be matched. The namespace is in the seed. */
const dynamo: Hashing = {
  contents(tokens, blockSize, { lora, cacheSalt }) {
    const offset = (text: string | undefined, seed: bigint): bigint =>
      text ? Bun.hash.xxHash3(text, seed) : 0n;
    const seed = BigInt.asUintN(64, 1337n + offset(lora, 0n) + offset(cacheSalt, 1n));
    const hash = xxh3(seed);
    const contents = new Float64Array(Math.floor(tokens.length / blockSize));
    for (let block = 0; block < contents.length; block++) {
      contents[block] = narrow(hash(tokens.subarray(block * blockSize, (block + 1) * blockSize)));
    }
    return contents;
  },
  root: () => 0,
};

export const HASHINGS = { own, dynamo };
