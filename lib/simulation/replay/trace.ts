import { chain, foldTo53Bits } from "../../picker/cache/block-keys.ts";
import { seeded } from "../simulator/text.ts";

export interface Arrival {
  /** Milliseconds. */
  at: number;
  promptTokens: number;
  /** At least 1. */
  outputTokens: number;
  /** Unless it is, the picker sees nothing of the response until its end. */
  isStreamed: boolean;
  /** An id for each full block of the prompt, and then of the reply. Equal ids mean an equal prefix. */
  blocks: Uint32Array;
}

export interface Trace {
  blockSize: number;
  /** In order of time. There is at least one. */
  arrivals: readonly Arrival[];
}

export interface TracedRequest extends Pick<Arrival, "at" | "promptTokens" | "outputTokens"> {
  isStreamed?: boolean;
  /** Names for the prompt's leading blocks. A block with no name is shared with nothing. */
  blockNames: readonly (number | string)[];
}

/** Numbers the blocks by their whole prefix, so that a name only has to tell a block from its siblings. */
export function traceOf(requests: Iterable<TracedRequest>, blockSize: number): Trace {
  const ids = new Map<number, number>();
  const arrivals: Arrival[] = [];
  let lastId = 0;
  for (const { at, promptTokens, blockNames, isStreamed = true, ...request } of requests) {
    const outputTokens = Math.max(1, request.outputTokens);
    const blocks = new Uint32Array(Math.floor((promptTokens + outputTokens) / blockSize));
    const named = Math.min(blockNames.length, Math.floor(promptTokens / blockSize));
    for (let i = 0, key = 1; i < named; i++) {
      key = chain(key, numberOf(blockNames[i] as number | string));
      blocks[i] = ids.getOrInsertComputed(key, () => ++lastId);
    }
    for (let i = named; i < blocks.length; i++) blocks[i] = ++lastId;
    arrivals.push({ at, promptTokens, outputTokens, isStreamed, blocks });
  }
  return { blockSize, arrivals: arrivals.sort((a, b) => a.at - b.at) };
}

export function numberOf(name: number | string): number {
  return Number.isSafeInteger(name) ? (name as number) : foldTo53Bits(Bun.hash.wyhash(String(name)));
}

/** The prompt's full blocks, without the reply's. */
export function promptBlocksOf({ blocks, promptTokens }: Arrival, blockSize: number): Uint32Array {
  return blocks.subarray(0, Math.floor(promptTokens / blockSize));
}

export function durationMs({ arrivals }: Trace): number {
  return (arrivals.at(-1) as Arrival).at - (arrivals[0] as Arrival).at;
}

/** Delays each request by up to `ms`, for a trace whose coarse clock makes many arrive at once. */
export function spread(trace: Trace, ms: number): Trace {
  const random = seeded("spread");
  const arrivals = trace.arrivals.map((arrival) => ({ ...arrival, at: arrival.at + ms * random() }));
  return { ...trace, arrivals: arrivals.sort((a, b) => a.at - b.at) };
}
