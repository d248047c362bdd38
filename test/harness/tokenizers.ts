import { expect } from "bun:test";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TokenizerService } from "../../lib/picker/tokenizer/service.ts";
import component from "./components/tokenizers.ts";
import { eventually, scratch } from "./process.ts";

/** What a `suite` needs for `realTokenizer`. */
export const TOKENIZERS = component.provides;

/** The folder of a real tokenizer, by its name in components/tokenizers.ts. */
export const realTokenizer = (name) => join(component.folder, name);

export function filesIn(folder) {
  return Object.fromEntries(readdirSync(folder).map((file) => [file, readFileSync(join(folder, file))]));
}

export function folderOf(files) {
  const folder = scratch();
  for (const [file, content] of Object.entries(files)) writeFileSync(join(folder, file), content);
  return folder;
}

const CHATML =
  "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}" +
  "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

/**
 * The files of a tokenizer that needs no download. A byte's id is its value, and ChatML's two markers are
 * 256 and 257. It takes the fast path, unless a `normalizer` sends it to the library.
 */
export function byteTokenizer({ template = CHATML, ...overrides } = {}) {
  let spare = 256;
  const isPrintable = (byte) => (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
  const chars = Array.from({ length: 256 }, (_, byte) =>
    String.fromCharCode(isPrintable(byte) ? byte : spare++),
  );
  const json = {
    added_tokens: ["<|im_start|>", "<|im_end|>"].map((content, index) => ({ id: 256 + index, content })),
    pre_tokenizer: { type: "ByteLevel", add_prefix_space: false, trim_offsets: true },
    model: { type: "BPE", vocab: Object.fromEntries(chars.map((char, id) => [char, id])), merges: [] },
    ...overrides,
  };
  return {
    "tokenizer.json": JSON.stringify(json),
    "tokenizer_config.json": JSON.stringify({ chat_template: template }),
  };
}

/** The service's health, once it is in this state. */
export function reaches(service, state) {
  return eventually(() => {
    expect(service.health()).toMatchObject({ state });
    return service.health();
  });
}

/** A ready service for the tokenizer in a folder. The caller closes it. */
export async function loadTokenizer(path, settings = {}, engine = "vllm") {
  const service = new TokenizerService(
    { name: "test", source: "local", path, ...settings },
    { env: {}, engine },
  );
  await reaches(service, "ready");
  return service;
}
