// What each kind of request body asks the engine to tokenize. The defaults are vLLM's.
import { isObject, type JsonObject } from "../../core/json.ts";
import type { Skipped } from "./skip.ts";

export interface Chat {
  messages: JsonObject[];
  tools: unknown[] | undefined;
  /** The template's other variables. */
  variables: JsonObject;
  continuesFinalMessage: boolean;
}

type TokenizerInput =
  { ids: Uint32Array } | (({ text: string } | { chat: Chat }) & { addsSpecialTokens: boolean });

/** Only a request to the Responses API has any of these beside `input`. */
const RESPONSES_FIELDS = [
  "instructions",
  "max_output_tokens",
  "previous_response_id",
  "reasoning",
  "store",
  "stream",
  "temperature",
  "tools",
  "top_p",
];

const UNSUPPORTED: Skipped = { skipped: "unsupported" };

/** Not every gateway passes the path on, so it only settles what the body leaves open. */
export function tokenizerInputOf(body: JsonObject, path: string): TokenizerInput | Skipped {
  if (Array.isArray(body.messages)) {
    const system = body.system ? [{ role: "system", content: body.system }] : [];
    return chatOf(body, [...system, ...body.messages], !path.includes("/embeddings"));
  }
  if (isResponsesRequest(body, path)) return responsesChat(body);

  let prompt = body.prompt ?? body.input ?? body.input_ids ?? body.token_ids ?? body.text;
  if (Array.isArray(prompt) && typeof prompt[0] !== "number") {
    if (prompt.length > 1) return { skipped: "batch" };
    prompt = prompt[0];
  }
  if (typeof prompt === "string")
    return { text: prompt, addsSpecialTokens: body.add_special_tokens !== false };
  if (!Array.isArray(prompt)) return { skipped: "no_prompt" };
  return prompt.every((id) => typeof id === "number" && id >>> 0 === id)
    ? { ids: new Uint32Array(prompt) }
    : UNSUPPORTED;
}

function isResponsesRequest(body: JsonObject, path: string): boolean {
  if (body.input === undefined || path.includes("/embeddings")) return false;
  if (path.includes("/responses") || (Array.isArray(body.input) && isObject(body.input[0]))) return true;
  return RESPONSES_FIELDS.some((field) => field in body);
}

function chatOf(body: JsonObject, messages: unknown[], generates: boolean): TokenizerInput | Skipped {
  // A client's own template is code, and is not run here.
  if (body.chat_template || !messages.every(isObject)) return UNSUPPORTED;
  if (messages.length === 0) return { skipped: "no_prompt" };
  const continuesFinalMessage = body.continue_final_message === true;
  const effort = body.reasoning_effort ?? (isObject(body.reasoning) ? body.reasoning.effort : undefined);
  const variables = {
    add_generation_prompt: body.add_generation_prompt ?? (generates && !continuesFinalMessage),
    documents: body.documents ?? null,
    reasoning_effort: effort ?? undefined,
    ...(isObject(body.chat_template_kwargs) && body.chat_template_kwargs),
  };
  const tools = Array.isArray(body.tools) && body.tools.length > 0 ? body.tools.map(functionTool) : undefined;
  const chat = { messages, tools, variables, continuesFinalMessage };
  return { chat, addsSpecialTokens: body.add_special_tokens === true };
}

/** The engine parses a tool and prints it again, so the client's order of these keys is lost. */
function functionTool(tool: unknown): unknown {
  if (!isObject(tool)) return tool;
  const {
    name,
    description = null,
    parameters,
    input_schema,
  } = isObject(tool.function) ? tool.function : tool;
  return {
    type: "function",
    function: { name, description, parameters: parameters ?? input_schema ?? null },
  };
}

function responsesChat(body: JsonObject): TokenizerInput | Skipped {
  // The earlier turns are stored in the engine.
  if (body.previous_response_id) return UNSUPPORTED;
  const messages: JsonObject[] = body.instructions ? [{ role: "system", content: body.instructions }] : [];
  for (const item of Array.isArray(body.input) ? body.input : [{ role: "user", content: body.input }]) {
    if (!isObject(item)) return UNSUPPORTED;
    if (item.type === "function_call") {
      const call = {
        id: item.call_id,
        type: "function",
        function: { name: item.name, arguments: item.arguments },
      };
      messages.push({ role: "assistant", tool_calls: [call] });
    } else if (item.type === "function_call_output") {
      messages.push({ role: "tool", content: item.output, tool_call_id: item.call_id });
    } else if (typeof item.role === "string") messages.push({ role: item.role, content: item.content });
    else return UNSUPPORTED;
  }
  return chatOf(body, messages, true);
}
