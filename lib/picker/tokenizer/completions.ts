// Requests that give their prompt whole: completions, embeddings and SGLang's /generate.
import type { JsonObject } from "../../core/json.ts";
import type { PromptText } from "./frontend.ts";
import type { Skipped } from "./skip.ts";

export function completionPrompt(body: JsonObject): PromptText | { ids: Uint32Array } | Skipped {
  // The engine puts these into the prompt in a way of each model's own.
  if (body.suffix || body.prompt_embeds) return { skipped: "unsupported" };
  let prompt = body.prompt ?? body.input ?? body.input_ids ?? body.token_ids ?? body.text;
  if (Array.isArray(prompt) && typeof prompt[0] !== "number") {
    if (prompt.length > 1) return { skipped: "batch" };
    prompt = prompt[0];
  }
  if (typeof prompt === "string")
    return { pieces: [prompt], addsSpecialTokens: body.add_special_tokens !== false };
  if (!Array.isArray(prompt)) return { skipped: "no_prompt" };
  return prompt.every((id) => typeof id === "number" && id >>> 0 === id)
    ? { ids: new Uint32Array(prompt) }
    : { skipped: "unsupported" };
}
