/** A prompt's full blocks of tokens. */
export interface TokenBlocks {
  contents: Float64Array;
  keys: Float64Array;
}

interface PendingPick extends TokenBlocks {
  /** How many of its blocks were announced before it was sent. */
  known: number;
  /** The data-parallel rank that was chosen for it. */
  rank: number | undefined;
  /** When its response ended well. Only from then on is an event overdue. */
  answeredAt?: number;
  /** A missing event is not counted: it may have been lost, or the prompt had no new blocks. */
  excused: boolean;
}

/** A `strayed` prompt was announced by another rank than the one that it was sent to. */
type Verdict = "confirmed" | "strayed" | "missed";

/** Bounds the answered picks that are kept, and the search for an event's parent. */
const MAX_PICKS = 64;
/** Events travel apart from the response, and may come this much later. */
const EVENT_DELAY_MS = 1000;
/** Picks in the miss rate. More gives fewer false alarms, and notices a fix later. */
const WINDOW = 32;
const MIN_MISSES = 6;

/** The prompts sent to one endpoint whose blocks its events have yet to announce. */
export class PendingPicks {
  readonly #picks = new Set<PendingPick>();
  /** Of the latest picks that were judged. */
  readonly #verdicts: Verdict[] = [];
  #answered = 0;

  /** The share of answered prompts that events did not name. 0 until there are enough to tell. */
  get missRate(): number {
    return this.#rateOf("missed");
  }

  /** The same for those that another rank computed than the chosen one. */
  get strayRate(): number {
    return this.#rateOf("strayed");
  }

  add(pick: PendingPick): void {
    if (pick.known < pick.keys.length) this.#picks.add(pick);
  }

  answered(pick: PendingPick, at: number): void {
    if (this.#answered >= MAX_PICKS) this.remove(pick);
    if (!this.#picks.has(pick)) return;
    pick.answeredAt = at;
    this.#answered++;
  }

  remove(pick: PendingPick): void {
    if (this.#picks.delete(pick) && pick.answeredAt !== undefined) this.#answered--;
  }

  excuse(): void {
    for (const pick of this.#picks) pick.excused = true;
  }

  /** Judges the picks that are now mostly announced, and those whose events are overdue. */
  review(announced: (keys: Float64Array, rank: number | undefined) => number, at: number): void {
    for (const pick of this.#picks) {
      const half = (pick.known + pick.keys.length - 1) / 2;
      const confirmed = announced(pick.keys, pick.rank) > half;
      if (!confirmed && at - (pick.answeredAt ?? at) < EVENT_DELAY_MS) continue;
      this.remove(pick);
      if (!confirmed && pick.excused) continue;
      const verdict = confirmed ? "confirmed" : announced(pick.keys, undefined) > half ? "strayed" : "missed";
      if (this.#verdicts.push(verdict) > WINDOW) this.#verdicts.shift();
    }
  }

  /** The keys that come before blocks of these contents, if the pending prompts allow only one answer. */
  locate(contents: ArrayLike<number>): Float64Array | undefined {
    const first = contents[0] as number;
    let before: Float64Array | undefined;
    for (const pick of [...this.#picks].slice(-MAX_PICKS)) {
      const next = (from: number): number => pick.contents.indexOf(first, from);
      for (let start = next(Math.max(1, pick.known)); start >= 0; start = next(start + 1)) {
        const second = pick.contents[start + 1];
        if (contents.length > 1 && second !== undefined && second !== contents[1]) continue;
        if (before && before.at(-1) !== pick.keys[start - 1]) return undefined;
        before = pick.keys.subarray(0, start);
      }
    }
    return before;
  }

  #rateOf(verdict: Verdict): number {
    const { length } = this.#verdicts.filter((each) => each === verdict);
    return length < MIN_MISSES ? 0 : length / this.#verdicts.length;
  }
}
