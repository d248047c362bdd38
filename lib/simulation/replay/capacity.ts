import { prefillMs } from "../simulator/engine.ts";
import { pooled } from "./engine-model.ts";
import type { CreatePolicy } from "./policies.ts";
import { replay, type Scenario } from "./replay.ts";
import { meets, type Objectives, type Served } from "./results.ts";
import { durationMs } from "./trace.ts";

/** The share of requests that must meet both objectives. */
export const ATTAINMENT = 0.9;
/** The search ends when the speeds that pass and fail are this close. */
const PRECISION = 1.01;
/** How far from its first guess the search looks, either way. */
const RANGE = 64;

/** Every request's times, or undefined as soon as too many have missed. */
export function sustained(
  scenario: Scenario,
  policy: CreatePolicy,
  objectives: Objectives,
): Served[] | undefined {
  const served: Served[] = [];
  let missesLeft = Math.floor((1 - ATTAINMENT) * scenario.trace.arrivals.length + 1e-9);
  for (const request of replay(scenario, policy)) {
    if (!meets(request, objectives) && --missesLeft < 0) return undefined;
    served.push(request);
  }
  return served;
}

/** The highest speed that is sustained, with its requests. Undefined if even a trickle misses the objectives. */
export function capacityOf(
  load: Omit<Scenario, "speed">,
  policy: CreatePolicy,
  objectives: Objectives,
  guess: number = firstGuess(load),
): { speed: number; served: Served[]; isLowerBound?: true } | undefined {
  let best: { speed: number; served: Served[] } | undefined;
  let tooFast = Number.POSITIVE_INFINITY;
  for (let speed = guess, stride = 1.08; ; stride = Math.min(2, stride ** 2)) {
    const served = sustained({ ...load, speed }, policy, objectives);
    if (served) best = { speed, served };
    else tooFast = speed;
    if (best && tooFast <= PRECISION * best.speed) return best;
    if (best && Number.isFinite(tooFast)) speed = Math.sqrt(best.speed * tooFast);
    else if (best && speed >= guess * RANGE) return { ...best, isLowerBound: true };
    else if (speed <= guess / RANGE) return undefined;
    else speed = best ? speed * stride : Math.max(guess / RANGE, speed / stride);
  }
}

function firstGuess(load: Omit<Scenario, "speed">): number {
  return 0.7 * fullSpeed(load);
}

/** The lowest speed that the search tries. */
export function leastSpeed(load: Omit<Scenario, "speed">): number {
  return firstGuess(load) / RANGE;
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
