// A chat's messages as vLLM hands them to a template. Follows its renderers/chat_utils/chat_message.py and hf.py.
import { isObject, type JsonObject } from "../../../core/json.ts";
import type { TemplateMessage } from "../chat-templates.ts";
import { loads } from "../python-json.ts";
import { expectObjects, expectText, unsupported } from "../skip.ts";
import { isBillingHeader, withoutBillingLine } from "./billing.ts";

/** Where each kind of text part keeps its text. */
const TEXT_FIELDS = new Map<unknown, string>([
  ["text", "text"],
  ["input_text", "text"],
  ["output_text", "text"],
  ["refusal", "refusal"],
  ["thinking", "thinking"],
]);

type Part = { type: "text"; text: string } | { type: "tool_reference"; name: string };

export function vllmMessage(original: JsonObject, takesParts: boolean): TemplateMessage {
  const role = expectText(original.role);
  const message: TemplateMessage = { role, content: contentOf(original, takesParts) };
  if (role === "assistant") {
    const calls = expectObjects(original.tool_calls ?? []);
    if (calls.length > 0) message.tool_calls = calls.map(parsedCall);
    const reasoning = original.reasoning ?? original.reasoning_content;
    if (typeof reasoning === "string") {
      message.reasoning = reasoning;
      message.reasoning_content = reasoning;
    }
  }
  if (role === "tool" && "tool_call_id" in original) message.tool_call_id = original.tool_call_id;
  if (typeof original.name === "string") message.name = original.name;
  if (typeof original.task === "string") message.task = original.task;
  if (role === "developer") message.tools = original.tools ?? null;
  return message;
}

function contentOf({ role, content, refusal }: JsonObject, takesParts: boolean): TemplateMessage["content"] {
  if (content && typeof content === "string" && role !== "system" && (role === "tool" || !takesParts))
    return content;
  const isEmpty = !content || (Array.isArray(content) && content.length === 0);
  const given = role === "assistant" && isEmpty && refusal ? refusal : (content ?? []);
  let parts = Array.isArray(given) ? given.flatMap(partsFrom) : [textPart(expectText(given))];
  if (role === "system") parts = parts.flatMap(withoutBilling);
  if (takesParts) {
    const isPlainResult = role === "tool" && parts.every(({ type }) => type === "text");
    return isPlainResult ? parts.map(textOf).join("\n") : parts;
  }
  return parts.map(textOf).filter(Boolean).join("\n");
}

const textPart = (text: string): Part => ({ type: "text", text });
const textOf = (part: Part): string => (part.type === "text" ? part.text : part.name);

/** Media is unsupported: the engine expands it into tokens that only the model's processor knows. */
function partsFrom(part: unknown): Part[] {
  if (!isObject(part)) return [textPart(expectText(part))];
  if (part.type === "tool_reference") return [{ type: part.type, name: expectText(part.name) }];
  const text = part[TEXT_FIELDS.get(part.type) ?? unsupported()];
  return text === undefined || text === null ? [] : [textPart(expectText(text))];
}

function withoutBilling(part: Part): Part[] {
  if (part.type !== "text" || !isBillingHeader(part.text)) return [part];
  const rest = withoutBillingLine(part.text);
  return rest ? [textPart(rest)] : [];
}

/** The engine's validation puts the keys in this order. */
function parsedCall({ id, function: called }: JsonObject): JsonObject {
  if (!isObject(called)) unsupported();
  return { id, function: { arguments: argumentsOf(called.arguments), name: called.name }, type: "function" };
}

/** Whatever is not an object becomes an empty one, so that a chat survives a model's broken call. */
export function argumentsOf(given: unknown): JsonObject {
  try {
    const parsed = typeof given === "string" ? loads(given) : given;
    return isObject(parsed) ? parsed : {};
  } catch {
    return {};
  }
}

/** For a template that does not know the developer role. All instructions then make one first message. */
export function developerAsSystem(messages: TemplateMessage[]): TemplateMessage[] {
  const instructs = ({ role }: TemplateMessage): boolean => role === "system" || role === "developer";
  const [first, ...later] = messages;
  if (first && !later.some(instructs)) {
    const { tools: _, ...rest } = first;
    return [{ ...rest, role: "system" }, ...later];
  }
  const texts = messages
    .filter(instructs)
    .map(({ content }) =>
      typeof content === "string" ? content : content.flatMap(({ text }) => text ?? []).join("\n"),
    );
  return [
    { role: "system", content: texts.filter(Boolean).join("\n\n") },
    ...messages.filter((each) => !instructs(each)),
  ];
}
