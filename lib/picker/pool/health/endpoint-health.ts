import { classOf, FAILURES, type FailureClass, type FailureReason } from "./result.ts";

export type EjectionReason = FailureReason | "asleep" | "connection-refused";

export function describeEjection(reason: EjectionReason): string {
  if (reason === "asleep") return "its engine is asleep";
  return reason === "connection-refused" ? "nothing listens on its port" : FAILURES[reason];
}

/** Requests that went to healthy endpoints only: what a suspect is compared with. */
export interface PeerCounts extends Record<FailureClass, number> {
  sent: number;
}

/** An endpoint is on probation from its first unlikely failures until a request to it succeeds. */
export interface Probation {
  reason: EjectionReason;
  since: number;
  peersAtStart: PeerCounts;
  /** The cooldown lasts until the pool has made this many picks, and until this time. */
  cooldownUntilPick: number;
  cooldownUntil: number;
  failedTrials: number;
  /** The longest that one of its failures took to show. A trial that lasts well beyond that has passed. */
  failureMs: number;
  /** Set once the endpoint, and not the requests, is known to be at fault. */
  ejectedAt?: number;
}

/** Results kept per endpoint: enough to eject one that fails one request in three. */
const HISTORY = 16;

/** One endpoint's record with the outlier detector. */
export class EndpointHealth {
  probation: Probation | undefined;
  ejections = 0;
  /** How many times its ejection has doubled. */
  backoffs = 0;
  reinstatedAt = Number.NEGATIVE_INFINITY;
  /** A closed port ejects the endpoint once. If a trial then passes, the port is closed only to the picker. */
  wasRefusing = false;
  #history: (FailureReason | "ok")[] = [];

  get isEjected(): boolean {
    return this.probation?.ejectedAt !== undefined;
  }

  record(result: FailureReason | "ok"): void {
    if (this.#history.push(result) > HISTORY) this.#history.shift();
  }

  /** For each recent request that can tell, oldest first, whether it failed in this way. */
  failures(failureClass: FailureClass): boolean[] {
    return this.#history.flatMap((result) =>
      result === "ok" ? false : classOf(result) === failureClass || [],
    );
  }

  endsWith(count: number, reason: FailureReason): boolean {
    return this.#history.length >= count && this.#history.slice(-count).every((each) => each === reason);
  }

  forget(isForgotten: (reason: FailureReason) => boolean): void {
    this.#history = this.#history.filter((result) => result === "ok" || !isForgotten(result));
  }
}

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
