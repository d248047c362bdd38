// vLLM's renderer and the picker's tokenizer, each asked for the ids of a request as a client sends it.
import { expect } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readPrompt } from "../../lib/picker/router/prompt.ts";
import { locate } from "./components.ts";
import { freePorts, start } from "./process.ts";
import { byteTokenizer, filesIn, folderOf, realTokenizer, TOKENIZERS } from "./tokenizers.ts";
import { VLLM_ON_CPU } from "./vllm.ts";

const TEMPLATES = "trl/chat_templates";
/** What a `suite` needs for all of this file. */
export const RENDERER = ["vllm-rs", TEMPLATES, ...TOKENIZERS];

export const publishedTemplate = (name) => readFileSync(join(locate(TEMPLATES), `${name}.jinja`), "utf8");

/** A token for each byte: equal ids mean equal text, and it loads at once. */
function byteFiles() {
  const flags = { special: true, single_word: false, lstrip: false, rstrip: false, normalized: false };
  const [bos_token, eos_token] = ["<|im_start|>", "<|im_end|>"];
  return {
    ...byteTokenizer({
      added_tokens: [bos_token, eos_token].map((content, index) => ({ id: 256 + index, content, ...flags })),
      decoder: { type: "ByteLevel", add_prefix_space: false, trim_offsets: true },
    }),
    "tokenizer_config.json": JSON.stringify({ bos_token, eos_token }),
  };
}

/** A model's folder without weights. `tokenizer` names a real one. */
export function modelFolder(template, { tokenizer, config = {} } = {}) {
  const { "params.json": _, ...files } = tokenizer ? filesIn(realTokenizer(tokenizer)) : byteFiles();
  const llama = { architectures: ["LlamaForCausalLM"], model_type: "llama", max_position_embeddings: 32_768 };
  // With its own class, transformers would rebuild SmolLM2's tokenizer and stop splitting digits.
  const asWritten = {
    ...JSON.parse(files["tokenizer_config.json"]),
    tokenizer_class: "PreTrainedTokenizerFast",
  };
  return folderOf({
    ...files,
    "tokenizer_config.json": JSON.stringify(asWritten),
    "chat_template.jinja": template,
    "config.json": JSON.stringify({ ...llama, vocab_size: 256_000, ...config }),
  });
}

/** The `vllm` command of release 0.36, whose Python renderer is the one that most engines run. */
export const PYTHON_VLLM = process.env.EPP_TEST_VLLM_RENDER;

const COMMANDS = {
  rust: (folder) => [locate("vllm-rs"), "render", folder, "--reasoning-parser", "none"],
  python: (folder) => [PYTHON_VLLM, "launch", "render", folder, "--enable-auto-tool-choice"],
};

export async function startRenderer(folder, { language = "rust", flags = [] } = {}) {
  const [port] = freePorts(1);
  const common = `--served-model-name tiny --host 127.0.0.1 --port ${port} --max-model-len 32768 --tool-call-parser hermes`;
  const server = start([...COMMANDS[language](folder), ...common.split(" "), ...flags], {
    ...VLLM_ON_CPU,
    // Otherwise the official wheel finds no GPU driver, turns Triton off, and refuses to start without it.
    CUDA_VISIBLE_DEVICES: "",
    // Bun's tests run in UTC, and templates print the date.
    TZ: "UTC",
  });
  const url = `http://127.0.0.1:${port}`;
  await server.until(async () => expect((await fetch(`${url}/health`, { proxy: false })).ok).toBe(true));
  return {
    url,
    /** Undefined if it refuses the request. */
    async idsOf({ path, body }) {
      const headers = { "content-type": "application/json" };
      const response = await fetch(`${url}${path}/render`, { method: "POST", body, headers, proxy: false });
      const text = await response.text();
      return response.ok ? [JSON.parse(text)].flat()[0].token_ids : undefined;
    },
    [Symbol.asyncDispose]: () => server.stop(),
  };
}

/** The ids, or the reason for which there are none. */
export async function pickersIds(service, { path, body }) {
  const { ids, skipped } = await service.encode((await readPrompt(body, {})).json, path);
  return skipped ?? [...ids];
}
