import { AddedTokens } from "./added-tokens.ts";
import type { AddedToken } from "./definition.ts";

/** Chunks shorter than this would cost more to look up than they save. */
const MIN_CHARS = 128;
/** Longer chunks mean fewer lookups, but more is tokenized again when a prompt grows at its end. */
const TARGET_CHARS = 4096;
/** A letter, then a character that no pattern in bpe/words.ts lets the same word continue with. */
const WORD_END = /\p{L}(?=[ \n，。])/gu;

/**
 * Cuts a text into chunks whose ids, end to end, are those of the whole. Where a cut falls depends only
 * on the text before it, so a conversation's next turn yields the same chunks again.
 */
export class Chunker {
  /** The added tokens, such as `<|im_start|>`, that a cut may go before. */
  readonly #markers: AddedTokens;
  readonly #cutsAtWords: boolean;
  readonly #scansEachPiece: boolean;

  constructor(tokens: readonly AddedToken[], splitsWords: boolean) {
    // Whether a `single_word` token matches depends on its neighbours, which a cut could take away.
    const isSafe = !tokens.some((token) => token.single_word);
    const markers = isSafe ? tokens.filter((token) => !token.normalized) : [];
    this.#markers = new AddedTokens(markers);
    this.#scansEachPiece = cannotOverlap(markers);
    this.#cutsAtWords = splitsWords && isSafe && tokens.every(survivesCuts);
  }

  /** The text and each of its chunks are in pieces, so that a chunk which is known is never put together. */
  cut(pieces: readonly string[]): string[][] {
    const chunks: string[][] = [];
    let chunk: string[] = [];
    let chunkChars = 0;
    for (const text of this.#scansEachPiece ? pieces : [pieces.join("")]) {
      let start = 0;
      const take = (end: number): void => {
        if (end > start) chunk.push(text.slice(start, end));
        chunkChars += end - start;
        start = end;
      };
      const cutAt = (end: number): void => {
        take(end);
        chunks.push(chunk);
        chunk = [];
        chunkChars = 0;
      };
      const cutWordsUpTo = (limit: number): void => {
        while (this.#cutsAtWords && chunkChars + limit - start > TARGET_CHARS) {
          const from = start + Math.max(0, TARGET_CHARS - chunkChars);
          WORD_END.lastIndex = 0;
          if (!WORD_END.test(text.slice(from, limit))) return;
          cutAt(from + WORD_END.lastIndex);
        }
      };

      let markerEnd = 0;
      // The cut goes before a marker, not after: some tokenizers treat the very start of a text specially.
      this.#markers.scan(text, (_id, markerStart, end) => {
        cutWordsUpTo(markerStart);
        if (chunkChars + markerStart - start >= MIN_CHARS && markerStart >= markerEnd) cutAt(markerStart);
        markerEnd = end;
      });
      cutWordsUpTo(text.length);
      take(text.length);
    }
    return chunkChars > 0 ? [...chunks, chunk] : chunks;
  }
}

/** Whether no marker can begin inside another, or in stripped whitespace. One found in a piece is then one in the whole. */
function cannotOverlap(markers: readonly AddedToken[]): boolean {
  const initials = [...new Set(markers.map(({ content }) => content.charAt(0)))];
  return (
    !initials.some((initial) => /\p{White_Space}/u.test(initial)) &&
    markers.every(
      ({ content, lstrip }) => !lstrip && !initials.some((initial) => content.includes(initial, 1)),
    )
  );
}

/** Whether no word's end can fall inside the token, or between it and the whitespace that it strips. */
function survivesCuts({ content, rstrip }: AddedToken): boolean {
  return (rstrip ? `${content} ` : content).search(WORD_END) < 0;
}
