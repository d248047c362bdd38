import { digest, isObject, type JsonObject, nestsDeeperThan } from "../json.ts";

const MAX_NESTING = 128;
const NOT_JSON = /^(multipart\/|audio\/|image\/|video\/|application\/(octet-stream|grpc|x-protobuf))/i;

export interface Prompt {
  model: string;
  cacheSalt: string;
  parts: string[];
  hasMedia: boolean;
  /** The body, if it was read. */
  json: JsonObject | undefined;
  /** Why no engine could accept the body. */
  malformed?: string;
}

const NO_PROMPT: Prompt = { model: "", cacheSalt: "", parts: [], hasMedia: false, json: undefined };
const utf8 = new TextDecoder();

/**
 * What routing needs from a request body. Only a body that no engine could accept is malformed; any
 * other that is not understood has an empty prompt, and is routed on load.
 */
export function readPrompt(
  body: string | Uint8Array | undefined,
  headers: Readonly<Record<string, string | undefined>>,
): Prompt {
  const compressed = (headers["content-encoding"] ?? "identity") !== "identity";
  if (!body?.length || compressed || NOT_JSON.test(headers["content-type"] ?? "")) return NO_PROMPT;

  let json: unknown;
  try {
    json = JSON.parse(typeof body === "string" ? body : utf8.decode(body));
  } catch {
    // The parser's own message would quote the prompt.
    return { ...NO_PROMPT, malformed: "the request body is not valid JSON" };
  }
  if (!isObject(json)) return { ...NO_PROMPT, malformed: "the request body must be a JSON object" };
  if (nestsDeeperThan(json, MAX_NESTING)) {
    return { ...NO_PROMPT, malformed: `the request body nests more than ${MAX_NESTING} levels deep` };
  }
  const model = json.model ?? "";
  if (typeof model !== "string") return { ...NO_PROMPT, malformed: 'the field "model" must be a string' };
  return {
    model,
    cacheSalt: plainText(json.cache_salt),
    parts: partsOf(json),
    hasMedia: hasMedia(json),
    json,
  };
}

/** The shape is read from the body, because not every gateway passes the path on. */
function partsOf(body: JsonObject): string[] {
  const content = body.messages ?? body.prompt ?? body.input ?? body.items;
  if (content === undefined || content === null) return [];
  const isTokenIds = Array.isArray(content) && typeof content[0] === "number";
  const turns = Array.isArray(content) && !isTokenIds ? content.map(turnText) : [plainText(content)];
  // Chat templates put these ahead of the first message.
  return [plainText(body.tools), textOf(body.system ?? body.instructions), ...turns];
}

function hasMedia({ messages, input }: JsonObject): boolean {
  const listed = (value: unknown): JsonObject[] => (Array.isArray(value) ? value.filter(isObject) : []);
  return listed(messages ?? input).some(({ content }) =>
    listed(content).some(({ type }) => /image|audio|video/.test(String(type))),
  );
}

function turnText(turn: unknown): string {
  if (!isObject(turn) || typeof turn.role !== "string") return plainText(turn);
  return `${turn.role}\n${textOf(turn.content)}${plainText(turn.tool_calls)}`;
}

/** A message's content. An image stands in by its digest, or its base64 would drown the text. */
function textOf(content: unknown): string {
  if (!Array.isArray(content)) return plainText(content);
  return content
    .map((part) => (isObject(part) && typeof part.text === "string" ? part.text : digest(part)))
    .join("\n");
}

function plainText(value: unknown): string {
  if (value === undefined || value === null) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}
