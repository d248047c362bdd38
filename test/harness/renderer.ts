// vLLM's renderer and the picker's tokenizer, each asked for the ids of a request as a client sends it.
import { expect } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readPrompt } from "../../lib/picker/router/prompt.ts";
import { locate } from "./components.ts";
import { eventually, freePorts, start } from "./process.ts";
import { filesIn, folderOf, realTokenizer, TOKENIZERS } from "./tokenizers.ts";

const TEMPLATES = "trl/chat_templates";
/** What a `suite` needs for all of this file. */
export const RENDERER = ["vllm-rs", TEMPLATES, ...TOKENIZERS];

export const publishedTemplate = (name) => readFileSync(join(locate(TEMPLATES), `${name}.jinja`), "utf8");

/** A model's folder without weights. SmolLM2's small vocabulary loads in a tenth of the time of Llama 3's. */
export function modelFolder(template, { tokenizer = "smollm2", config = {} } = {}) {
  const { "params.json": _, ...files } = filesIn(realTokenizer(tokenizer));
  const llama = { architectures: ["LlamaForCausalLM"], model_type: "llama", vocab_size: 256_000 };
  return folderOf({
    ...files,
    "chat_template.jinja": template,
    "config.json": JSON.stringify({ ...llama, ...config }),
  });
}

export async function startRenderer(folder, flags = []) {
  const [port] = freePorts(1);
  const parsers = ["--tool-call-parser", "hermes", "--reasoning-parser", "none"];
  const server = start(
    [
      locate("vllm-rs"),
      "render",
      folder,
      "--served-model-name",
      "tiny",
      "--port",
      String(port),
      ...parsers,
      ...flags,
    ],
    {
      HF_HUB_OFFLINE: "1",
      // Bun's tests run in UTC, and templates print the date.
      TZ: "UTC",
    },
  );
  const url = `http://127.0.0.1:${port}`;
  await Promise.race([
    server.exited.then(() => Promise.reject(new Error(server.log()))),
    eventually(async () => expect((await fetch(`${url}/health`, { proxy: false })).ok).toBe(true)),
  ]);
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
