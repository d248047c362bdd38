// Turns the blocks that a file names, of text or of tokens, into the blocks that a replay caches.
import { RECORDED_BLOCK_TOKENS } from "../../../picker/telemetry/recording.ts";
import { type Trace, type TracedRequest, traceOf } from "../trace.ts";
import type { LoggedRequest } from "./logged-request.ts";

/** A replay takes time by the block. At this many a request, merging blocks loses about 1% of a prompt's hits. */
const MEAN_BLOCKS = 128;
/** Bounds memory, to about 400 MB. */
const TOTAL_BLOCKS = 4_000_000;

export type SizedRequest = LoggedRequest & { outputTokens: number };

/** `requests` are in order of time. */
export function blockTrace(requests: readonly SizedRequest[]): Trace {
  const tokens = requests.reduce((sum, each) => sum + each.promptTokens + each.outputTokens, 0);
  let blockSize = requests.find(({ blockTokens }) => blockTokens)?.blockTokens ?? RECORDED_BLOCK_TOKENS;
  while (tokens / blockSize > Math.min(TOTAL_BLOCKS, MEAN_BLOCKS * requests.length)) blockSize *= 2;
  const textEnds = new Map<number, number>();
  const traced = requests.values().map((request): TracedRequest => {
    const { keys, blockTokens } = request;
    const blockNames = blockTokens
      ? everyNth(keys, blockSize / blockTokens)
      : textNames(request, blockSize, textEnds);
    return { ...request, blockNames };
  });
  return traceOf(traced, blockSize);
}

function everyNth(keys: Float64Array, n: number): number[] {
  return Array.from({ length: Math.floor(keys.length / n) }, (_, i) => keys[(i + 1) * n - 1] as number);
}

/**
 * Names each block of tokens after the text that it ends in. Where in its tokens a piece of text ends is not
 * known, so new text shares its request's new tokens evenly, and `ends` keeps that place for later requests.
 */
function textNames(
  { keys, promptTokens }: SizedRequest,
  blockSize: number,
  ends: Map<number, number>,
): number[] {
  const stride = Math.max(1, Math.floor(blockSize / RECORDED_BLOCK_TOKENS / 2));
  const names: number[] = [];
  let [piece, end] = [0, 0];
  while (piece < keys.length) {
    const pieces = Math.min(stride, keys.length - piece);
    const share = (Math.max(0, promptTokens - end) * pieces) / (keys.length - piece);
    piece += pieces;
    const key = keys[piece - 1] as number;
    end = ends.getOrInsert(key, end + share);
    while ((names.length + 1) * blockSize <= Math.round(end)) names.push(key);
  }
  return names;
}
