// A byte-level BPE tokenizer as flat tables, which both threads read and no collector walks.
import { isObject, type JsonObject } from "../../../core/json.ts";
import type { AddedToken, TokenizerJson } from "../definition.ts";
import { buildMergeTable, type MergeTable } from "./merge-table.ts";
import { buildVocabulary, type Vocabulary } from "./vocabulary.ts";
import { wordPattern } from "./words.ts";

export interface BytePairModel {
  addedTokens: AddedToken[];
  composes: boolean;
  wordPattern: string;
  /** Each byte's token, or -1 where the vocabulary has none and the byte is dropped. */
  byteIds: Int32Array;
  merges: MergeTable;
  /** Set where a word that is itself a token skips the merges (`ignore_merges`). */
  wholeWords: Vocabulary | undefined;
}

/** The printable character that stands for each byte in a vocabulary. */
const BYTE_CHARS: string[] = [];
for (let byte = 0, spare = 256; byte < 256; byte++) {
  const isPrintable = (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
  BYTE_CHARS.push(String.fromCharCode(isPrintable ? byte : spare++));
}

/** Undefined unless every part of the tokenizer is one that the fast path reproduces exactly. */
export function toBytePairModel(json: TokenizerJson): BytePairModel | undefined {
  const { model, added_tokens: addedTokens } = json;
  const pattern = json.pre_tokenizer && wordPattern(json.pre_tokenizer);
  const normalizers = normalizerTypes(json.normalizer);
  const composes = normalizers.length > 0;
  if (!pattern || normalizers.some((type) => type !== "NFC")) return undefined;
  if (addedTokens.some(({ single_word, content }) => single_word || content !== content.normalize()))
    return undefined;
  if (model.dropout || model.continuing_subword_prefix || model.end_of_word_suffix) return undefined;
  if ((model.type ?? "BPE") !== "BPE" || !isObject(model.vocab) || !Array.isArray(model.merges))
    return undefined;

  const vocabulary = model.vocab;
  const idOf = (token: string): number => {
    const id = vocabulary[token];
    return typeof id === "number" ? id : -1;
  };
  const byteIds = Int32Array.from(BYTE_CHARS, idOf);
  if (byteIds.includes(-1) && (model.unk_token || model.byte_fallback)) return undefined;
  const merges = buildMergeTable(model.merges, idOf);
  if (!merges || !keepsItsIds(addedTokens, vocabulary)) return undefined;

  const wholeWords = model.ignore_merges ? buildVocabulary(vocabulary, BYTE_CHARS) : undefined;
  return { addedTokens, composes, wordPattern: pattern, byteIds, merges, wholeWords };
}

function normalizerTypes(normalizer: unknown): unknown[] {
  if (!isObject(normalizer)) return [];
  return Array.isArray(normalizer.normalizers)
    ? normalizer.normalizers.flatMap(normalizerTypes)
    : [normalizer.type];
}

/** The library numbers added tokens itself, on from the vocabulary's end, whatever ids the file gives. */
function keepsItsIds(tokens: readonly AddedToken[], vocabulary: JsonObject): boolean {
  let next = Object.keys(vocabulary).length;
  return tokens.every(
    ({ id, content }) => id === (Object.hasOwn(vocabulary, content) ? vocabulary[content] : next++),
  );
}
