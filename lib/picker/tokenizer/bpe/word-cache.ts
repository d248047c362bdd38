const SLOTS: number = 2 ** 15;
/** A slot is one cache line: the word's length, the count of its ids, 18 code units and 6 ids. */
const SLOT_BYTES = 64;
const MAX_UNITS = 18;
const MAX_IDS = 6;
const FIRST_UNIT = 2;
const FIRST_ID = 10;

/** The ids of recent words, found with no allocation. A new word takes the place of whichever shares its slot. */
export class WordCache {
  readonly #units = new Uint16Array((SLOTS * SLOT_BYTES) / 2);
  readonly #ids = new Uint32Array(this.#units.buffer);

  /** Copies the ids of `text[start..end]` to `output` at `at`. Returns their count, or 0 if it is not held. */
  read(text: string, start: number, end: number, output: Uint32Array, at: number): number {
    const length = end - start;
    if (length > MAX_UNITS) return 0;
    const units = this.#units;
    const slot = slotOf(text, start, end);
    const head = slot * (SLOT_BYTES / 2);
    if (units[head] !== length) return 0;
    for (let index = 0; index < length; index++) {
      if (units[head + FIRST_UNIT + index] !== text.charCodeAt(start + index)) return 0;
    }
    const count = units[head + 1] as number;
    const first = slot * (SLOT_BYTES / 4) + FIRST_ID;
    for (let index = 0; index < count; index++) output[at + index] = this.#ids[first + index] as number;
    return count;
  }

  write(text: string, start: number, end: number, ids: Int32Array, count: number): void {
    const length = end - start;
    if (length > MAX_UNITS || count > MAX_IDS) return;
    const units = this.#units;
    const slot = slotOf(text, start, end);
    const head = slot * (SLOT_BYTES / 2);
    units[head] = length;
    units[head + 1] = count;
    for (let index = 0; index < length; index++)
      units[head + FIRST_UNIT + index] = text.charCodeAt(start + index);
    const first = slot * (SLOT_BYTES / 4) + FIRST_ID;
    for (let index = 0; index < count; index++) this.#ids[first + index] = ids[index] as number;
  }
}

function slotOf(text: string, start: number, end: number): number {
  let hash = 0;
  for (let at = start; at < end; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x9e3779b1);
  return (hash >>> 16) & (SLOTS - 1);
}
