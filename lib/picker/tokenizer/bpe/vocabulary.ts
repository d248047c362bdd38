import type { JsonObject } from "../../../core/json.ts";
import { sharedTable } from "./merge-table.ts";

/** Tokens by their bytes. A slot holds the id, and where in `bytes` the token starts and ends. */
export interface Vocabulary {
  slots: Int32Array;
  bytes: Uint8Array;
}

const SLOT = 4;

export function buildVocabulary(ids: JsonObject, byteChars: readonly string[]): Vocabulary {
  const byteOf = new Map(byteChars.map((char, byte) => [char.charCodeAt(0), byte]));
  const tokens = Object.keys(ids);
  const slots = sharedTable(tokens.length, SLOT);
  const bytes = new Uint8Array(new SharedArrayBuffer(tokens.reduce((sum, { length }) => sum + length, 0)));
  let start = 0;
  for (const token of tokens) {
    let length = 0;
    for (; byteOf.has(token.charCodeAt(length)); length++) {
      bytes[start + length] = byteOf.get(token.charCodeAt(length)) as number;
    }
    // No text can spell a token that has other characters.
    if (length < token.length) continue;
    const slot = slotOf({ slots, bytes }, bytes.subarray(start), length);
    slots.set([Number(ids[token]), start, start + length], slot);
    start += length;
  }
  return { slots, bytes };
}

/** The id of the token that is the first `length` bytes of `word`, or -1. */
export function findToken(vocabulary: Vocabulary, word: Uint8Array, length: number): number {
  return vocabulary.slots[slotOf(vocabulary, word, length)] as number;
}

function slotOf({ slots, bytes }: Vocabulary, word: Uint8Array, length: number): number {
  let hash = 0;
  for (let at = 0; at < length; at++) hash = Math.imul(hash ^ (word[at] as number), 0x9e3779b1) + 1;
  const mask = slots.length - 1;
  for (let slot = ((hash ^ (hash >>> 15)) * SLOT) & mask; ; slot = (slot + SLOT) & mask) {
    if (slots[slot] === -1) return slot;
    const start = slots[slot + 1] as number;
    if ((slots[slot + 2] as number) - start !== length) continue;
    let same = 0;
    while (same < length && bytes[start + same] === word[same]) same++;
    if (same === length) return slot;
  }
}
