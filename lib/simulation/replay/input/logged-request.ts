// One line of a Mooncake trace, a log of requests or a recording. No value is quoted back, as it may be a prompt.
import { Invalid } from "../../../core/failure.ts";
import { isObject, type JsonObject, nestsDeeperThan } from "../../../core/json.ts";
import { BYTES_PER_TOKEN, keysOf, promptTextKeys } from "../../../picker/cache/block-keys.ts";
import { partsOf, plainText } from "../../../picker/router/prompt-text.ts";
import {
  RECORDED_BLOCK_TOKENS,
  RECORDED_HASH_BYTES,
  RECORDING_VERSION,
} from "../../../picker/telemetry/recording.ts";
import { numberOf } from "../trace.ts";
import { objectIn } from "./json-lines.ts";

const MAX_TOKENS = 2 ** 24;
const MAX_NESTING = 128;

const TIME = [
  "timestamp",
  "time",
  "@timestamp",
  "ts",
  "t",
  "start_time",
  "startTime",
  "created",
  "created_at",
];
const BODY = ["body", "request", "request_body", "payload"];
const INPUT = ["input_length", "inputTokens", "input_tokens", "prompt_tokens"];
const OUTPUT = ["output_length", "outputTokens", "output_tokens", "completion_tokens"];
const OUTPUT_LIMIT = ["max_completion_tokens", "max_output_tokens", "max_tokens"];

export interface LineOptions {
  /** The tokens that each of a trace's `hash_ids` stands for. */
  blockSize: number;
  /** Of a time that is a number. */
  timeUnit?: "s" | "ms";
}

/** What the picker saw of a request's way through its pod. Times are from its pick. */
export interface MeasuredRequest {
  pod: string;
  podCacheTokens: number | undefined;
  cachedTokens: number;
  waitMs: number;
  /** Only a streamed reply has one. */
  ttftMs: number | undefined;
  totalMs: number;
  isComplete: boolean;
}

/** What had to be assumed to read a line. */
export type Assumption = "time-unit" | "prompt-length" | "chunks" | "output-limit" | "no-prefix" | "stages";

export interface LoggedRequest {
  at: number;
  model: string;
  promptTokens: number;
  outputTokens: number | undefined;
  isStreamed: boolean;
  /** For each block of the prompt, a hash of it and all before it. */
  keys: Float64Array;
  /** Undefined if the blocks are of text, and so share the prompt's tokens between them. */
  blockTokens: number | undefined;
  measured: MeasuredRequest | undefined;
  assumed: Assumption[];
}

/** Why a line is not replayed. */
export type Omission = "failed" | "no-prompt";

export function loggedRequest(line: JsonObject, options: LineOptions): LoggedRequest | Omission {
  if (line.recording !== undefined && line.recording !== RECORDING_VERSION)
    throw new Invalid(`not a recording of version ${RECORDING_VERSION}; use the release that wrote it`);
  if (hasFailed(line)) return "failed";
  const assumed: Assumption[] = [];
  const assuming = <T>(assumption: Assumption, value: T): T => {
    if (value !== undefined) assumed.push(assumption);
    return value;
  };
  const body = bodyOf(line);
  const model = plainText(line.targetModel ?? body.model ?? line.model);
  const counts = [line, line.usage, isObject(line.response) && line.response.usage].filter(isObject);
  const counted = inputTokens(counts);
  const prompt = promptOf(line, body, model, counted, options);
  const promptTokens = counted ?? assuming("prompt-length", prompt.tokens);
  if (!promptTokens) return "no-prompt";
  if (prompt.keys.length === 0 && line.hash_ids === undefined) assumed.push("no-prefix");
  if (line.stagePod) assumed.push("stages");

  const at = timeOf(line, options, assumed);
  const isFromPicker = typeof line.result === "string" && typeof line.durationMs === "number";
  const isStreamed = isFromPicker
    ? Boolean(line.stream ?? line.chunks)
    : body === line
      ? line.stream !== false
      : body.stream === true;
  const outputTokens =
    tokensIn(counts, OUTPUT) ??
    assuming("chunks", tokensIn([line], ["chunks"])) ??
    // An embedding has no reply, and nor has a request that was cancelled before its first token.
    (isFromPicker && (counted || line.result === "cancelled") ? 1 : undefined) ??
    textTokens(line.output ?? line.response) ??
    assuming("output-limit", tokensIn([body], OUTPUT_LIMIT));
  const measured = isFromPicker ? measuredIn(line, isStreamed) : undefined;
  const { keys, blockTokens } = prompt;
  return { at, model, promptTokens, outputTokens, isStreamed, keys, blockTokens, measured, assumed };
}

function hasFailed({ result, status, durationMs }: JsonObject): boolean {
  if (typeof status === "number" && status >= 400) return true;
  return (
    typeof result === "string" && durationMs !== undefined && !/^(ok|cancelled|unobserved)$/.test(result)
  );
}

function bodyOf(line: JsonObject): JsonObject {
  const given = BODY.map((name) => line[name]).map((body) =>
    typeof body === "string" ? objectIn(body) : body,
  );
  const body = given.find(isObject);
  return body ? bodyOf(body) : line;
}

function tokensIn(objects: readonly JsonObject[], names: readonly string[]): number | undefined {
  for (const object of objects) {
    const name = names.find((each) => object[each] !== undefined && object[each] !== null);
    if (name === undefined) continue;
    const value = object[name];
    const tokens = typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value;
    if (typeof tokens === "number" && Number.isInteger(tokens) && tokens >= 0 && tokens <= MAX_TOKENS)
      return tokens;
    throw new Invalid(`${name}: expected an integer from 0 to ${MAX_TOKENS}`);
  }
  return undefined;
}

/** Anthropic's usage counts a prompt's cached tokens apart from the rest. */
function inputTokens(counts: readonly JsonObject[]): number | undefined {
  const [rest, ...cached] = [INPUT, ["cache_read_input_tokens"], ["cache_creation_input_tokens"]].map(
    (names) => tokensIn(counts, names),
  );
  return rest === undefined ? undefined : cached.reduce((sum: number, tokens = 0) => sum + tokens, rest);
}

function textTokens(text: unknown): number | undefined {
  return typeof text === "string" ? Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN) : undefined;
}

function promptOf(
  line: JsonObject,
  body: JsonObject,
  model: string,
  counted: number | undefined,
  { blockSize }: LineOptions,
): Pick<LoggedRequest, "keys"> & { blockTokens: number | undefined; tokens: number | undefined } {
  if (line.recording !== undefined) {
    const tokens = tokensIn([line], ["estimatedInputTokens"]);
    return { keys: recordedKeys(line.blocks), blockTokens: undefined, tokens };
  }
  if (line.hash_ids !== undefined && line.hash_ids !== null) {
    if (counted === undefined) throw new Invalid("input_length: required beside hash_ids");
    return { keys: tracedKeys(line.hash_ids, counted, blockSize), blockTokens: blockSize, tokens: counted };
  }
  if (nestsDeeperThan(body, MAX_NESTING)) throw new Invalid(`nests more than ${MAX_NESTING} levels deep`);
  const prompt = { cacheSalt: plainText(body.cache_salt), parts: partsOf(body) };
  const { keys, tokens } = promptTextKeys(model, prompt, RECORDED_BLOCK_TOKENS);
  const ids = Array.isArray(body.prompt) && typeof body.prompt[0] === "number" ? body.prompt : undefined;
  return { keys, blockTokens: undefined, tokens: ids?.length ?? tokens };
}

function recordedKeys(blocks: unknown): Float64Array {
  const bytes = Buffer.from(String(blocks), "base64");
  if (typeof blocks !== "string" || bytes.length % RECORDED_HASH_BYTES !== 0)
    throw new Invalid("blocks: not a recording's hashes; use the file as it was written");
  return Float64Array.from({ length: bytes.length / RECORDED_HASH_BYTES }, (_, block) =>
    bytes.readUIntLE(block * RECORDED_HASH_BYTES, RECORDED_HASH_BYTES),
  );
}

function tracedKeys(ids: unknown, tokens: number, blockSize: number): Float64Array {
  if (!Array.isArray(ids) || !ids.every((id) => typeof id === "number" || typeof id === "string"))
    throw new Invalid("hash_ids: expected a list of numbers");
  if (ids.length > Math.ceil(tokens / blockSize) + 1) {
    throw new Invalid(
      `hash_ids: ${ids.length} blocks of ${blockSize} tokens are too many for a prompt of ${tokens}; pass the trace's --block-size`,
    );
  }
  return keysOf(1, Float64Array.from(ids, numberOf));
}

/** A clock that counts from 1970 shows its unit by its size. These are the least values, and their milliseconds. */
const EPOCH_UNITS = [
  [1e18, 1e-6],
  [1e15, 1e-3],
  [1e12, 1],
  [1e9, 1000],
] as const;

function timeOf(line: JsonObject, { timeUnit }: LineOptions, assumed: Assumption[]): number {
  const name = TIME.find((each) => line[each] !== undefined && line[each] !== null);
  if (!name) throw new Invalid("no time; give each request a timestamp, in milliseconds or as ISO 8601");
  const value = line[name];
  const text = typeof value === "string" ? value.trim() : "";
  const date = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/.test(text) ? Date.parse(text.replace(",", ".")) : Number.NaN;
  if (!Number.isNaN(date)) return date;
  const number = /^\d+(\.\d+)?$/.test(text) ? Number(text) : value;
  if (typeof number !== "number" || !(number >= 0 && number < 1e19))
    throw new Invalid(`${name}: expected a number of at least 0, or a time such as 2026-01-31T09:00:00Z`);
  if (timeUnit) return number * (timeUnit === "s" ? 1000 : 1);
  const [, unitMs] = EPOCH_UNITS.find(([least]) => number >= least && number < 5 * least) ?? [];
  // Mooncake's format has milliseconds.
  if (!unitMs && (line.hash_ids === undefined || !Number.isInteger(number))) assumed.push("time-unit");
  return number * (unitMs ?? 1);
}

function measuredIn(line: JsonObject, isStreamed: boolean): MeasuredRequest | undefined {
  const ms = (value: unknown): number => (typeof value === "number" && value >= 0 && value < 1e9 ? value : 0);
  if (typeof line.pod !== "string" || line.result === "unobserved") return undefined;
  const waitMs = ms(line.waitMs);
  return {
    pod: line.pod,
    podCacheTokens:
      typeof line.podCacheTokens === "number" && line.podCacheTokens >= 1 ? line.podCacheTokens : undefined,
    cachedTokens: tokensIn([line], ["cachedTokens", "predictedCachedTokens"]) ?? 0,
    waitMs,
    ttftMs: isStreamed && ms(line.ttftMs) > waitMs ? ms(line.ttftMs) - waitMs : undefined,
    totalMs: Math.max(0, ms(line.durationMs) - waitMs),
    isComplete: line.result === "ok",
  };
}
