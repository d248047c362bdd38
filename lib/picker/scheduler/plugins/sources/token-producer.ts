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
  }),
  create: ({ modelName }) => ({ settings: { tokenizer: modelName ? { name: modelName } : {} } }),
});
