/** Virtual time. Only what is under way is ever scheduled, so a sorted list is short. */
export class Timeline {
  now = 0;
  /** Soonest last. */
  readonly #due: { at: number; run(): void }[] = [];

  after(delayMs: number, run: () => void): void {
    const at = this.now + delayMs;
    this.#due.splice(this.#due.findLastIndex((other) => other.at > at) + 1, 0, { at, run });
  }

  runUntil(at: number): void {
    for (let next = this.#due.at(-1); next && next.at <= at; next = this.#due.at(-1)) {
      this.#due.pop();
      this.now = next.at;
      next.run();
    }
    this.now = at;
  }
}
