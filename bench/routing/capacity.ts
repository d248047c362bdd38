import { POLICIES } from "./policies.ts";
import { replay, type Setting } from "./replay.ts";
import type { Arrival } from "./trace.ts";

/**
 * The replay speed at which upstream's default would keep every pod busy all the time, computing the
 * tokens that it misses and decoding. A better hit rate would allow more, so at any load below 100%
 * the comparison is between policies that keep up.
 */
export function capacityOf(arrivals: readonly Arrival[], setting: Omit<Setting, "speed">): number {
  const { pods, model } = setting;
  const sum = (read: (arrival: Arrival) => number): number =>
    arrivals.reduce((total, each) => total + read(each), 0);
  const prefillMs = (1000 * sum(({ input_length }) => input_length)) / model.prefillTokensPerSecond;
  const decodeMs = model.stepMsPerSequence * sum(({ output_length }) => output_length);
  const recordedMs = Math.max(1, (arrivals.at(-1)?.timestamp ?? 0) - (arrivals[0]?.timestamp ?? 0));
  const speedAt = (hitRate: number): number => (pods * recordedMs) / (prefillMs * (1 - hitRate) + decodeMs);

  // The hit rate falls as load rises, so it is taken near the load that matters.
  const hitRateAt = (speed: number): number =>
    replay(arrivals, POLICIES["upstream-default"], { ...setting, speed }).hitRate;
  return speedAt(hitRateAt(0.8 * speedAt(hitRateAt(0.8 * speedAt(0)))));
}
