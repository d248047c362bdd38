/** The id, in decimal, that Dynamo gives a pod's worker under Kubernetes discovery. */
export function workerIdOf(podName: string): string {
  return BigInt.asUintN(53, hashAsRust(podName)).toString();
}

/** The same in older builds, which kept all 64 bits. */
export function olderWorkerIdOf(podName: string): string {
  return hashAsRust(podName).toString();
}

/** Rust's DefaultHasher: SipHash-1-3 with a zero key, over the text and a closing 0xFF. */
function hashAsRust(text: string): bigint {
  const length = Buffer.byteLength(text) + 1;
  const message = Buffer.alloc(8 * (Math.floor(length / 8) + 1));
  message[message.write(text)] = 0xff;
  message[message.length - 1] = length;

  let [a, b, c, d] = [0x736f6d6570736575n, 0x646f72616e646f6dn, 0x6c7967656e657261n, 0x7465646279746573n];
  const wrap = (value: bigint): bigint => BigInt.asUintN(64, value);
  const rotate = (value: bigint, bits: bigint): bigint => wrap(value << bits) | (value >> (64n - bits));
  const round = (): void => {
    a = wrap(a + b);
    b = rotate(b, 13n) ^ a;
    c = wrap(c + d);
    d = rotate(d, 16n) ^ c;
    a = wrap(rotate(a, 32n) + d);
    d = rotate(d, 21n) ^ a;
    c = wrap(c + b);
    b = rotate(b, 17n) ^ c;
    c = rotate(c, 32n);
  };
  for (let offset = 0; offset < message.length; offset += 8) {
    const word = message.readBigUInt64LE(offset);
    d ^= word;
    round();
    a ^= word;
  }
  c ^= 0xffn;
  for (let i = 0; i < 3; i++) round();
  return a ^ b ^ c ^ d;
}
