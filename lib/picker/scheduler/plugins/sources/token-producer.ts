import { z } from "zod";
import { anyObject } from "../../../../core/schema/rules.ts";
import { definePlugin } from "../../plugin.ts";

/** Turns the tokenizer on. It runs in this process, so llm-d's sidecar settings are not needed. */
export const tokenProducer = definePlugin({
  type: "token-producer",
  aliases: ["tokenizer"],
  parameters: z.strictObject({
    modelName: z.string().min(1).optional(),
    vllm: anyObject.optional(),
    udsTokenizerConfig: anyObject.optional(),
    estimate: anyObject.optional(),
  }),
  create({ modelName, vllm, udsTokenizerConfig, estimate }) {
    if (estimate)
      return { note: "prompts are compared as text, and images and video add no estimated tokens" };
    return {
      settings: { tokenizer: modelName ? { name: modelName } : {} },
      note:
        (vllm ?? udsTokenizerConfig) && "the picker loads the tokenizer itself, and asks no render service",
    };
  },
});
