/** The search ends when the speeds that pass and fail are this close. */
const PRECISION = 1.01;
/** How far from its first guess the search looks, either way. */
export const SEARCH_RANGE = 64;
/** The multiples of a speed that are tried above it, for as long as they fail only nearly. */
const PROBES = [1.03, 1.06, 1.1, 1.2, 1.3, 1.5, 1.75, 2] as const;

/** A speed passes if it has a result. */
export interface SpeedTrial<T> {
  result?: T;
  /** It failed, but by so little that chance may be the cause. */
  isNear?: boolean;
}

interface Passed<T> {
  speed: number;
  result: T;
  isLowerBound?: true;
}

/**
 * Where misses grow slowly with the load, a speed can fail by chance while twice that speed passes. Bisection alone
 * would stop at whichever such speed it met first, so the search goes on above a near miss.
 */
export function highestSpeed<T>(
  guess: number,
  attempt: (speed: number) => SpeedTrial<T>,
): Passed<T> | undefined {
  const isNearAt = new Map<number, boolean>();
  let best: Passed<T> | undefined;

  for (let speed: number | undefined = guess, stride = 1.08; speed; stride = Math.min(2, stride ** 2)) {
    const { result, isNear = false } = attempt(speed);
    if (result === undefined) isNearAt.set(speed, isNear);
    else best = { speed, result };
    const passed = best?.speed ?? 0;
    const failures = [...isNearAt.keys()].filter((failed) => failed > passed);
    const tooFast = Math.min(...failures);
    const farTooFast = Math.min(...failures.filter((failed) => !isNearAt.get(failed)));

    if (!best)
      speed = speed > guess / SEARCH_RANGE ? Math.max(guess / SEARCH_RANGE, speed / stride) : undefined;
    else if (passed >= guess * SEARCH_RANGE) return { ...best, isLowerBound: true };
    else if (failures.length === 0) speed = passed * stride;
    else if (tooFast > PRECISION * passed) speed = Math.sqrt(passed * tooFast);
    else
      speed = PROBES.map((probe) => probe * passed).find((next) => next < farTooFast && !isNearAt.has(next));
  }
  return best;
}

/** The fewest pods that pass, up to `most`. Fewer pods are each sent requests faster, so it is the same search. */
export function fewestPods<T>(
  guess: number,
  most: number,
  attempt: (pods: number) => SpeedTrial<T>,
): { pods: number; result: T } | undefined {
  const trials = new Map<number, SpeedTrial<T>>();
  const podsAt = (speed: number): number => Math.min(most, Math.ceil(guess / speed));
  const found = highestSpeed(1, (speed) => trials.getOrInsertComputed(podsAt(speed), attempt));
  return found && { pods: podsAt(found.speed), result: found.result };
}
