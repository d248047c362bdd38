import { DecayingSum } from "../../../core/decaying-sum.ts";

/** Retries for each recent or open request. A pool that fails everything gets at most this much more load. */
const RATIO = 0.5;
/** Lets a quiet pool retry too. */
const MIN_RETRIES = 20;
const WINDOW_MS = 10_000;

/** Keeps retries from multiplying the load on a pool that is failing because of its load. */
export class RetryBudget {
  readonly #requests = new DecayingSum(WINDOW_MS);
  readonly #retries = new DecayingSum(WINDOW_MS);

  requested(at: number): void {
    this.#requests.add(1, at);
  }

  /** `open` counts as well, since a pod that dies takes requests of any age with it. */
  spend(at: number, open: number): boolean {
    const allowed = MIN_RETRIES + RATIO * Math.max(this.#requests.sumAt(at), open);
    if (this.#retries.sumAt(at) + 1 > allowed) return false;
    this.#retries.add(1, at);
    return true;
  }
}
