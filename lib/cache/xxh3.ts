// XXH3-64 of whole 32-bit words. Bun has it natively, but cuts the seed to 32 bits.
const SECRET = Buffer.from(
  "b8fe6c3923a44bbe7c01812cf721ad1cded46de9839097db7240a4a4b7b3671fcb79e64eccc0e578825ad07dccff7221" +
    "b8084674f743248ee03590e6813a264c3c2852bb91c300cb88d0658b1b532ea371644897a20df94e3819ef46a9deacd8" +
    "a8fa763fe39c343ff9dcbbc7c70b4f1d8a51e04bcdb45931c89f7ec9d9787364eac5ac8334d3ebc3c581a0fffa1363eb" +
    "170ddd51b7f0da49d316552629d4689e2b16be587d47a1fc8ff8b8d17ad031ce45cb3a8f95160428afd7fbcabb4b407e",
  "hex",
);
const PRIME = 0x9e3779b185ebca87n;
const ACCUMULATORS = [
  0xc2b2ae3dn,
  PRIME,
  0xc2b2ae3d27d4eb4fn,
  0x165667b19e3779f9n,
  0x85ebca77c2b2ae63n,
  0x85ebca77n,
  0x27d4eb2f165667c5n,
  0x9e3779b1n,
];

const wrap = (value: bigint): bigint => BigInt.asUintN(64, value);
const word = (bytes: Buffer, offset: number): bigint => bytes.readBigUInt64LE(offset);

export function xxh3(seed: bigint): (words: Uint32Array) => bigint {
  if (seed < 2n ** 32n) return (words) => Bun.hash.xxHash3(words, seed);
  const seeded = Buffer.alloc(SECRET.length);
  for (let at = 0; at < SECRET.length; at += 8) {
    seeded.writeBigUInt64LE(wrap(word(SECRET, at) + (at % 16 ? -seed : seed)), at);
  }
  return (words) => {
    const input = Buffer.from(words.buffer, words.byteOffset, words.byteLength);
    if (input.length <= 8) return upTo8(input, seed);
    if (input.length <= 16) return upTo16(input, seed);
    return input.length <= 240 ? upTo240(input, seed) : long(input, seeded);
  };
}

function swap(value: bigint): bigint {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64LE(value);
  return bytes.readBigUInt64BE();
}

function foldedProduct(a: bigint, b: bigint): bigint {
  const product = a * b;
  return wrap(product) ^ (product >> 64n);
}

function avalanche(value: bigint): bigint {
  const sum = wrap(value);
  const mixed = wrap((sum ^ (sum >> 37n)) * 0x165667919e3779f9n);
  return mixed ^ (mixed >> 32n);
}

function upTo8(input: Buffer, seed: bigint): bigint {
  const mask = wrap((word(SECRET, 8) ^ word(SECRET, 16)) - (seed ^ swap(seed & 0xffffffffn)));
  let hash = ((BigInt(input.readUInt32LE(0)) << 32n) + BigInt(input.readUInt32LE(input.length - 4))) ^ mask;
  hash ^= wrap(hash << 49n) ^ (hash >> 15n) ^ wrap(hash << 24n) ^ (hash >> 40n);
  hash = wrap(hash * 0x9fb21c651e98df25n);
  hash = wrap((hash ^ ((hash >> 35n) + BigInt(input.length))) * 0x9fb21c651e98df25n);
  return hash ^ (hash >> 28n);
}

function upTo16(input: Buffer, seed: bigint): bigint {
  const low = word(input, 0) ^ wrap((word(SECRET, 24) ^ word(SECRET, 32)) + seed);
  const high = word(input, input.length - 8) ^ wrap((word(SECRET, 40) ^ word(SECRET, 48)) - seed);
  return avalanche(BigInt(input.length) + swap(low) + high + foldedProduct(low, high));
}

function upTo240(input: Buffer, seed: bigint): bigint {
  const { length } = input;
  const mix = (at: number, secretAt: number): bigint =>
    foldedProduct(
      word(input, at) ^ wrap(word(SECRET, secretAt) + seed),
      word(input, at + 8) ^ wrap(word(SECRET, secretAt + 8) - seed),
    );
  let sum = BigInt(length) * PRIME;
  if (length <= 128) {
    for (let at = 0; 2 * at < length; at += 16) sum += mix(at, 2 * at) + mix(length - at - 16, 2 * at + 16);
    return avalanche(sum);
  }
  for (let at = 0; at < 128; at += 16) sum += mix(at, at);
  sum = avalanche(sum);
  for (let at = 128; at + 16 <= length; at += 16) sum += mix(at, at - 125);
  return avalanche(sum + mix(length - 16, 119));
}

function long(input: Buffer, secret: Buffer): bigint {
  const lanes = BigUint64Array.from(ACCUMULATORS);
  const lane = (index: number): bigint => lanes[index] as bigint;
  const addStripe = (at: number, secretAt: number): void => {
    for (let i = 0; i < 8; i++) {
      const keyed = word(input, at + 8 * i) ^ word(secret, secretAt + 8 * i);
      lanes[i] = lane(i) + (keyed & 0xffffffffn) * (keyed >> 32n) + word(input, at + 8 * (i ^ 1));
    }
  };
  for (let stripe = 0; 64 * (stripe + 1) < input.length; stripe++) {
    addStripe(64 * stripe, 8 * (stripe % 16));
    if (stripe % 16 < 15) continue;
    for (let i = 0; i < 8; i++)
      lanes[i] = (lane(i) ^ (lane(i) >> 47n) ^ word(secret, 128 + 8 * i)) * 0x9e3779b1n;
  }
  addStripe(input.length - 64, 121);
  let sum = BigInt(input.length) * PRIME;
  for (let i = 0; i < 8; i += 2) {
    sum += foldedProduct(lane(i) ^ word(secret, 11 + 8 * i), lane(i + 1) ^ word(secret, 19 + 8 * i));
  }
  return avalanche(sum);
}
