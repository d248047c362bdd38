/** A ratio of two sums, in which each request weighs a little more than the one before it. */
export class RecentRatio {
  readonly #kept: number;
  #part = 0;
  #whole = 0;
  #count = 0;

  /** `window` is about how many requests it remembers. */
  constructor(window: number) {
    this.#kept = 1 - 1 / window;
  }

  get value(): number | undefined {
    return this.#whole > 0 ? this.#part / this.#whole : undefined;
  }

  get whole(): number {
    return this.#whole;
  }

  /** The decayed number of requests in the ratio. */
  get count(): number {
    return this.#count;
  }

  /** Decays the sums. It is separate from `add` so that several ratios can cover the same requests. */
  age(requests = 1): this {
    const kept = this.#kept ** requests;
    this.#part *= kept;
    this.#whole *= kept;
    this.#count *= kept;
    return this;
  }

  add(part: number, whole = 1, count = 1): void {
    this.#part += part;
    this.#whole += whole;
    this.#count += count;
  }
}
