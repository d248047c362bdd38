/** A limit on the bytes that all streams hold together. */
export class Budget {
  readonly limit: number;
  #used = 0;

  constructor(limit: number) {
    this.limit = limit;
  }

  /** Returns a function that sets one holder's share, or returns false if the new share does not fit. */
  share(): (bytes: number) => boolean {
    let held = 0;
    return (bytes) => {
      if (this.#used + bytes - held > this.limit) return false;
      this.#used += bytes - held;
      held = bytes;
      return true;
    };
  }
}
