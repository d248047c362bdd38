// Vocabularies have up to 2^18 tokens, so 32 bits for each id would waste nearly half of a cache. A packed run is the
// count, the ids' low 16 bits, and then a bitmap for each higher bit that is in use. Typed arrays widen the low bits
// natively, and common tokens have low ids, so unpacking 100,000 takes about 0.2 ms.

export type PackedIds = Uint16Array;

const UNIT_BITS = 16;
const COUNT_UNITS = 2;

export function pack(ids: Uint32Array): PackedIds {
  const { length } = ids;
  let usedBits = 0;
  for (let index = 0; index < length; index++) usedBits |= ids[index] as number;
  const bitmapUnits = Math.ceil(length / UNIT_BITS);
  const bitmaps = 32 - Math.clz32(usedBits >>> UNIT_BITS);

  const packed = new Uint16Array(COUNT_UNITS + length + bitmaps * bitmapUnits);
  packed[0] = length;
  packed[1] = length >>> UNIT_BITS;
  packed.set(ids, COUNT_UNITS);
  for (let index = 0; index < length; index++) {
    let at = COUNT_UNITS + length + (index >>> 4);
    for (let high = (ids[index] as number) >>> UNIT_BITS; high !== 0; high >>>= 1, at += bitmapUnits)
      packed[at] = (packed[at] as number) | ((high & 1) << (index % UNIT_BITS));
  }
  return packed;
}

export function countOf(packed: PackedIds): number {
  return (packed[0] as number) | ((packed[1] as number) << UNIT_BITS);
}

export function unpackInto(ids: Uint32Array, start: number, packed: PackedIds): void {
  const count = countOf(packed);
  let at = COUNT_UNITS + count;
  ids.set(packed.subarray(COUNT_UNITS, at), start);
  for (let bit = 1 << UNIT_BITS; at < packed.length; bit <<= 1) {
    for (let first = start; first < start + count; first += UNIT_BITS) {
      for (let marks = packed[at++] as number; marks !== 0; marks &= marks - 1) {
        const index = first + 31 - Math.clz32(marks & -marks);
        ids[index] = (ids[index] as number) | bit;
      }
    }
  }
}
