/** Bytes of bodies between collections. Fewer holds less memory. Set by `bench cost --case long`. */
const YOUNG_BYTES: number = 4 * 2 ** 20;
/** A request that is open during a young collection leaves its copies to a full one, which takes far longer. */
const YOUNG_PER_FULL = 7;
/** Each kind may take this share of the time, and a full one more while memory is short. Past it, the budget shrinks instead. */
const MAX_SHARE = { usual: 0.05, short: 0.25 };

export type Collection = "young" | "full";

/**
 * When to collect garbage, in step with the bytes that pass. Each kind of collection has its own allowance of time,
 * or a slow full one would stop the young ones for long enough to pile up 100 MB.
 */
export class GcSchedule {
  #passedBytes = 0;
  #youngSinceFull = 0;
  readonly #latest = { young: { startedAt: 0, tookMs: 0 }, full: { startedAt: 0, tookMs: 0 } };

  /** Returns whether enough has passed for a collection. */
  passed(bytes: number): boolean {
    this.#passedBytes += bytes;
    return this.#passedBytes >= YOUNG_BYTES;
  }

  /** The kind that there is time for, if any. */
  allowed(at: number, isShort: boolean): Collection | undefined {
    const hasTime = (kind: Collection, share: number): boolean =>
      share * (at - this.#latest[kind].startedAt) >= this.#latest[kind].tookMs;
    if (isShort) return hasTime("full", MAX_SHARE.short) ? "full" : undefined;
    if (this.#youngSinceFull >= YOUNG_PER_FULL && hasTime("full", MAX_SHARE.usual)) return "full";
    return hasTime("young", MAX_SHARE.usual) ? "young" : undefined;
  }

  collected(kind: Collection, startedAt: number, tookMs: number): void {
    this.#latest[kind] = { startedAt, tookMs };
    this.#youngSinceFull = kind === "full" ? 0 : this.#youngSinceFull + 1;
    this.#passedBytes = 0;
  }
}
