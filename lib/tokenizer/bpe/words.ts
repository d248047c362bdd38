// Splits text into the words that are merged one by one, with the tokenizer's own patterns.
import { isObject, type JsonObject } from "../../json.ts";

const { raw } = String;
const CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
const LEAD = raw`[^\r\n\p{L}\p{N}]?`;
const SPACES = raw`\s*[\r\n]+|\s+(?!\S)|\s+`;
const UPPER = raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`;
const LOWER = raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}]`;
const GPT2 = raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;

/**
 * The patterns that read the same in JavaScript as in the library's Oniguruma, and that the cuts of
 * chunker.ts do not disturb. A tokenizer with any other is left to the library.
 */
export const WORD_PATTERNS = {
  gpt2: GPT2,
  llama3: raw`${CONTRACTION}|${LEAD}\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|${SPACES}`,
  qwen2: raw`${CONTRACTION}|${LEAD}\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|${SPACES}`,
  qwen35: raw`${CONTRACTION}|${LEAD}[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|${SPACES}`,
  o200k: raw`${LEAD}${UPPER}*${LOWER}+${CONTRACTION}?|${LEAD}${UPPER}+${LOWER}*${CONTRACTION}?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|${SPACES}`,
  tekken: raw`${LEAD}${UPPER}*${LOWER}+|${LEAD}${UPPER}+${LOWER}*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|${SPACES}`,
} as const;

/** SmolLM2 and StarCoder set each digit apart before GPT-2's pattern. In one pass, a digit ends the text. */
const GPT2_AFTER_DIGITS = raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+`;

/** The source of a JavaScript pattern that matches word after word, or undefined for an unknown pre-tokenizer. */
export function wordPattern(preTokenizer: JsonObject): string | undefined {
  const steps = Array.isArray(preTokenizer.pretokenizers) ? preTokenizer.pretokenizers : [preTokenizer];
  const [bytes, first, ...others] = steps.toReversed();
  if (!steps.every(isObject) || others.length > 0) return undefined;
  if (bytes?.type !== "ByteLevel" || bytes.add_prefix_space !== false) return undefined;

  let pattern: string | undefined;
  if (bytes.use_regex === false) {
    const keepsMatches = first?.invert ? first.behavior === "Removed" : first?.behavior === "Isolated";
    if (first?.type !== "Split" || !keepsMatches) return undefined;
    pattern = Object.values(WORD_PATTERNS).find((known) => known === first.pattern?.Regex);
  } else if (!first) pattern = GPT2;
  else if (first.type === "Digits" && first.individual_digits) pattern = GPT2_AFTER_DIGITS;

  // JavaScript's \s has U+FEFF and lacks U+0085.
  return pattern?.replaceAll(raw`\s`, raw`\p{White_Space}`).replaceAll(raw`\S`, raw`\P{White_Space}`);
}
