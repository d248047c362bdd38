import { AddedTokens } from "../added-tokens.ts";
import { merge } from "./merge.ts";
import type { BytePairModel } from "./model.ts";
import { findToken } from "./vocabulary.ts";
import { WordCache } from "./word-cache.ts";

/** A code unit is at most three bytes of UTF-8, and a byte at most one token. */
const IDS_PER_UNIT = 3;
/** The size of the reused buffers. A longer text or word allocates its own. */
const BUFFER_SIZE: number = 2 ** 16;

const utf8 = new TextEncoder();

/** The fast path: the library's ids for a byte-level BPE tokenizer, with none of its offsets and token strings. */
export class BytePairEncoder {
  readonly #model: BytePairModel;
  readonly #word: RegExp;
  /** The library looks for some added tokens before it normalizes, and for the others after. */
  readonly #rawTokens: AddedTokens;
  readonly #normalizedTokens: AddedTokens;
  readonly #cache = new WordCache();
  readonly #wordBytes = new Uint8Array(BUFFER_SIZE);
  readonly #wordIds = new Int32Array(BUFFER_SIZE);
  #output = new Uint32Array(BUFFER_SIZE);
  #count = 0;

  constructor(model: BytePairModel) {
    this.#model = model;
    this.#word = new RegExp(model.wordPattern, "uy");
    this.#rawTokens = new AddedTokens(model.addedTokens.filter(({ normalized }) => !normalized));
    this.#normalizedTokens = new AddedTokens(model.addedTokens.filter(({ normalized }) => normalized));
  }

  readonly encode = (text: string): Uint32Array => {
    const kept = this.#output;
    this.#count = 0;
    this.#around(this.#rawTokens, text, (raw) => {
      const normalized = this.#model.composes ? raw.normalize("NFC") : raw;
      this.#around(this.#normalizedTokens, normalized, (plain) => this.#addWords(plain));
    });
    const ids = this.#output.slice(0, this.#count);
    this.#output = kept;
    return ids;
  };

  /** Adds the tokens that are found, and hands the text between them to `addText`. */
  #around(tokens: AddedTokens, text: string, addText: (between: string) => void): void {
    let done = 0;
    tokens.scan(text, (id, start, end) => {
      if (start > done) addText(text.slice(done, start));
      this.#reserve(1);
      this.#output[this.#count++] = id;
      done = end;
    });
    if (done < text.length) addText(text.slice(done));
  }

  #addWords(text: string): void {
    this.#reserve(IDS_PER_UNIT * text.length);
    const word = this.#word;
    word.lastIndex = 0;
    // Every pattern matches at every position, so no text falls between words.
    for (let start = 0; word.test(text); start = word.lastIndex) {
      const end = word.lastIndex;
      this.#count +=
        this.#cache.read(text, start, end, this.#output, this.#count) || this.#mergeWord(text, start, end);
    }
  }

  /** Writes a word's ids at the end of the output, and returns their count. */
  #mergeWord(text: string, start: number, end: number): number {
    const { byteIds, merges, wholeWords } = this.#model;
    const room = IDS_PER_UNIT * (end - start);
    const bytes = room > BUFFER_SIZE ? new Uint8Array(room) : this.#wordBytes;
    const ids = room > BUFFER_SIZE ? new Int32Array(room) : this.#wordIds;
    const length = writeUtf8(text, start, end, bytes);

    let count = 1;
    ids[0] = wholeWords ? findToken(wholeWords, bytes, length) : -1;
    if (ids[0] < 0) {
      count = 0;
      for (let at = 0; at < length; at++) {
        const id = byteIds[bytes[at] as number] as number;
        if (id >= 0) ids[count++] = id;
      }
      count = merge(merges, ids, count);
    }
    for (let at = 0; at < count; at++) this.#output[this.#count + at] = ids[at] as number;
    this.#cache.write(text, start, end, ids, count);
    return count;
  }

  #reserve(more: number): void {
    if (this.#count + more <= this.#output.length) return;
    const larger = new Uint32Array(2 * this.#count + more);
    larger.set(this.#output.subarray(0, this.#count));
    this.#output = larger;
  }
}

/** Most words are ASCII, and for those a call into the runtime would cost more than the merging. */
function writeUtf8(text: string, start: number, end: number, bytes: Uint8Array): number {
  for (let at = start; at < end; at++) {
    const unit = text.charCodeAt(at);
    if (unit > 127) return utf8.encodeInto(text.slice(start, end), bytes).written;
    bytes[at - start] = unit;
  }
  return end - start;
}
