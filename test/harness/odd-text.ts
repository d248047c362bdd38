import * as fc from "fast-check";

const PIECES = [
  ["the", "The", " quick", "HTTPServer", "camelCase", " internationalization", "x", "a_b", "/usr/", "naïve"],
  ["'s", "'S", "'ſ", "'ll", "'LL", "'Re", "’t", "'", "''", '"', "...", "?!", "-->", "{\n", "\\", "<", "<|", "|>"],
  [" ", " ", " ", "  ", "\n", "\n\n", "\r\n", "\t", " \n ", "\v", "\x1f", "\x85", "\xa0", "\u2028", "\u3000", "\ufeff", "\u180e"],
  ["1", "12", "1234567", "3.14", "٣", "²", "Ⅷ", "½", "\0", "\x04", "\x7f", "\ufffd"],
  ["你好", "世界，", "。", "こんにちは", "한글", "\u1112\u1161\u11ab", "Привет", "مرحبا", "नमस्ते", "ไทย", "ǅ", "ʰ", "𝐀𝐛", "𠀋"],
  ["e\u0301", "\u0301", "a\u0323\u0307", "\u212b", "\ufb01", "\u0338", "😀", "👩‍👩‍👧", "🇨🇭", "\u200d", "\ufe0f"],
  ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<think>", "<s>", "</s>", "<mask>", "[SEP]", "<extra_id_1>", "<one>", "<one><two>"],
].flat();

const piece = fc.oneof(
  { weight: 12, arbitrary: fc.constantFrom(...PIECES) },
  { weight: 1, arbitrary: fc.string({ unit: "binary", maxLength: 3 }) },
  { weight: 1, arbitrary: fc.string({ maxLength: 8 }) },
);

/** The same texts on every run, made of whatever trips a tokenizer. Each is at most `pieces` pieces long. */
export function oddTexts(count, pieces) {
  const text = fc.array(piece, { maxLength: pieces, size: "max" }).map((parts) => parts.join(""));
  return fc.sample(text, { seed: 1, numRuns: count });
}
