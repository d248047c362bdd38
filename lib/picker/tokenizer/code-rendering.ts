// Some models have their chats rendered by code in the engine. A template that they also ship gives other tokens.
import type { EngineName } from "../../cluster/api/choices.ts";

/** What a model's files say of its kind. */
export interface ModelKind {
  /** From config.json, where there is one. */
  architecture: string | undefined;
  /** Its vocabulary has the markers of gpt-oss's format. */
  hasHarmonyTokens: boolean;
  /** It comes in Mistral's own format too, which has a params.json. */
  hasMistralFormat: boolean;
}

/** The values of `--tokenizer-mode` that leave a chat to its template. */
const TEMPLATE_MODES = ["hf", "slow"];

/** From vLLM's config/model.py and SGLang's entrypoints/openai/chat_encoding.py. */
const ARCHITECTURES = {
  vllm: /^(DeepseekV(32|4)|KimiK3|MoonshotKimia|Qwen4Moe|HYV4VL|Ergo|Inkling|Alpamayo2Super)/,
  sglang: /^(DeepseekV(32|4)|KimiK3|Qwen4|Ergo|Inkling|Ernie5_5)/,
};

/** Why the engine does not use the model's chat template, or undefined if it does. */
export function whyRenderedByCode(engine: EngineName, model: ModelKind, mode = "auto"): string | undefined {
  const { architecture = "" } = model;
  const isSglang = engine === "sglang";
  if (!isSglang && isHarmony(model)) return "it is a gpt-oss model";
  if (TEMPLATE_MODES.includes(mode)) return undefined;
  if (mode !== "auto") return `its tokenizer mode is ${mode}`;
  if (!isSglang && model.hasMistralFormat) return "it is in Mistral's format";
  return ARCHITECTURES[isSglang ? "sglang" : "vllm"].test(architecture)
    ? `it is a ${architecture}`
    : undefined;
}

/** SGLang renders gpt-oss by its template, but for the Responses API. */
export function isHarmony({ architecture, hasHarmonyTokens }: ModelKind): boolean {
  return architecture ? architecture.startsWith("GptOss") : hasHarmonyTokens;
}
