import type { ChatSettings } from "./definition.ts";
import { compileTemplate, type Render } from "./jinja/template.ts";
import { conversationOf } from "./messages.ts";
import type { Chat } from "./requests.ts";
import type { Skipped } from "./skip.ts";

const MAX_MESSAGES = 20_000;
/** Added to a message that is to be continued, to find where the template put its end. */
const END_MARK = "CONTINUE_FINAL_MESSAGE_TAG";

interface ChatTemplate {
  render: Render;
  /** It reads content as a list of parts. For any other template, the parts' texts are joined. */
  takesParts: boolean;
}

/** A model's chat templates. The constructor throws if one does not parse. */
export class ChatRenderer {
  readonly #plain: ChatTemplate | undefined;
  readonly #withTools: ChatTemplate | undefined;
  readonly #specialTokens: Record<string, string>;

  constructor({ templates, specialTokens }: ChatSettings) {
    this.#specialTokens = specialTokens;
    this.#plain = this.#compile(templates.default);
    this.#withTools = this.#compile(templates.tool_use) ?? this.#plain;
  }

  get hasTemplate(): boolean {
    return this.#plain !== undefined;
  }

  render(chat: Chat): { text: string; hasMedia: boolean } | Skipped {
    const template = chat.tools ? this.#withTools : this.#plain;
    if (!template) return { skipped: "no_chat_template" };
    if (chat.messages.length > MAX_MESSAGES) return { skipped: "too_long" };
    const conversation = conversationOf(chat.messages, template.takesParts);
    if (!conversation) return { skipped: "unsupported" };
    const { messages, hasMedia } = conversation;

    try {
      if (chat.continuesFinalMessage) markEnd(messages.at(-1) ?? {});
      const text = template.render({
        ...this.#specialTokens,
        ...chat.variables,
        messages,
        tools: chat.tools ?? null,
      });
      if (!chat.continuesFinalMessage) return { text, hasMedia };
      const end = text.lastIndexOf(END_MARK);
      if (end < 0) return { skipped: "template_error" };
      // A template that trimmed the mark's space would have trimmed the message's too.
      const keepsSpace = text[end + END_MARK.length] === " ";
      return { text: keepsSpace ? text.slice(0, end) : text.slice(0, end).trimEnd(), hasMedia };
    } catch {
      // The error may quote the prompt.
      return { skipped: "template_error" };
    }
  }

  #compile(source: string | undefined): ChatTemplate | undefined {
    if (source === undefined) return undefined;
    const render = compileTemplate(source);
    try {
      const messages = [{ role: "user", content: [{ type: "text", text: END_MARK }] }];
      const text = render({ ...this.#specialTokens, messages, tools: null });
      // A template that expects a string drops the list, or prints it whole with the text in quotes.
      return { render, takesParts: new RegExp(`${END_MARK}(?!['"]})`).test(text) };
    } catch {
      return { render, takesParts: false };
    }
  }
}

function markEnd(message: { content?: unknown }): void {
  if (!Array.isArray(message.content)) {
    message.content += `${END_MARK} `;
    return;
  }
  const lastText = message.content.findLast((part) => "text" in part);
  if (lastText) lastText.text += `${END_MARK} `;
}
