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
  const failures = new Map<number, boolean>();
  let best: Passed<T> | undefined;
  const lowestFailure = (isCounted: (isNear: boolean) => boolean): number =>
    Math.min(
      ...[...failures].flatMap(([speed, isNear]) =>
        speed > (best?.speed ?? 0) && isCounted(isNear) ? speed : [],
      ),
    );

  for (let speed: number | undefined = guess, stride = 1.08; speed; stride = Math.min(2, stride ** 2)) {
    const { result, isNear = false } = attempt(speed);
    if (result === undefined) failures.set(speed, isNear);
    else best = { speed, result };
    const [tooFast, farTooFast] = [lowestFailure(() => true), lowestFailure((isNear) => !isNear)];

    if (!best)
      speed = speed > guess / SEARCH_RANGE ? Math.max(guess / SEARCH_RANGE, speed / stride) : undefined;
    else if (best.speed >= guess * SEARCH_RANGE) return { ...best, isLowerBound: true };
    else if (!Number.isFinite(tooFast)) speed = best.speed * stride;
    else if (tooFast > PRECISION * best.speed) speed = Math.sqrt(best.speed * tooFast);
    else {
      const from = best.speed;
      speed = PROBES.map((probe) => probe * from).find((next) => next < farTooFast && !failures.has(next));
    }
  }
  return best;
}
