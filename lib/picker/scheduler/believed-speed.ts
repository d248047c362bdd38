import { EngineSpeed } from "./engine-speed.ts";
import type { Endpoint } from "./plugin.ts";

/** An engine's first requests are often slow, so fewer samples than this would shun a pod for its warm-up. */
const MIN_SAMPLES = 8;
/** A pod that is thought slow gets no requests to prove otherwise, so the belief lapses. */
const BELIEF_MS = 60_000;
/** Speeds within this factor are taken to be equal. Otherwise noise would send a quiet pool's traffic to one pod. */
const SAME_SPEED = 1.25;

const UNMEASURED = new EngineSpeed();

/** Each endpoint's own speed where it has lately been seen to differ, and otherwise the pool's median. */
export function believedSpeeds(
  endpoints: readonly Endpoint[],
  at: number,
  areAlike: boolean,
): (endpoint: Endpoint) => EngineSpeed {
  const measured = endpoints.map(({ speed }) => speed).filter(({ samples }) => samples >= MIN_SAMPLES);
  const usual =
    measured.sort((a, b) => a.stepMs(1, 0) - b.stepMs(1, 0))[(measured.length - 1) >> 1] ?? UNMEASURED;
  if (areAlike) return () => usual;
  return ({ speed, inFlight }) => {
    if (speed.samples < MIN_SAMPLES || (inFlight === 0 && at - speed.learnedAt > BELIEF_MS)) return usual;
    const slowness = speed.slownessAgainst(usual);
    return Math.max(slowness, 1 / slowness) > SAME_SPEED ? speed : usual;
  };
}
