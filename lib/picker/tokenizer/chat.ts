import type { EngineName } from "../../cluster/api/choices.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import type { ChatApi } from "./apis.ts";
import type { ChatTemplates } from "./chat-templates.ts";
import type { Frontend, PromptText } from "./frontend.ts";
import { strip } from "./jinja/members.ts";
import type { TemplateSettings } from "./settings.ts";
import { SglangFrontend } from "./sglang/frontend.ts";
import { NotRendered, type Skipped } from "./skip.ts";
import { VllmFrontend } from "./vllm/frontend.ts";

const MAX_MESSAGES = 20_000;

export function frontendFor(
  engine: EngineName,
  templates: ChatTemplates,
  settings: TemplateSettings,
): Frontend {
  return engine === "sglang"
    ? new SglangFrontend(templates, settings)
    : new VllmFrontend(templates, settings);
}

/** The text of a `--chat-template` file, as the engine reads it. */
export function templateAsGiven(engine: EngineName, text: string): string {
  return engine === "sglang" ? strip(text, "\n").replaceAll("\\n", "\n") : text;
}

/** Why neither the picker nor an engine's render route should be given this chat, if so. */
export function refusalOfChat(body: JsonObject): Skipped | undefined {
  const { chat_template: template, chat_template_kwargs: variables, messages, input } = body;
  // A client's own template is code, and earlier turns that the engine has stored cannot be seen.
  if (
    template ||
    (isObject(variables) && variables.chat_template) ||
    body.previous_response_id ||
    body.conversation
  )
    return { skipped: "unsupported" };
  const turns = messages ?? input;
  return Array.isArray(turns) && turns.length > MAX_MESSAGES ? { skipped: "too_long" } : undefined;
}

export function chatPrompt(frontend: Frontend, api: ChatApi, body: JsonObject): PromptText | Skipped {
  try {
    return frontend.render(frontend.toChat(api, body));
  } catch (error) {
    // The error may quote the prompt.
    return { skipped: error instanceof NotRendered ? error.reason : "template_error" };
  }
}
