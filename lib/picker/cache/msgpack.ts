import { Decoder } from "@msgpack/msgpack";

const MAX_CONTAINERS = 2 ** 19;
const decoder = new Decoder({ useBigInt64: true });

/** Throws on anything but one whole value. */
export function unpack(bytes: Uint8Array): unknown {
  checkCounts(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
  return decoder.decode(bytes);
}

// By first byte, from 0xc0: the width of its length field, and the bytes that follow besides.
const LENGTH_BYTES = [0, 0, 0, 0, 1, 2, 4, 1, 2, 4, ...Array<number>(15).fill(0), 1, 2, 4, 2, 4, 2, 4];
const FIXED_BYTES = [0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 2, 3, 5, 9, 17];

/**
 * The decoder allocates each array at its declared length, so a few kilobytes of nested headers could
 * take gigabytes. This refuses a message that declares more values than it has bytes for.
 */
function checkCounts(bytes: Buffer): void {
  let containers = 0;
  for (let at = 0, pendingValues = 1; pendingValues > 0; pendingValues--) {
    if (pendingValues > bytes.length - at || containers > MAX_CONTAINERS)
      throw new RangeError("too many values");
    const first = bytes[at++] as number;
    if (first < 0x80 || first >= 0xe0) continue;
    let length = first & (first < 0xa0 ? 0x0f : 0x1f);
    if (first >= 0xc0) {
      const width = LENGTH_BYTES[first - 0xc0] as number;
      length = width > 0 ? bytes.readUIntBE(at, width) : 0;
      at += width + (FIXED_BYTES[first - 0xc0] ?? 0);
    }
    if (first >= 0xa0 && first < 0xdc) {
      at += length;
    } else {
      pendingValues += first < 0x90 || first >= 0xde ? 2 * length : length;
      containers++;
    }
  }
}
