import { isObject, type JsonObject, nestsDeeperThan } from "../../core/json.ts";
import { ownTurn } from "../../core/own-turn.ts";
import type { PromptPart } from "../cache/block-keys.ts";
import type { PickRequest } from "../pick.ts";
import { restoreLiterals } from "../tokenizer/python-json.ts";
import { bytesOf } from "./json-bytes.ts";
import { hasMedia, partsOf, plainText } from "./prompt-text.ts";
import { type SkimLimits, skim } from "./skim.ts";

const MAX_NESTING = 128;
/**
 * Parsing costs by the value, not by the byte: 15 MB of `{},` would hold up every other request for
 * seconds. Numbers are cheap, and a prompt may be a million token ids. 8 MiB of text is about two million
 * tokens, and a body with more is routed by load.
 */
const LIMITS: SkimLimits = { structures: 250_000, values: 2_000_000, bytes: 8 * 2 ** 20 };
/** From here, each step of routing takes milliseconds. It is well above an agent's usual prompt. */
const HUGE_BYTES = 2 ** 20;
/** A parsed body takes about this many times its size again, in strings and token ids. */
export const PARSED_COPIES = 3;

/** NaN and Infinity are not JSON, but Python's clients write them and the engines accept them. */
const NON_FINITE = /(?:NaN|Infinity)(?=\s*[,\]}])/g;

export interface Prompt {
  model: string;
  cacheSalt: string;
  parts: PromptPart[];
  hasMedia: boolean;
  /** The body, if it was read. */
  json: JsonObject | undefined;
  /** Each step of its routing should have its `ownTurn`. */
  isHuge?: boolean;
  /** Tells a retry of the same body. */
  hash?: bigint;
  /** Why the request is refused. */
  malformed?: string;
  /** There was no memory to parse it in. */
  isTooLarge?: boolean;
}

const NO_PROMPT: Prompt = { model: "", cacheSalt: "", parts: [], hasMedia: false, json: undefined };
const utf8 = new TextDecoder();

const malformed = (why: string): Prompt => ({ ...NO_PROMPT, malformed: why });

/**
 * What routing needs from a request body. Only a body that no engine could accept, or one past a limit,
 * is malformed; any other that is not understood has an empty prompt, and is routed on load. Only a large
 * body gets a promise.
 */
export function readPrompt(
  body: string | Uint8Array | undefined,
  headers: Readonly<Record<string, string | undefined>>,
  reserve?: PickRequest["reserve"],
  signal?: AbortSignal,
): Prompt | Promise<Prompt> {
  if (!body?.length) return NO_PROMPT;
  // curl labels JSON as a form, and engines ignore an encoding, so headers alone cannot excuse a body from being read.
  const claimsJson =
    /[/+]json\b/i.test(headers["content-type"] || "application/json") &&
    (headers["content-encoding"] || "identity") === "identity";
  if (!claimsJson && !/^\s*(\{|$)/.test(typeof body === "string" ? body : utf8.decode(body.subarray(0, 16))))
    return NO_PROMPT;

  if (body.length <= LIMITS.structures) return parsePrompt(body, claimsJson, reserve);
  return skim(bytesOf(body), LIMITS, signal).then(async (skimmed) => {
    if (skimmed && "json" in skimmed && skimmed.json.length > HUGE_BYTES) await ownTurn("first");
    // A transport frees the body of a request that it has given up.
    if (!skimmed || signal?.aborted) return NO_PROMPT;
    if ("passed" in skimmed) {
      const { passed } = skimmed;
      const what = passed === "values" ? passed : "objects, lists and strings";
      return malformed(`the request body has more than ${LIMITS[passed]} ${what}; split it`);
    }
    const prompt = parsePrompt(skimmed.json, claimsJson, reserve);
    if (skimmed.kept === "all") return prompt;
    // What was cut out has tokens that cannot be counted, as media has.
    return { ...prompt, hasMedia: true, ...(skimmed.kept === "outline" && { parts: [], hash: undefined }) };
  });
}

function parsePrompt(
  body: string | Uint8Array,
  claimsJson: boolean,
  reserve: PickRequest["reserve"],
): Prompt {
  if (reserve?.(PARSED_COPIES * body.length) === false) return { ...NO_PROMPT, isTooLarge: true };
  const text = typeof body === "string" ? body : utf8.decode(body);
  const json = parse(text) ?? parse(text.replace(NON_FINITE, "0"));
  if (!isObject(json)) {
    if (!claimsJson) return NO_PROMPT;
    return malformed(
      `the request body ${json === undefined ? "is not valid JSON" : "must be a JSON object"}`,
    );
  }
  if (nestsDeeperThan(json, MAX_NESTING))
    return malformed(`the request body nests more than ${MAX_NESTING} levels deep`);
  const model = json.model ?? "";
  if (typeof model !== "string") return malformed('the field "model" must be a string');
  restoreLiterals(json, text);
  return {
    model,
    cacheSalt: plainText(json.cache_salt),
    parts: partsOf(json),
    hasMedia: hasMedia(json),
    json,
    isHuge: body.length > HUGE_BYTES,
    hash: Bun.hash.wyhash(body),
  };
}

/** Swallows the parser's error, whose message would quote the prompt. */
function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
