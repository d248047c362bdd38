import { prefillMs } from "../simulator/engine.ts";
import { pooled } from "./engine-model.ts";
import type { CreatePolicy } from "./policies.ts";
import { replay, type Scenario } from "./replay.ts";
import { meets, type Objectives, type Served } from "./results.ts";
import { highestSpeed, SEARCH_RANGE, type SpeedTrial } from "./speed-search.ts";
import { durationMs } from "./trace.ts";

/** The share of requests that must meet both objectives. */
export const ATTAINMENT = 0.9;
/** The share that a load may fall short of that by chance, so that a higher one could still be sustained. */
const NEAR_MISS = 0.01;

/** The highest speed that is sustained, with its requests. Undefined if even a trickle misses the objectives. */
export function capacityOf(
  load: Omit<Scenario, "speed">,
  policy: CreatePolicy,
  objectives: Objectives,
): { speed: number; served: Served[]; isLowerBound?: true } | undefined {
  const found = highestSpeed(firstGuess(load), (speed) => sustained({ ...load, speed }, policy, objectives));
  if (!found) return undefined;
  const { result, ...rest } = found;
  return { ...rest, served: result };
}

/** Every request's times, if few enough miss. It stops as soon as far too many have. */
export function sustained(
  scenario: Scenario,
  policy: CreatePolicy,
  objectives: Objectives,
): SpeedTrial<Served[]> {
  const requestsIn = (share: number): number => Math.floor(share * scenario.trace.arrivals.length + 1e-9);
  const served: Served[] = [];
  let misses = 0;
  for (const request of replay(scenario, policy)) {
    if (!meets(request, objectives) && ++misses > requestsIn(1 - ATTAINMENT + NEAR_MISS)) return {};
    served.push(request);
  }
  return misses > requestsIn(1 - ATTAINMENT) ? { isNear: true } : { result: served };
}

function firstGuess(load: Omit<Scenario, "speed">): number {
  return 0.7 * fullSpeed(load);
}

/** The lowest speed that the search tries. */
export function leastSpeed(load: Omit<Scenario, "speed">): number {
  return firstGuess(load) / SEARCH_RANGE;
}

/** The speed that would keep every pod busy, if no block were ever computed twice. */
export function fullSpeed({ trace, fleet }: Omit<Scenario, "speed">): number {
  const { blockSize } = trace;
  const model = { ...pooled(fleet), blockSize };
  const seen = new Set<number>();
  let workMs = 0;
  for (const { promptTokens, outputTokens, blocks } of trace.arrivals) {
    const cachedBlocks = blocks.findLastIndex((id) => seen.has(id)) + 1;
    for (const id of blocks.subarray(cachedBlocks)) seen.add(id);
    const tokenMs = model.stepMsPerSequence + model.stepMsPerContextToken * (promptTokens + outputTokens / 2);
    workMs += prefillMs(model, cachedBlocks * blockSize, promptTokens) + outputTokens * tokenMs;
  }
  return Math.max(1, durationMs(trace)) / workMs;
}
