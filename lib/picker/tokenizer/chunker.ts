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
  readonly #markers: AddedTokens;
  readonly #cutsAtWords: boolean;

  constructor(tokens: readonly AddedToken[], splitsWords: boolean) {
    // Whether a `single_word` token matches depends on its neighbours, which a cut could take away.
    const isSafe = !tokens.some((token) => token.single_word);
    this.#markers = new AddedTokens(isSafe ? tokens.filter((token) => !token.normalized) : []);
    this.#cutsAtWords = splitsWords && isSafe && tokens.every(survivesCuts);
  }

  cut(text: string): string[] {
    const chunks: string[] = [];
    let start = 0;
    const cutWordsUpTo = (limit: number): void => {
      while (this.#cutsAtWords && limit - start > TARGET_CHARS) {
        WORD_END.lastIndex = 0;
        if (!WORD_END.test(text.slice(start + TARGET_CHARS, limit))) return;
        const end = start + TARGET_CHARS + WORD_END.lastIndex;
        chunks.push(text.slice(start, end));
        start = end;
      }
    };

    let markerEnd = 0;
    // The cut goes before a marker, not after: some tokenizers treat the very start of a text specially.
    this.#markers.scan(text, (_id, markerStart, end) => {
      cutWordsUpTo(markerStart);
      if (markerStart - start >= MIN_CHARS && markerStart >= markerEnd) {
        chunks.push(text.slice(start, markerStart));
        start = markerStart;
      }
      markerEnd = end;
    });
    cutWordsUpTo(text.length);
    if (start < text.length) chunks.push(text.slice(start));
    return chunks;
  }
}

/** Whether no word's end can fall inside the token, or between it and the whitespace that it strips. */
function survivesCuts({ content, rstrip }: AddedToken): boolean {
  return (rstrip ? `${content} ` : content).search(WORD_END) < 0;
}
