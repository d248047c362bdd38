import type { JsonObject } from "../../core/json.ts";
import type { ChatApi } from "./apis.ts";

export interface PromptText {
  /** The text is these, end to end. */
  pieces: readonly string[];
  /** Follows the text, but is tokenized apart from it. */
  continuation?: string | undefined;
  addsSpecialTokens: boolean;
}

/**
 * The part of an engine that turns a request into its prompt. Each API is first converted to a chat
 * completion, as the engines do it. Any method may throw a `NotRendered`, or a template's error.
 */
export interface Frontend {
  toChat(api: ChatApi, body: JsonObject): JsonObject;
  render(chat: JsonObject): PromptText;
}
