import type { JsonObject } from "../../core/json.ts";
import type { ChatSettings } from "./definition.ts";
import { strip } from "./jinja/members.ts";
import { parseTemplate, type Statement } from "./jinja/syntax.ts";
import { compileTemplate, type Render } from "./jinja/template.ts";
import { NotRendered } from "./skip.ts";

/** Added to a message that is to be continued, to find where the template put its end. */
const END_MARK = "CONTINUE_FINAL_MESSAGE_TAG";
const GENERATION_TAG = /\{%-?\s*generation\s*-?%\}/;

export interface TemplateMessage extends JsonObject {
  role: string;
  content: string | JsonObject[];
}

/** One Jinja template, applied as `transformers` applies it. The constructor throws if it does not parse. */
export class ChatTemplate {
  readonly syntax: Statement[];
  readonly #render: Render;
  readonly #specialTokens: Record<string, string>;

  constructor(
    readonly source: string,
    specialTokens: Record<string, string>,
  ) {
    this.syntax = parseTemplate(source);
    this.#render = compileTemplate(source);
    this.#specialTokens = specialTokens;
  }

  apply(chat: TemplateMessage[], variables: JsonObject): string[] {
    const messages = chat.map(withReasoningAliases);
    return this.#render({ tools: null, documents: null, ...this.#specialTokens, ...variables, messages });
  }

  /** Ends the text where the last message's does, for the model to go on with it. */
  applyOpenEnded(messages: TemplateMessage[], variables: JsonObject): string {
    const text = this.apply(
      [...messages.slice(0, -1), ...messages.slice(-1).map(withEndMark)],
      variables,
    ).join("");
    const end = text.lastIndexOf(END_MARK);
    if (end < 0) throw new NotRendered("template_error");
    // A template that trimmed the mark's space would have trimmed the message's too.
    return text[end + END_MARK.length] === " "
      ? text.slice(0, end)
      : strip(text.slice(0, end), null, "right");
  }

  /**
   * What it makes of a system message with this text in the middle of a chat, or undefined if it fails. The
   * engines ask this of plain Jinja, which lacks the tokens, functions and tags of `transformers`.
   */
  tryInlineSystem(content: string): string | undefined {
    const turn = (role: string, content = "t"): TemplateMessage => ({ role, content });
    const messages = [turn("system"), turn("user"), turn("system", content), turn("user")];
    try {
      if (GENERATION_TAG.test(this.source)) return undefined;
      return this.#render({ messages, add_generation_prompt: false, strftime_now: undefined }).join("");
    } catch {
      return undefined;
    }
  }
}

/** Templates read a message's reasoning under several names, and `transformers` fills in two of them. */
function withReasoningAliases(message: TemplateMessage): TemplateMessage {
  const reasoning = message.reasoning_content ?? message.thinking ?? message.reasoning ?? null;
  return reasoning === null ? message : { thinking: reasoning, ...message, reasoning_content: reasoning };
}

function withEndMark(message: TemplateMessage): TemplateMessage {
  const { content } = message;
  if (typeof content === "string") return { ...message, content: `${content}${END_MARK} ` };
  const last = content.findLast((part) => "text" in part);
  const parts = content.map((part) => (part === last ? { ...part, text: `${part.text}${END_MARK} ` } : part));
  return { ...message, content: parts };
}

/** A model's templates. Some have a second for chats with tools. */
export interface ChatTemplates {
  plain: ChatTemplate;
  withTools: ChatTemplate;
}

export function compileChatTemplates({ templates, specialTokens }: ChatSettings): ChatTemplates | undefined {
  if (templates.default === undefined) return undefined;
  const plain = new ChatTemplate(templates.default, specialTokens);
  return {
    plain,
    withTools: templates.tool_use ? new ChatTemplate(templates.tool_use, specialTokens) : plain,
  };
}
