/** A sum in which each amount fades by a factor of e over `span`. The clock may count anything that only rises. */
export class DecayingSum {
  readonly #span: number;
  #sum = 0;
  #at = 0;

  constructor(span: number) {
    this.#span = span;
  }

  add(amount: number, at: number): void {
    this.#sum = this.sumAt(at) + amount;
    this.#at = at;
  }

  sumAt(at: number): number {
    return this.#sum && this.#sum * Math.exp((this.#at - at) / this.#span);
  }

  /** For each unit of the clock. */
  rateAt(at: number): number {
    return this.sumAt(at) / this.#span;
  }
}
