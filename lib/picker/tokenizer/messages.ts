// A client's messages, reshaped as vLLM does before a template sees them.
import { isObject, type JsonObject } from "../../core/json.ts";

const TEXT_PARTS = new Set<unknown>(["text", "input_text", "output_text", "refusal", "thinking"]);
const MEDIA_PART = /^(?:input_)?(image|audio|video)(?:_url|_embeds)?$/;

interface Conversation {
  messages: JsonObject[];
  hasMedia: boolean;
}

/** Undefined if a part is of an unknown kind, or a tool call's arguments are not JSON. */
export function conversationOf(
  messages: readonly JsonObject[],
  takesParts: boolean,
): Conversation | undefined {
  const conversation: Conversation = { messages: [], hasMedia: false };
  for (const original of messages) {
    const message: JsonObject = { role: original.role, content: original.content ?? "" };
    if (Array.isArray(original.content)) {
      const parts = original.content.map(partOf);
      if (!parts.every((part) => part !== undefined)) return undefined;
      const texts = parts.flatMap(({ text }) => text ?? []);
      conversation.hasMedia ||= texts.length < parts.length;
      message.content = takesParts ? parts : texts.join("\n");
    }
    if (Array.isArray(original.tool_calls) && original.tool_calls.length > 0) {
      try {
        message.tool_calls = original.tool_calls.map(withParsedArguments);
      } catch {
        return undefined;
      }
    }
    const reasoning = original.reasoning ?? original.reasoning_content;
    if (reasoning) Object.assign(message, { reasoning, reasoning_content: reasoning, thinking: reasoning });
    if (original.tool_call_id) message.tool_call_id = original.tool_call_id;
    if (original.name) message.name = original.name;
    conversation.messages.push(message);
  }
  return conversation;
}

/** A template sees a medium's kind alone, and writes a placeholder for it. */
function partOf(part: unknown): { type: string; text?: string } | undefined {
  if (typeof part === "string") return { type: "text", text: part };
  if (!isObject(part)) return undefined;
  if (TEXT_PARTS.has(part.type)) {
    const text = part.text ?? part.refusal ?? part.thinking;
    return typeof text === "string" ? { type: "text", text } : undefined;
  }
  const medium = typeof part.type === "string" && MEDIA_PART.exec(part.type)?.[1];
  return medium ? { type: medium } : undefined;
}

function withParsedArguments(call: unknown): unknown {
  if (!isObject(call) || !isObject(call.function)) return call;
  const given = call.function.arguments || {};
  return {
    ...call,
    function: { ...call.function, arguments: typeof given === "string" ? JSON.parse(given) : given },
  };
}
