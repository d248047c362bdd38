// The fast path and the cutting into chunks, against Hugging Face's library on whole texts.
import { expect, test } from "bun:test";
import { Tokenizer } from "tokenizers";
import { BytePairEncoder } from "../lib/picker/tokenizer/bpe/encoder.ts";
import { toBytePairModel } from "../lib/picker/tokenizer/bpe/model.ts";
import { DEEPSEEK_PATTERNS, WORD_PATTERNS, wordPattern } from "../lib/picker/tokenizer/bpe/words.ts";
import { Chunker } from "../lib/picker/tokenizer/chunker.ts";
import { define } from "../lib/picker/tokenizer/definition.ts";
import { libraryEncoder } from "../lib/picker/tokenizer/library.ts";
import { oddTexts } from "./harness/odd-text.ts";
import { suite } from "./harness/suite.ts";
import { filesIn, realTokenizer, TOKENIZERS } from "./harness/tokenizers.ts";

const SHORT = oddTexts(1500, 30);
const LONG = oddTexts(4, 8000);
const LONG_WORDS = ["a", "ab", " ", "\n", "9", "=", "語", "😀", "Zq"].flatMap((unit) => [
  unit.repeat(49),
  `€${unit.repeat(3001)}x`,
]);
const PROSE = await Bun.file(import.meta.path).text();

const real = (name) => define(filesIn(realTokenizer(name))).json;

/** SmolLM2's vocabulary behind another model's pattern. */
function splitBy(patterns, changes = {}, style = { behavior: "Isolated", invert: false }) {
  const splits = [patterns].flat().map((Regex) => ({ type: "Split", pattern: { Regex }, ...style }));
  const bytes = { type: "ByteLevel", add_prefix_space: false, trim_offsets: false, use_regex: false };
  return {
    ...real("smollm2"),
    pre_tokenizer: { type: "Sequence", pretokenizers: [...splits, bytes] },
    ...changes,
  };
}

function withTokens(json, tokens) {
  const plain = { special: false, single_word: false, lstrip: false, rstrip: false, normalized: false };
  const first = Object.keys(json.model.vocab).length;
  const added = tokens.map((token, at) => ({ ...plain, id: first + at, ...token }));
  return { ...json, added_tokens: [...json.added_tokens, ...added] };
}

const NFC = { normalizer: { type: "NFC" } };

const FAST = {
  "GPT-2": () => real("gpt2"),
  RoBERTa: () => real("roberta"),
  SmolLM2: () => real("smollm2"),
  "Llama 3's, with ignore_merges": () => real("smollm3"),
  "Qwen 2's pattern, with NFC": () => splitBy(WORD_PATTERNS.qwen2, NFC),
  "Qwen 3.5's pattern, with NFC": () => splitBy(WORD_PATTERNS.qwen35, NFC),
  "gpt-oss's pattern": () => splitBy(WORD_PATTERNS.o200k),
  "DeepSeek's three patterns": () =>
    splitBy(DEEPSEEK_PATTERNS.map((pattern) => pattern.replaceAll("\\r\\n", "\r\n"))),
  "Phi-4's inverted split": () => splitBy(WORD_PATTERNS.llama3, {}, { behavior: "Removed", invert: true }),
  "Mistral's pattern": () => splitBy(WORD_PATTERNS.tekken),
  "added tokens that strip, overlap or are normalized": () =>
    withTokens(splitBy(WORD_PATTERNS.llama3, NFC), [
      { content: "<one>", rstrip: true },
      { content: "<one><two>", lstrip: true },
      { content: "<think>", lstrip: true, rstrip: true },
      { content: "[SEP]", normalized: true, lstrip: true },
      { content: "ab\u00e9", normalized: true },
      { content: " \n " },
    ]),
  "an added token that spans words": () =>
    withTokens(real("smollm2"), [{ content: "the quick", normalized: true }]),
};

const LEFT_TO_THE_LIBRARY = {
  T5: () => real("t5"),
  BERT: () => real("bert"),
  "a prefix for the first word alone": () => ({
    ...real("t5"),
    pre_tokenizer: { type: "Metaspace", replacement: "▁", prepend_scheme: "first", split: false },
  }),
  "an unknown pattern": () => splitBy(String.raw`\w+ \w+|.`),
  "a token that must stand alone": () =>
    withTokens(real("smollm2"), [{ content: "<one>", single_word: true }]),
};

async function mismatches(texts, actual, expected) {
  const wrong = [];
  for (const text of texts) if (!Bun.deepEquals(await actual(text), await expected(text))) wrong.push(text);
  return wrong
    .sort((left, right) => left.length - right.length)
    .map((text) => escape(text.slice(0, 200)))
    .slice(0, 5);
}

/** Cuts anywhere, through markers and words too, as a template's pieces may. Some texts stay whole. */
function piecesOf(text) {
  const size = [7, 131, 3000, text.length][text.length % 4] || 1;
  return Array.from({ length: Math.ceil(text.length / size) }, (_, at) =>
    text.slice(at * size, (at + 1) * size),
  );
}

function inChunks(chunker, encode) {
  return async (text) => {
    const chunks = chunker.cut(piecesOf(text)).map((pieces) => encode(pieces.join("")));
    return new Uint32Array(Bun.concatArrayBuffers(await Promise.all(chunks)));
  };
}

suite("ids equal the library's", TOKENIZERS, () => {
  test.each(Object.keys(FAST))("fast path: %s", async (name) => {
    const json = FAST[name]();
    const { encode } = new BytePairEncoder(toBytePairModel(json));
    const ours = inChunks(new Chunker(json.added_tokens, true), encode);
    const unmarked = LONG.map((text) => text.replaceAll(/[<[]| \n /g, ""));
    const texts = [...SHORT, ...LONG, ...unmarked, ...LONG_WORDS, PROSE.repeat(3)];
    expect(await mismatches(texts, ours, await libraryEncoder(json))).toEqual([]);
  });

  test.each(Object.keys(LEFT_TO_THE_LIBRARY))("in chunks: %s", async (name) => {
    const json = LEFT_TO_THE_LIBRARY[name]();
    expect(toBytePairModel(json)).toBeUndefined();
    const encode = await libraryEncoder(json);
    expect(await mismatches(LONG, inChunks(new Chunker(json.added_tokens, false), encode), encode)).toEqual(
      [],
    );
  });

  // A vocabulary has no merge across most word boundaries, so a misplaced one seldom shows in ids.
  test.each(Object.keys(FAST).filter((name) => /pattern|SmolLM2|GPT-2|Llama/.test(name)))(
    "words: %s",
    (name) => {
      const { pre_tokenizer } = FAST[name]();
      const model = { type: "WordLevel", vocab: {}, unk_token: "" };
      const theirs = Tokenizer.fromString(JSON.stringify({ pre_tokenizer, model })).getPreTokenizer();
      const ours = new RegExp(wordPattern(pre_tokenizer), "guy");
      // The library's words have one character for each byte.
      const differs = (text) =>
        String(theirs.preTokenizeString(text).map(([word]) => word.length)) !==
        String((text.match(ours) ?? []).map((word) => Buffer.byteLength(word)));
      // These ideographs came with Unicode 17, which the library does not know. docs/guides/tokenizers.md lists the limit.
      const texts = SHORT.filter((text) => !/[\u{323b0}-\u{33479}]/u.test(text));
      expect(texts.filter(differs).slice(0, 3).map(escape)).toEqual([]);
    },
  );

  test("one word of 300,000 letters, and half of a surrogate pair", async () => {
    const json = real("gpt2");
    const { encode } = new BytePairEncoder(toBytePairModel(json));
    const word = PROSE.replace(/[^a-z]/g, "")
      .repeat(200)
      .slice(0, 300_000);
    expect(await mismatches([word, "a\ud83d b\ude00"], encode, await libraryEncoder(json))).toEqual([]);
  });
});
