// Which API a request is for. Not every gateway passes the path on, so the body decides what it can.
import { isObject, type JsonObject, objectsIn } from "../../core/json.ts";

export type ChatApi = "chat" | "responses" | "anthropic";
/** `completions` stands for any request that gives its prompt whole, embeddings too. */
export type RequestApi = ChatApi | "completions";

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
const ANTHROPIC_FIELDS = ["system", "stop_sequences", "output_config"];
const ANTHROPIC_BLOCKS = new Set<unknown>(["tool_use", "tool_result", "thinking", "redacted_thinking"]);

export function apiOf(body: JsonObject, path: string): RequestApi {
  if (Array.isArray(body.messages)) return isAnthropic(body, path) ? "anthropic" : "chat";
  if (body.input === undefined || isEmbedding(path)) return "completions";
  const isResponse =
    path.includes("/responses") ||
    (Array.isArray(body.input) && isObject(body.input[0])) ||
    RESPONSES_FIELDS.some((field) => field in body);
  return isResponse ? "responses" : "completions";
}

export function isEmbedding(path: string): boolean {
  return path.includes("/embeddings");
}

function isAnthropic(body: JsonObject, path: string): boolean {
  if (path.includes("/messages")) return true;
  if (path.includes("/chat/completions")) return false;
  return (
    ANTHROPIC_FIELDS.some((field) => field in body) ||
    objectsIn(body.tools).some((tool) => "input_schema" in tool) ||
    objectsIn(body.messages).some(({ content }) =>
      objectsIn(content).some(({ type }) => ANTHROPIC_BLOCKS.has(type)),
    )
  );
}
