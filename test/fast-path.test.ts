// The fast path and the cutting into chunks, against Hugging Face's library on whole texts.
import { expect, test } from "bun:test";
import { BytePairEncoder } from "../lib/tokenizer/bpe/encoder.ts";
import { toBytePairModel } from "../lib/tokenizer/bpe/model.ts";
import { WORD_PATTERNS } from "../lib/tokenizer/bpe/words.ts";
import { Chunker } from "../lib/tokenizer/chunker.ts";
import { define } from "../lib/tokenizer/definition.ts";
import { libraryEncoder } from "../lib/tokenizer/library.ts";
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
function splitBy(pattern, changes = {}) {
  const split = { type: "Split", pattern: { Regex: pattern }, behavior: "Isolated", invert: false };
  const bytes = { type: "ByteLevel", add_prefix_space: false, trim_offsets: false, use_regex: false };
  return {
    ...real("smollm2"),
    pre_tokenizer: { type: "Sequence", pretokenizers: [split, bytes] },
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

function inChunks(chunker, encode) {
  return async (text) =>
    new Uint32Array(Bun.concatArrayBuffers(await Promise.all(chunker.cut(text).map(encode))));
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

  test("one word of 300,000 letters, and half of a surrogate pair", async () => {
    const json = real("gpt2");
    const { encode } = new BytePairEncoder(toBytePairModel(json));
    const word = PROSE.replace(/[^a-z]/g, "")
      .repeat(200)
      .slice(0, 300_000);
    expect(await mismatches([word, "a\ud83d b\ude00"], encode, await libraryEncoder(json))).toEqual([]);
  });
});
