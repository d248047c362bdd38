// How vLLM renders a chat completion. Follows its renderers/online_renderer.py, base.py and hf.py.
import { isObject, type JsonObject } from "../../../core/json.ts";
import type { ChatApi } from "../apis.ts";
import type { ChatTemplate, ChatTemplates } from "../chat-templates.ts";
import type { Frontend, PromptText } from "../frontend.ts";
import type { TemplateSettings } from "../settings.ts";
import { expectObjects, unsupported } from "../skip.ts";
import { type AnthropicDefaults, vllmChatFromAnthropic } from "./anthropic.ts";
import { loopsOverContent } from "./content-format.ts";
import { developerAsSystem, vllmMessage } from "./messages.ts";
import { vllmChatFromResponses } from "./responses.ts";

const EFFORTS = ["low", "medium", "high", "xhigh", "max"];

interface KnownTemplate {
  template: ChatTemplate;
  takesParts: boolean;
  knowsDeveloper: boolean;
}

export class VllmFrontend implements Frontend {
  readonly #plain: KnownTemplate;
  readonly #withTools: KnownTemplate;
  readonly #defaults: JsonObject;
  readonly #anthropic: AnthropicDefaults;
  readonly #printsToolReferences: boolean;

  constructor(
    { plain, withTools }: ChatTemplates,
    { chatTemplateKwargs = {}, contentFormat = "auto" }: TemplateSettings,
  ) {
    const examine = (template: ChatTemplate): KnownTemplate => ({
      template,
      takesParts: contentFormat === "auto" ? loopsOverContent(template.syntax) : contentFormat === "openai",
      knowsDeveloper: /"developer"|'developer'/.test(template.source),
    });
    this.#plain = examine(plain);
    this.#withTools = examine(withTools);
    this.#defaults = chatTemplateKwargs;
    this.#printsToolReferences = this.#withTools.takesParts && withTools.source.includes("tool_reference");
    this.#anthropic = {
      mergesSystem: [plain, withTools].some((template) => template.tryInlineSystem("t") === undefined),
      effortWithoutThinking: this.#effortWithoutThinking(),
    };
  }

  toChat(api: ChatApi, body: JsonObject): JsonObject {
    if (api === "anthropic") return vllmChatFromAnthropic(body, this.#anthropic);
    return api === "responses" ? vllmChatFromResponses(body, this.#printsToolReferences) : body;
  }

  render(chat: JsonObject): PromptText {
    const tools = chat.tools ? expectObjects(chat.tools).map(validatedTool) : null;
    const { template, takesParts, knowsDeveloper } = tools ? this.#withTools : this.#plain;
    let messages = expectObjects(chat.messages).map((message) => vllmMessage(message, takesParts));
    if (!knowsDeveloper && messages.some(({ role }) => role === "developer"))
      messages = developerAsSystem(messages);

    const variables = { ...this.#defaults, tools, ...requestVariables(chat) };
    const pieces = chat.continue_final_message
      ? [template.applyOpenEnded(messages, variables)]
      : template.apply(messages, variables);
    return { pieces, addsSpecialTokens: chat.add_special_tokens === true };
  }

  /** `none`, unless the template refuses that or makes no more of it than of some other effort. */
  #effortWithoutThinking(): string {
    const [none, ...others] = ["none", ...EFFORTS].map((effort) => {
      try {
        return this.render({
          messages: [{ role: "user", content: "Hi" }],
          reasoning_effort: effort,
        }).pieces.join("");
      } catch {
        return undefined;
      }
    });
    return none === undefined || others.includes(none) ? "low" : "none";
  }
}

function requestVariables(chat: JsonObject): JsonObject {
  const { chat_template_kwargs: given, reasoning_effort: effort, documents } = chat;
  const variables = {
    ...(Boolean(effort) && { enable_thinking: effort !== "none" }),
    ...(isObject(given) && given),
    ...(Boolean(effort) && { reasoning_effort: effort }),
    ...(Boolean(documents) && { documents }),
    add_generation_prompt: chat.add_generation_prompt ?? !chat.continue_final_message,
  };
  return Object.fromEntries(
    Object.entries(variables).filter(([, value]) => value !== null && value !== "auto"),
  );
}

/** The engine parses a tool and prints it again, so the client's order of these keys is lost. */
function validatedTool({ function: given, defer_loading: outerDefer = null }: JsonObject): JsonObject {
  if (!isObject(given)) unsupported();
  const { name, description = null, parameters = null, strict = null } = given;
  const defer = given.defer_loading ?? outerDefer;
  const defined: JsonObject = { name, description, parameters };
  if (strict !== null) defined.strict = strict;
  if (defer !== null) defined.defer_loading = defer;
  return { type: "function", function: defined, ...(outerDefer !== null && { defer_loading: outerDefer }) };
}
