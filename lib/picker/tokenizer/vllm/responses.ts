// The Responses API to a chat completion. Follows vLLM's entrypoints/openai/responses/utils.py and protocol.py.
import { isObject, type JsonObject, objectsIn } from "../../../core/json.ts";
import { expectObjects, expectText, unsupported } from "../skip.ts";
import {
  calledName,
  declaredFunctions,
  describeFunctions,
  functionsOf,
  SEARCH_TOOL,
} from "./responses-tools.ts";

interface Message extends JsonObject {
  tool_calls?: JsonObject[];
}

export function vllmChatFromResponses(body: JsonObject, printsToolReferences: boolean): JsonObject {
  const items =
    typeof body.input === "string" ? [{ role: "user", content: body.input }] : expectObjects(body.input);
  const functions = declaredFunctions(body.tools, items);
  const referable = new Set(printsToolReferences ? functions?.map(({ name }) => name) : []);

  const messages: Message[] = body.instructions ? [{ role: "system", content: body.instructions }] : [];
  /** The model's reasoning, text and calls of one turn are separate items, and make one message. */
  const assistant = (field?: string): Message => {
    const last = messages.at(-1);
    if (last?.role === "assistant" && !(field && field in last)) return last;
    const next = { role: "assistant" };
    messages.push(next);
    return next;
  };

  for (const item of items) {
    const call = callIn(item);
    if (call) {
      const turn = assistant();
      turn.tool_calls ??= [];
      turn.tool_calls.push({ id: item.call_id ?? item.id, function: call });
    } else if (item.type === "reasoning")
      assistant("reasoning").reasoning = firstText(item.content) ?? firstText(item.summary) ?? "";
    else if (item.role === "assistant") assistant("content").content = firstText(item.content) ?? "";
    else if (item.type !== "additional_tools") messages.push(otherMessage(item, referable));
  }

  const { type = "message", status } = items.at(-1) ?? {};
  const isUnfinished = status === "in_progress" || status === "incomplete";
  return {
    messages,
    tools: functions?.map((each) => ({ function: each })),
    continue_final_message: isUnfinished && (type === "message" || type === "reasoning"),
    reasoning_effort: isObject(body.reasoning) ? body.reasoning.effort : undefined,
    chat_template_kwargs: body.chat_template_kwargs,
  };
}

function callIn({ type, namespace, name, arguments: given, input }: JsonObject): JsonObject | undefined {
  if (type === "function_call") return { name: calledName(namespace, name), arguments: given };
  if (type === "custom_tool_call")
    return { name: calledName(namespace, name), arguments: { input: input ?? "" } };
  return type === "tool_search_call" ? { name: SEARCH_TOOL, arguments: given } : undefined;
}

/** The engine ignores every part but the first. */
function firstText(content: unknown): unknown {
  return typeof content === "string" ? content : objectsIn(content)[0]?.text;
}

function otherMessage(item: JsonObject, referable: ReadonlySet<unknown>): JsonObject {
  switch (item.type) {
    case "function_call_output":
    case "custom_tool_call_output":
      return { role: "tool", content: item.output, tool_call_id: item.call_id };
    case "tool_search_output": {
      const found = functionsOf(item.tools);
      const areKnown = found.length > 0 && found.every(({ name }) => referable.has(name));
      const content = areKnown
        ? found.map(({ name }) => ({ type: "tool_reference", name }))
        : describeFunctions(found);
      return { role: "tool", content, tool_call_id: item.call_id ?? item.id };
    }
    case "agent_message": {
      const texts = expectObjects(item.content).map((part) =>
        expectText(part.text ?? part.encrypted_content),
      );
      return { role: "user", content: texts.join("") };
    }
    default:
      return "role" in item ? item : unsupported();
  }
}
