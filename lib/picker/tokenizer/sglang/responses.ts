// The Responses API to a chat completion. Follows SGLang's entrypoints/openai/serving_responses.py.
// The label and descriptions below are the engine's own, since they are part of the prompt.
import { isObject, type JsonObject, objectsIn } from "../../../core/json.ts";
import { expectObjects, expectText, unsupported } from "../skip.ts";
import { argumentsOf } from "../vllm/messages.ts";

const DEVELOPER_LABEL = "Developer instructions:";
const CUSTOM_PARAMETERS = {
  type: "object",
  properties: { input: { type: "string", description: "The freeform text payload for this tool." } },
  required: ["input"],
  additionalProperties: false,
};

type Part = { type: "text"; text: string };

interface Message extends JsonObject {
  content?: string | Part[];
  reasoning_content?: string;
  tool_calls?: JsonObject[];
}

export function sglangChatFromResponses(body: JsonObject, keepsInlineSystem: boolean): JsonObject {
  const items =
    typeof body.input === "string" ? [{ role: "user", content: body.input }] : expectObjects(body.input);
  const messages: Message[] = body.instructions
    ? [{ role: "system", content: expectText(body.instructions) }]
    : [];
  for (const message of items.flatMap(messagesFrom)) {
    const last = messages.at(-1);
    if (last && isSameTurn(last, message)) absorb(last, message);
    else messages.push(message);
  }
  const { reasoning, tool_choice: choice } = body;
  return {
    messages: keepsInlineSystem ? messages : withOneSystemMessage(messages),
    tools: objectsIn(body.tools).flatMap(functionTool),
    tool_choice: isObject(choice) ? (choice.name ? { function: { name: choice.name } } : "auto") : choice,
    reasoning_effort: isObject(reasoning) ? { effort: "medium", ...reasoning }.effort : undefined,
    chat_template_kwargs: body.chat_template_kwargs,
  };
}

const textPart = (text: unknown): Part => ({ type: "text", text: expectText(text) });
const textsIn = (parts: unknown): string[] => objectsIn(parts).map(({ text }) => expectText(text));
const asParts = (content: string | Part[]): Part[] =>
  typeof content === "string" ? [textPart(content)] : content;

function messagesFrom(item: JsonObject): Message[] {
  const { type = "message", role, content, output = "", phase } = item;
  const calling = (given: JsonObject): Message[] => [
    {
      role: "assistant",
      tool_calls: [{ id: item.call_id ?? item.id, function: { name: item.name, arguments: given } }],
    },
  ];
  switch (type) {
    case "function_call":
      return calling(argumentsOf(item.arguments));
    case "custom_tool_call":
      return calling({ input: item.input ?? "" });
    case "function_call_output":
    case "custom_tool_call_output":
      return [
        {
          role: "tool",
          tool_call_id: item.call_id,
          content: typeof output === "string" ? output : textsIn(output).join(""),
        },
      ];
    case "reasoning": {
      const [summary, full] = [item.summary, content].map((parts) =>
        textsIn(parts).filter(Boolean).join("\n"),
      );
      const reasoning = summary || full || (item.encrypted_content ? unsupported() : "");
      return reasoning ? [{ role: "assistant", reasoning_content: reasoning }] : [];
    }
    case "message": {
      const given = typeof content === "string" ? content : textsIn(content).map(textPart);
      return [
        role === "developer" ? { role: "system", content: labelled(given) } : { role, content: given, phase },
      ];
    }
    default:
      return unsupported();
  }
}

function labelled(content: string | Part[]): string | Part[] {
  if (typeof content === "string") return `${DEVELOPER_LABEL}\n${content}`;
  const [first, ...rest] = content;
  return [textPart(first ? labelled(first.text) : DEVELOPER_LABEL), ...rest];
}

function isSameTurn(last: Message, next: Message): boolean {
  if (last.role !== "assistant" || next.role !== "assistant") return false;
  const hasOnlyReasoned = last.content === undefined && !last.tool_calls;
  return (
    last.phase === next.phase || hasOnlyReasoned || (last.phase === "commentary" && Boolean(next.tool_calls))
  );
}

function absorb(
  turn: Message,
  { content, phase, tool_calls: calls, reasoning_content: reasoning }: Message,
): void {
  const before = turn.content;
  if (content && !before) turn.content = content;
  else if (content && before) {
    const areStrings = typeof before === "string" && typeof content === "string";
    turn.content = areStrings ? `${before}\n\n${content}` : [...asParts(before), ...asParts(content)];
  }
  if (phase) turn.phase = phase;
  if (calls && turn.tool_calls) turn.tool_calls.push(...calls);
  else if (calls) turn.tool_calls = calls;
  if (reasoning)
    turn.reasoning_content = turn.reasoning_content ? `${turn.reasoning_content}\n${reasoning}` : reasoning;
}

function withOneSystemMessage(messages: Message[]): Message[] {
  const texts = messages.flatMap(({ role, content = [] }) =>
    role === "system" ? textsIn(asParts(content)) : [],
  );
  const others = messages.filter(({ role }) => role !== "system");
  return texts.length > 0 ? [{ role: "system", content: texts.join("\n\n") }, ...others] : others;
}

function functionTool({
  type,
  name,
  description = null,
  parameters = null,
  strict = false,
  format,
}: JsonObject): JsonObject[] {
  if (type === "function") return [{ function: { name, description, parameters, strict } }];
  if (type !== "custom") return [];
  const grammar =
    isObject(format) &&
    format.type === "grammar" &&
    `The payload must conform to this ${format.syntax || "lark"} grammar:\n${format.definition ?? ""}`;
  const described = [description, grammar].filter(Boolean).join("\n\n") || null;
  return [{ function: { name, description: described, parameters: CUSTOM_PARAMETERS, strict } }];
}
