// A recording is the traffic's shape, for `kubectl epp replay`. docs/guides/replay.md describes the format.
import { createCipheriv, randomBytes } from "node:crypto";
import { CannotRun } from "../../core/failure.ts";
import { countingDrops, rotatingFileSink } from "../../core/log-sinks.ts";
import { promptTextKeys } from "../cache/block-keys.ts";
import type { Telemetry } from "../router/telemetry.ts";
import { accessLine } from "./access-log.ts";

export const RECORDING_VERSION = 1;
/** A block is this many tokens at four bytes each. Finer blocks find more sharing, and take more of the file. */
export const RECORDED_BLOCK_TOKENS = 32;
/** For each block. A million blocks then hold a false match about once in 500 recordings. */
export const RECORDED_HASH_BYTES = 6;
/** About 90,000 prompts of 10,000 tokens. The file before it is kept too. */
const FILE_BYTES = 256 * 2 ** 20;
const CIPHER_BYTES = 16;

/**
 * Hashes block keys with a secret salt that is never written, so that a guess at a prompt cannot be tested
 * against a recording. AES does a whole prompt in one call, and equal keys are meant to stay equal.
 */
function saltedHasher(): (keys: Float64Array) => string {
  const cipher = createCipheriv("aes-128-ecb", randomBytes(CIPHER_BYTES), null);
  return (keys) => {
    const padded = new Float64Array(2 * keys.length);
    for (const [i, key] of keys.entries()) padded[2 * i] = key;
    const encrypted = cipher.update(padded);
    const hashes = Buffer.alloc(RECORDED_HASH_BYTES * keys.length);
    for (let i = 0; i < hashes.length; i++)
      hashes[i] = encrypted[
        CIPHER_BYTES * Math.floor(i / RECORDED_HASH_BYTES) + (i % RECORDED_HASH_BYTES)
      ] as number;
    return hashes.toString("base64");
  };
}

/** Writes one JSON line for each request that has a prompt. */
export function recording(path: string, fileBytes: number = FILE_BYTES): Telemetry {
  if (path === "-") throw new CannotRun("a recording cannot go to stdout; give --record a file's name");
  const write = countingDrops(rotatingFileSink(path, fileBytes));
  const hash = saltedHasher();
  return (request, _headers, prompt) => {
    if (!prompt?.parts.length) return { ended() {} };
    const { targetModel, prefix, choices } = request.entry;
    const { keys, tokens } = promptTextKeys(targetModel, prompt, RECORDED_BLOCK_TOKENS);
    const blocks = hash(keys);
    const stream = prompt.json?.stream === true;
    return {
      ended(outcome) {
        if (outcome.retried) return;
        // What a client chose, or could be known by, stays out.
        const { version, id, tenant, priority, attempts, ...line } = accessLine(request, outcome);
        const recorded = {
          recording: RECORDING_VERSION,
          ...line,
          estimatedInputTokens: prefix?.promptTokens ?? tokens,
          stream,
          podCacheTokens: choices[0]?.winner.load?.cacheTokens,
          stagePod: choices[1]?.winner.name,
          blocks,
        };
        write(`${JSON.stringify(recorded)}\n`);
      },
    };
  };
}
