import { EngineSpeed } from "./engine-speed.ts";
import type { Endpoint } from "./plugin.ts";

/** An engine's first requests are often slow, so fewer samples than this would shun a pod for its warm-up. */
export const MIN_SAMPLES = 8;
/** Speeds within this factor are taken to be equal. Otherwise noise would send a quiet pool's traffic to one pod. */
const SAME_SPEED = 1.25;
/** With no more than this at stake, a request in an idle pool goes by the caches alone. */
const SMALL_STAKE_MS = 250;
/**
 * A pod that is thought slow gets no requests to prove otherwise, so the belief lapses. It lasts a thousand times
 * what a request would lose if it were still true, so that short prompts are the first to try the pod again.
 */
const BELIEF = { perStake: 1000, leastMs: 60_000, mostMs: 3_600_000 };

const UNMEASURED = new EngineSpeed();

/**
 * Each endpoint's own speed where it has lately been seen to differ, and otherwise the pool's median.
 * `holder` alone holds most of the prompt, and `prefillWork` is the request's at the endpoint.
 */
export function believedSpeeds(
  endpoints: readonly Endpoint[],
  at: number,
  holder: Endpoint | undefined,
): (endpoint: Endpoint, prefillWork: number) => EngineSpeed {
  const measured = endpoints.map(({ speed }) => speed).filter(({ samples }) => samples >= MIN_SAMPLES);
  const usual =
    measured.sort((a, b) => a.stepMs(1, 0) - b.stepMs(1, 0))[(measured.length - 1) >> 1] ?? UNMEASURED;
  // Noise in the measured speeds must neither move a conversation off its idle pod, nor shun a pod in an idle pool.
  const isIdle = (holder ? [holder] : endpoints).every(({ inFlight }) => inFlight === 0);
  return (endpoint, prefillWork) => {
    const { speed, inFlight } = endpoint;
    const slowness = speed.samples < MIN_SAMPLES ? 1 : speed.slownessAgainst(usual);
    if (Math.max(slowness, 1 / slowness) <= SAME_SPEED) return usual;
    // A holder has the least at stake. Taken for a usual pod, a fast one would lose its conversation to its equals.
    if (endpoint === holder && slowness < 1) return speed;
    const stakeMs = Math.abs(speed.prefillMs(prefillWork) - usual.prefillMs(prefillWork));
    const beliefMs = Math.min(BELIEF.mostMs, Math.max(BELIEF.leastMs, BELIEF.perStake * stakeMs));
    const hasLapsed = inFlight === 0 && at - speed.learnedAt > beliefMs;
    return hasLapsed || (isIdle && stakeMs < SMALL_STAKE_MS) ? usual : speed;
  };
}
