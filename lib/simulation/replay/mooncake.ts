import { blockTrace } from "./input/blocks.ts";
import { readTraffic } from "./input/traffic.ts";
import type { Trace } from "./trace.ts";

/** The tokens that each of a trace's `hash_ids` stands for. */
export const MOONCAKE_BLOCK = 512;

export async function readMooncake(file: string): Promise<Trace> {
  return blockTrace((await readTraffic([file], { blockSize: MOONCAKE_BLOCK })).requests);
}
