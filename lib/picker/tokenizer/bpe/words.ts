// Splits text into the words that are merged one by one, with the tokenizer's own patterns.
import { isObject, type JsonObject } from "../../../core/json.ts";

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

const CJK = "\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff";
const MARKED_WORD = "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+";

/** DeepSeek V3 splits three times: numbers, then CJK, then the rest. */
export const DEEPSEEK_PATTERNS: readonly string[] = [
  raw`\p{N}{1,3}`,
  `[${CJK}]+`,
  raw`${MARKED_WORD}|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|${SPACES}`,
];

const OTHER_LETTER = raw`[^\p{N}\p{P}\p{S}\p{Z}\p{C}${CJK}]`;
const CJK_LETTER = raw`[\u4e00-\u9fa5\u3041-\u3096\u3099\u309a\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff]`;
const CJK_UNASSIGNED = raw`[\u3040\u3097\u3098]`;

/** In one pass: numbers, the third pattern inside CJK, and then outside it. What it never matches is a word too. */
const DEEPSEEK: string = [
  raw`\p{N}{1,3}`,
  raw`${CJK_UNASSIGNED}?${CJK_LETTER}+|[\u309b\u309c\u30a0\u30fb]+|(?:${CJK_UNASSIGNED}(?!${CJK_LETTER}))+`,
  MARKED_WORD,
  raw`[^\r\n\p{L}\p{P}\p{S}]?${OTHER_LETTER}+`,
  raw` ?[^\p{L}\p{M}\p{N}\p{Z}\p{C}${CJK}]+[\r\n]*`,
  raw`\s*[\r\n]+|\s+(?![^\s\p{N}${CJK}])|\s+`,
  raw`(?:[^\P{C}\s${CJK}](?!${OTHER_LETTER}))+`,
].join("|");

/** The splits that a tokenizer makes, in order, and the one pattern that gives the same words. */
const KNOWN: (readonly [splits: readonly string[], pattern: string])[] = [
  ...Object.values(WORD_PATTERNS).map((pattern) => [[pattern], pattern] as const),
  [[raw`\p{N}`, GPT2], GPT2_AFTER_DIGITS],
  [DEEPSEEK_PATTERNS, DEEPSEEK],
];

/** The source of a JavaScript pattern that matches word after word, or undefined for an unknown pre-tokenizer. */
export function wordPattern(preTokenizer: JsonObject): string | undefined {
  const steps: unknown[] = Array.isArray(preTokenizer.pretokenizers)
    ? preTokenizer.pretokenizers
    : [preTokenizer];
  const bytes = steps.at(-1);
  if (!isObject(bytes) || bytes.type !== "ByteLevel" || bytes.add_prefix_space !== false) return undefined;
  const splits = [...steps.slice(0, -1).map(splitOf), ...(bytes.use_regex === false ? [] : [GPT2])];
  const pattern = KNOWN.find(([known]) => Bun.deepEquals(known, splits, true))?.[1];
  // JavaScript's \s has U+FEFF and lacks U+0085.
  return pattern?.replaceAll(raw`\s`, raw`\p{White_Space}`).replaceAll(raw`\S`, raw`\P{White_Space}`);
}

/** The pattern whose matches a step sets apart, if that is all that it does. */
function splitOf(step: unknown): string | undefined {
  if (!isObject(step)) return undefined;
  if (step.type === "Digits" && step.individual_digits) return raw`\p{N}`;
  const pattern = step.type === "Split" && isObject(step.pattern) ? step.pattern.Regex : undefined;
  if (typeof pattern !== "string") return undefined;
  // Keeping only the matches comes to the same for a pattern that leaves nothing between them.
  const leavesNothing = Object.values<string>(WORD_PATTERNS).includes(pattern);
  const isolates = step.invert ? step.behavior === "Removed" && leavesNothing : step.behavior === "Isolated";
  return isolates ? pattern.replaceAll("\r\n", raw`\r\n`) : undefined;
}
