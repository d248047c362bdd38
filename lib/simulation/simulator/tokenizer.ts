// The simulator's tokenizer: a word is a token.
import { EVERY_WORD } from "./text.ts";

const UNKNOWN = "<unknown>";
const MARKERS = [UNKNOWN, "<system>", "<user>", "<assistant>", "<end>"];
export const VOCABULARY: ReadonlyMap<string, number> = new Map(
  [...MARKERS, ...EVERY_WORD].map((word, id) => [word, id]),
);

/** Other words get ids of their own, so that different prompts never share a cache. */
export function idsOf(words: readonly string[]): Uint32Array {
  return Uint32Array.from(
    words,
    (word) => VOCABULARY.get(word) ?? VOCABULARY.size + (Bun.hash.crc32(word) >>> 1),
  );
}

export function renderChat(messages: readonly { role: string; content: string }[]): string[] {
  const turns = messages.map(({ role, content }) => `<${role}> ${content} <end> `);
  return `${turns.join("")}<assistant>`.split(/\s+/);
}

/** The same tokenizer as Hugging Face's files, by name. They agree on any prompt made of `words`. */
export function tokenizerFiles(): Record<"tokenizer.json" | "tokenizer_config.json", string> {
  return {
    "tokenizer.json": JSON.stringify({
      version: "1.0",
      added_tokens: [],
      pre_tokenizer: { type: "WhitespaceSplit" },
      model: { type: "WordLevel", vocab: Object.fromEntries(VOCABULARY), unk_token: UNKNOWN },
    }),
    "tokenizer_config.json": JSON.stringify({
      chat_template: "{% for m in messages %}<{{ m.role }}> {{ m.content }} <end> {% endfor %}<assistant>",
    }),
  };
}
