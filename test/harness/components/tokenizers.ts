// Real tokenizers from the Hugging Face Hub. This file is also their installer, the only code of the tests to reach it.
import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CACHE } from "../installers.ts";

const REPOSITORIES = {
  gpt2: "openai-community/gpt2",
  smollm2: "HuggingFaceTB/SmolLM2-135M-Instruct",
  // Llama 3's vocabulary, merges and pattern, in a repository that is not gated.
  smollm3: "HuggingFaceTB/SmolLM3-3B",
  roberta: "FacebookAI/roberta-base",
  t5: "google-t5/t5-small",
  bert: "google-bert/bert-base-uncased",
};
const folder = join(CACHE, "tokenizers");

export default {
  provides: Object.keys(REPOSITORIES).map((name) => `${name}/tokenizer.json`),
  folder,
  installers: [[process.execPath, import.meta.path]],
  advice: "let this machine reach the Hugging Face Hub, or set HF_ENDPOINT to a mirror",
};

if (import.meta.main) {
  const { readFiles } = await import("../../../lib/picker/tokenizer/files.ts");
  const env = { ...process.env, HF_HUB_CACHE: join(folder, "hub") };
  for (const [name, repository] of Object.entries(REPOSITORIES)) {
    const files = await readFiles({ repository, env }, console.error);
    const partial = join(folder, `${name}.${process.pid}`);
    mkdirSync(partial, { recursive: true });
    for (const [file, bytes] of Object.entries(files)) if (bytes) writeFileSync(join(partial, file), bytes);
    rmSync(join(folder, name), { recursive: true, force: true });
    renameSync(partial, join(folder, name));
  }
}
