/** Retries for each recent or open request. A pool that fails everything gets at most this much more load. */
const RATIO = 0.5;
/** Lets a quiet pool retry too. */
const MIN_RETRIES = 20;
const WINDOW_MS = 10_000;

/** Keeps retries from multiplying the load on a pool that is failing because of its load. */
export class RetryBudget {
  #requests = 0;
  #retries = 0;
  #at = 0;

  requested(at: number): void {
    this.#decay(at);
    this.#requests++;
  }

  /** `open` counts as well, since a pod that dies takes requests of any age with it. */
  spend(at: number, open: number): boolean {
    this.#decay(at);
    if (this.#retries + 1 > MIN_RETRIES + RATIO * Math.max(this.#requests, open)) return false;
    this.#retries++;
    return true;
  }

  #decay(at: number): void {
    const left = Math.exp((this.#at - at) / WINDOW_MS);
    this.#requests *= left;
    this.#retries *= left;
    this.#at = at;
  }
}
