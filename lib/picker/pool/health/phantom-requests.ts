/** How long the engine must disagree. Shorter would doubt a burst that is still on its way there. */
const WINDOW_MS = 5000;
/** This many may rightly be missing for long, as while a decode pod's requests are prefilled elsewhere. */
const TOLERATED = 8;

/** Counts the requests that the picker believes to be at an endpoint, and that its engine keeps denying. */
export class PhantomRequests {
  count = 0;
  #since = Number.NEGATIVE_INFINITY;
  #least = 0;

  /** `excess` is how many more are in flight than the engine reports. */
  observe(excess: number, at: number): void {
    this.#least = Math.min(this.#least, excess);
    if (at - this.#since >= WINDOW_MS) {
      this.count = this.#least > TOLERATED ? this.#least : 0;
      this.#since = at;
      this.#least = excess;
    }
    this.count = Math.max(0, Math.min(this.count, excess));
  }
}
