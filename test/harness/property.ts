import * as fc from "fast-check";

/** Checks a property on the same inputs every time. */
export function forAll(arbitraries, check, numRuns = 200) {
  fc.assert(
    fc.property(...arbitraries, (...values) => void check(...values)),
    { seed: 1, numRuns },
  );
}
