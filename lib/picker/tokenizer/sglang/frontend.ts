// How SGLang renders a chat completion. Follows its entrypoints/openai/serving_chat.py and protocol.py.
import { isObject, type JsonObject } from "../../../core/json.ts";
import type { ChatApi } from "../apis.ts";
import type { ChatTemplate, ChatTemplates, TemplateMessage } from "../chat-templates.ts";
import type { Frontend, PromptText } from "../frontend.ts";
import { findAll, iterableOf, readsContent } from "../jinja/search.ts";
import type { TemplateSettings } from "../settings.ts";
import { expectObjects, unsupported } from "../skip.ts";
import { sglangChatFromAnthropic } from "./anthropic.ts";
import { sglangMessage } from "./messages.ts";
import { sglangChatFromResponses } from "./responses.ts";

const MESSAGE_NAMES = new Set(["message", "msg", "m"]);
const PROBE = "INLINE_SYSTEM_PROBE";

export class SglangFrontend implements Frontend {
  readonly #templates: ChatTemplates;
  readonly #defaults: JsonObject;
  readonly #takesParts: boolean;
  readonly #keepsInlineSystem: boolean;
  readonly #readsReasoning: boolean;

  constructor(templates: ChatTemplates, { chatTemplateKwargs = {} }: TemplateSettings) {
    const { plain } = templates;
    this.#templates = templates;
    this.#defaults = chatTemplateKwargs;
    this.#takesParts = takesParts(plain);
    this.#keepsInlineSystem = plain.tryInlineSystem(PROBE)?.includes(PROBE) === true;
    this.#readsReasoning = plain.source.includes("reasoning_content");
  }

  toChat(api: ChatApi, body: JsonObject): JsonObject {
    if (api === "anthropic")
      return sglangChatFromAnthropic(body, this.#keepsInlineSystem, this.#readsReasoning);
    return api === "responses" ? sglangChatFromResponses(body, this.#keepsInlineSystem) : body;
  }

  render(chat: JsonObject): PromptText {
    const given = expectObjects(chat.messages).map((message) => sglangMessage(message, this.#takesParts));
    const { messages, continuation } = withoutFinalAnswer(given, chat.continue_final_message === true);
    const tools = offeredTools(chat);
    const template = tools ? this.#templates.withTools : this.#templates.plain;
    const variables = { ...this.#variables(chat), add_generation_prompt: true };
    const withTools = (tools: unknown): PromptText => ({
      pieces: template.apply(messages, { ...variables, tools }),
      continuation,
      addsSpecialTokens: false,
    });
    try {
      return withTools(tools);
    } catch {
      // Some templates want the functions without their wrappers.
      return withTools(tools?.map((tool) => tool.function) ?? null);
    }
  }

  #variables(chat: JsonObject): JsonObject {
    const reasoning = isObject(chat.reasoning) ? chat.reasoning : {};
    const thinking = isObject(chat.thinking) ? chat.thinking : undefined;
    const effort =
      thinking?.effort ?? reasoning.effort ?? reasoning.reasoning_effort ?? chat.reasoning_effort;
    let thinks = effort ? effort !== "none" : (reasoning.enabled ?? reasoning.enable) || undefined;
    if (thinking) thinks = thinking.type ? thinking.type !== "disabled" : (thinks ?? true);
    return {
      ...(Boolean(effort) && { reasoning_effort: effort }),
      ...this.#defaults,
      ...(thinks !== undefined && { thinking: thinks, enable_thinking: thinks }),
      ...(isObject(chat.chat_template_kwargs) && chat.chat_template_kwargs),
    };
  }
}

function takesParts({ source, syntax }: ChatTemplate): boolean {
  if (/image|audio|video|vision/.test(source)) return true;
  return findAll(syntax, "For").some((loop) => readsContent(iterableOf(loop), MESSAGE_NAMES));
}

/** A last message by the assistant is continued after the generation prompt, or else becomes the user's. */
function withoutFinalAnswer(
  messages: TemplateMessage[],
  continues: boolean,
): { messages: TemplateMessage[]; continuation?: string } {
  const last = messages.at(-1);
  if (last?.role !== "assistant" || typeof last.content !== "string") return { messages };
  if (continues) return { messages: messages.slice(0, -1), continuation: last.content };
  return {
    messages:
      "reasoning_content" in last ? messages : messages.with(-1, { role: "user", content: last.content }),
  };
}

/** Only those that the model may call. */
function offeredTools({ tools, tool_choice: choice }: JsonObject): { function: JsonObject }[] | null {
  const named = isObject(choice) && isObject(choice.function) ? choice.function.name : undefined;
  const all = choice === "none" ? [] : expectObjects(tools ?? []).map(validatedTool);
  const offered = named ? all.filter((tool) => tool.function.name === named) : all;
  return offered.length > 0 ? offered : null;
}

/** A function keeps the client's order of keys, and those that it lacks follow. */
function validatedTool({ type = "function", function: given, defer_loading: defer = null }: JsonObject): {
  function: JsonObject;
} {
  if (!isObject(given)) unsupported();
  const { name, description = null, parameters = null, strict = null } = given;
  const defined: JsonObject = { description, name, parameters };
  if (strict !== null) defined.strict = strict;
  if ((given.defer_loading ?? defer) !== null) defined.defer_loading = given.defer_loading ?? defer;
  const order = Object.keys(given).filter((key) => Object.hasOwn(defined, key));
  const ordered = { ...Object.fromEntries(order.map((key) => [key, null])), ...defined };
  const tool = { type, function: ordered, ...(defer !== null && { defer_loading: defer }) };
  return tool;
}
