import { isObject, type JsonObject } from "../../../core/json.ts";
import type { Outcome } from "../../pick.ts";

type Usage = NonNullable<Outcome["usage"]>;

const KEY = Buffer.from('"usage"');
/** From the key to the end of its object. Real ones take a few hundred bytes. */
const MAX_USAGE_BYTES = 4096;
const NEWLINE = 0x0a;
const SPACE = 0x20;
const COLON = 0x3a;
const OPEN = 0x7b;
const CLOSE = 0x7d;

/**
 * Finds token counts in a response, be it one JSON document or a stream of events, wherever its chunks are
 * cut. It searches the bytes for the key `"usage"`, which generated text cannot fake because quotes are
 * escaped there, and parses only the object that follows.
 */
export class UsageScanner {
  usage: Usage | undefined;
  /** The end of the last chunk, if the key or its object may go on in the next. */
  #carry: Buffer | undefined;

  /** Takes the bytes of `chunk` from `start` on. */
  push(chunk: Buffer, start = 0): void {
    const bytes = this.#carry ? Buffer.concat([this.#carry, chunk.subarray(start)]) : chunk;
    let from = this.#carry ? 0 : start;
    this.#carry = undefined;
    for (let key = bytes.indexOf(KEY, from); key >= 0; key = bytes.indexOf(KEY, from)) {
      from = this.#readValue(bytes, key);
      if (from < 0) {
        this.#carry = Buffer.from(bytes.subarray(key));
        return;
      }
    }
    if (bytes[bytes.length - 1] !== NEWLINE)
      this.#carry = Buffer.from(bytes.subarray(Math.max(from, bytes.length - KEY.length + 1)));
  }

  /** Returns where the search goes on, or -1 if the bytes end too early to tell. */
  #readValue(bytes: Buffer, key: number): number {
    const limit = key + MAX_USAGE_BYTES;
    let start = 0;
    let depth = 0;
    for (let at = key + KEY.length; at < limit; at++) {
      const byte = bytes[at];
      if (byte === undefined) return -1;
      if (byte === OPEN) {
        if (depth++ === 0) start = at;
      } else if (depth === 0) {
        if (byte !== COLON && byte > SPACE) return at;
      } else if (byte === CLOSE && --depth === 0) {
        this.#take(bytes.toString("utf8", start, at + 1));
        return at + 1;
      }
    }
    return limit;
  }

  #take(json: string): void {
    try {
      this.usage = merge(this.usage, JSON.parse(json));
    } catch {
      // Not JSON after all, so not a usage either.
    }
  }
}

/** Later counts replace earlier ones. Anthropic's format gives the input first, and the output at the end. */
function merge(earlier: Usage | undefined, usage: JsonObject): Usage | undefined {
  const details = usage.prompt_tokens_details ?? usage.input_tokens_details;
  const input = count(usage.prompt_tokens ?? usage.input_tokens);
  const output = count(usage.completion_tokens ?? usage.output_tokens);
  if (input === undefined && output === undefined) return earlier;

  // Anthropic's input leaves out what touched the cache, where OpenAI's includes it.
  const read = count(usage.cache_read_input_tokens);
  const apart = "input_tokens" in usage ? (read ?? 0) + (count(usage.cache_creation_input_tokens) ?? 0) : 0;
  return {
    inputTokens: input === undefined ? (earlier?.inputTokens ?? 0) : input + apart,
    outputTokens: output ?? earlier?.outputTokens ?? 0,
    cachedTokens: (isObject(details) ? count(details.cached_tokens) : read) ?? earlier?.cachedTokens,
  };
}

function count(value: unknown): number | undefined {
  return typeof value === "number" && Number.isSafeInteger(value) && value >= 0 ? value : undefined;
}
