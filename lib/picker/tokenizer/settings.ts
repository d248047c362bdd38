import type { RenderingSettings } from "../../cluster/api/tokenizer.ts";

/** An F5EPP's `spec.tokenizer`, less what only its pod needs. */
export interface TokenizerSettings extends RenderingSettings {
  name?: string | undefined;
  source?: "huggingface" | "local" | undefined;
  path?: string | undefined;
}

export type TemplateSettings = Pick<TokenizerSettings, "chatTemplateKwargs" | "contentFormat">;
