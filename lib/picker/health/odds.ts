/**
 * How likely a healthy endpoint would be to have a record this bad, if requests fail at `rate` wherever they
 * go. `failed` is oldest first. The worst recent stretch counts, so that a good past hides no new fault.
 */
export function chanceOf(failed: readonly boolean[], rate: number, minFailures: number): number {
  let least = 1;
  let failures = 0;
  for (let count = 1; count <= failed.length; count++) {
    if (failed.at(-count) && ++failures >= minFailures)
      least = Math.min(least, binomialTail(failures, count, rate));
  }
  return least;
}

/** The chance of `atLeast` or more hits in `trials`. */
function binomialTail(atLeast: number, trials: number, rate: number): number {
  let tail = 0;
  let ways = 1;
  for (let hits = trials; hits >= atLeast; hits--) {
    tail += ways * rate ** hits * (1 - rate) ** (trials - hits);
    ways = (ways * hits) / (trials - hits + 1);
  }
  return tail;
}
