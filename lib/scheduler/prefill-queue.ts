/** Until an endpoint has shown its own speed: a few seconds' worth of a mid-sized model on one GPU. */
const PRIOR = { tokens: 30_000, ms: 2000 };
/** How much work it takes for an earlier sample to lose most of its weight. */
const MEMORY_MS = 20_000;

/** A prompt's place in the line, counted in all the tokens that were ever sent. */
export interface Place {
  readonly start: number;
  readonly end: number;
  readonly sentAt: number;
  /** Its first token will be seen, so until then it is known to be unfinished. */
  readonly isWatched: boolean;
}

/**
 * How many prompt tokens an endpoint has yet to compute. An engine reports only how many requests
 * wait, and one of 100,000 tokens delays the next as much as a hundred short ones do. So this follows
 * the line itself: it drains at the speed seen so far, and is corrected by each first token.
 */
export class PrefillQueue {
  #sent = 0;
  #computed = 0;
  #computedAt = 0;
  /** Prompts with no response yet, oldest first. */
  #open: Place[] = [];
  /** The estimate may not pass this, since something before it is known to be unfinished. */
  #ceiling = 0;
  #waiting = 0;
  #finished = { end: 0, at: Number.NEGATIVE_INFINITY };
  #sample = { ...PRIOR };

  get tokensPerMs(): number {
    return this.#sample.tokens / this.#sample.ms;
  }

  tokensAt(at: number): number {
    const drained = this.#computed + this.tokensPerMs * (at - this.#computedAt);
    return this.#sent - Math.min(drained, this.#ceiling);
  }

  join(tokens: number, at: number, isWatched: boolean): Place {
    this.#advance(at);
    const place = { start: this.#sent, end: this.#sent + tokens, sentAt: at, isWatched };
    this.#sent = place.end;
    this.#open.push(place);
    this.#bound();
    return place;
  }

  /** Its first token has come. */
  finish(place: Place, at: number): void {
    const previous = this.#finished;
    if (place.start === previous.end) {
      const ms = at - Math.max(place.sentAt, previous.at);
      const kept = Math.exp(-ms / MEMORY_MS);
      this.#sample.tokens = kept * this.#sample.tokens + (place.end - place.start);
      this.#sample.ms = kept * this.#sample.ms + ms;
    }
    if (place.end >= previous.end) {
      this.#finished = { end: place.end, at };
      this.#computed = place.end;
      this.#computedAt = at;
    }
    this.#close(place);
  }

  /** It ended with no first token seen. If it was served, all before it is done; if not, it is no longer work. */
  leave(place: Place, at: number): void {
    this.#advance(at);
    this.#computed = Math.max(this.#computed, place.end);
    this.#close(place);
  }

  /** The engine says that this many requests have not begun. */
  observe(waiting: number, at: number): void {
    this.#advance(at);
    this.#waiting = waiting;
    this.#bound();
  }

  #advance(at: number): void {
    this.#computed = this.#sent - this.tokensAt(at);
    this.#computedAt = at;
  }

  #close(place: Place): void {
    const index = this.#open.indexOf(place);
    if (index >= 0) this.#open.splice(index, 1);
    this.#bound();
  }

  #bound(): void {
    const watched = this.#open.find(({ isWatched, end }) => isWatched && end > this.#finished.end);
    const notBegun =
      this.#waiting > 0 ? this.#open.at(-Math.min(this.#waiting, this.#open.length)) : undefined;
    this.#ceiling = Math.min(watched?.end ?? this.#sent, notBegun?.start ?? this.#sent);
  }
}
