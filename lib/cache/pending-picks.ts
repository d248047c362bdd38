/** A prompt's full blocks of tokens. */
export interface TokenBlocks {
  contents: Float64Array;
  keys: Float64Array;
}

interface Pick extends TokenBlocks {
  at: number;
  /** How many of its blocks were announced before it was sent. */
  known: number;
  /** Its events may be among some that were lost. */
  excused?: boolean;
}

const MAX_PICKS = 64;
const MAX_BLOCKS = 2 ** 14;
/** An unconfirmed pick may have been cancelled. This many in a row were not. */
const MAX_MISSES = 16;

/** The latest prompts sent to one endpoint whose blocks its events have yet to announce. */
export class PendingPicks {
  #picks: Pick[] = [];
  #misses = 0;

  /** Events flow but never name what was sent: the engine's tokens are not ours. */
  get neverConfirmed(): boolean {
    return this.#misses >= MAX_MISSES;
  }

  add(blocks: TokenBlocks, known: number, at: number): void {
    if (known >= blocks.keys.length) return;
    this.#picks.push({ ...blocks, known, at });
    let total = this.#picks.reduce((sum, { keys }) => sum + keys.length, 0);
    // The oldest keeps its place until it is judged, or a busy endpoint would never count a miss.
    while (this.#picks.length > MAX_PICKS || (total > MAX_BLOCKS && this.#picks.length > 2)) {
      total -= this.#picks.splice(1, 1)[0]?.keys.length ?? 0;
    }
  }

  excuse(): void {
    for (const pick of this.#picks) pick.excused = true;
  }

  /** Lets go of the picks that are now mostly announced, and of those sent before `expiredBefore`. */
  settle(announced: (keys: Float64Array) => number, expiredBefore: number): void {
    this.#picks = this.#picks.filter(({ keys, known, at, excused }) => {
      const confirmed = announced(keys) > (known + keys.length - 1) / 2;
      if (confirmed) this.#misses = 0;
      else if (at < expiredBefore && !excused) this.#misses++;
      return !confirmed && at >= expiredBefore;
    });
  }

  /** The keys that come before blocks of these contents, if the pending prompts allow only one answer. */
  locate(contents: ArrayLike<number>): Float64Array | undefined {
    const first = contents[0] as number;
    let before: Float64Array | undefined;
    for (const pick of this.#picks) {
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
}
