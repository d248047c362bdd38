// A prompt as text, to compare requests that have no token ids. It leaves out what never reaches the model,
// because agents change that from turn to turn: ids, signatures, cache marks and billing lines.
import { isObject, type JsonObject, objectsIn } from "../../core/json.ts";
import { BYTES_PER_TOKEN, type PromptPart } from "../cache/block-keys.ts";
import { withoutBillingLine } from "../tokenizer/vllm/billing.ts";
import { fingerprint, LONG_BYTES } from "./skim.ts";

/** Messages or prompts beyond this many are not compared. */
const MAX_TURNS = 20_000;
const MEDIA_TYPE = /image|audio|video/;
/** What an image counts as. Models make from 256 to several thousand tokens of one, so a pod that has it saves real work. */
const MEDIA_TOKENS = 1024;
/** Bounds memory, since a part of a few bytes can claim to be an image. */
const MAX_WEIGHED_MEDIA = 256;
const MEDIA_MARK = "\0media";

/** The shape is read from the body, because not every gateway passes the path on. */
export function partsOf(body: JsonObject): PromptPart[] {
  const content =
    body.messages ?? body.prompt ?? body.input ?? body.items ?? body.input_ids ?? body.token_ids ?? body.text;
  if (content === undefined || content === null) return [];
  const isTurns = Array.isArray(content) && typeof content[0] !== "number";
  const turns = isTurns ? content.slice(0, MAX_TURNS).map(turnText) : [[plainText(content)]];
  // Chat templates put these ahead of the first message.
  return [
    toolsText(body.tools),
    systemText(body.system ?? body.instructions),
    ...(hasMedia(body) ? weighMedia(turns) : turns),
  ];
}

function weighMedia(turns: readonly string[][]): string[][] {
  let weighed = 0;
  const weigh = (mark: string): string =>
    weighed++ < MAX_WEIGHED_MEDIA ? mark.padEnd(MEDIA_TOKENS * BYTES_PER_TOKEN) : mark;
  return turns.map((turn) => turn.map((piece) => piece.replaceAll(MEDIA_MARK, weigh)));
}

/** A tool's result may hold media too, such as an agent's screenshot. */
export function hasMedia({ messages, input }: JsonObject): boolean {
  return holdsMedia(messages ?? input);
}

function holdsMedia(parts: unknown): boolean {
  return objectsIn(parts).some((part) => isMedia(part) || holdsMedia(part.content ?? part.output));
}

function isMedia({ type }: JsonObject): boolean {
  return typeof type === "string" && MEDIA_TYPE.test(type);
}

function toolsText(tools: unknown): string {
  if (!Array.isArray(tools)) return plainText(tools);
  return JSON.stringify(tools.map((tool) => (isObject(tool) ? { ...tool, cache_control: undefined } : tool)));
}

function systemText(content: unknown): string {
  const blocks = Array.isArray(content) ? content.map(partText) : [plainText(content)];
  return blocks.map(withoutBillingLine).filter(Boolean).join("\n");
}

function turnText(turn: unknown): string[] {
  if (!isObject(turn)) return [plainText(turn)];
  if (typeof turn.role !== "string") return itemText(turn);
  const content = turn.role === "system" ? systemText(turn.content) : textOf(turn.content);
  const calls = objectsIn(turn.tool_calls).flatMap((call) =>
    itemText(isObject(call.function) ? call.function : call),
  );
  return [`${turn.role}\n`, content, ...calls];
}

/** A call, or an item of the Responses API that is not a message. */
function itemText(item: JsonObject): string[] {
  const content = item.arguments ?? item.input ?? item.output ?? item.content ?? item.summary;
  return content === undefined
    ? [partText(item)]
    : [`${plainText(item.name ?? item.type)}\n`, textOf(content)];
}

function textOf(content: unknown): string {
  return Array.isArray(content) ? content.map(partText).filter(Boolean).join("\n") : plainText(content);
}

/** In the Messages API, tool calls and their results are parts too, and most of an agent's prompt. */
function partText(part: unknown): string {
  if (!isObject(part)) return plainText(part);
  if (part.type === "redacted_thinking") return "";
  const text = part.text ?? part.thinking ?? part.content ?? part.input;
  if (text !== undefined) return textOf(text);
  // An image stands in by its hash, or its base64 would drown the text.
  const hash = Bun.hash(JSON.stringify(part, identifying)).toString(16).padStart(16, "0");
  return isMedia(part) ? hash + MEDIA_MARK : hash;
}

/** Gives what `skim` gives for media, so that a conversation keeps its prefix when it grows large. */
function identifying(key: string, value: unknown): unknown {
  if (key === "cache_control") return undefined;
  if (typeof value !== "string" || value.length < LONG_BYTES) return value;
  return fingerprint(value.length, (start, end) => value.slice(start, end));
}

export function plainText(value: unknown): string {
  if (value === undefined || value === null) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}
