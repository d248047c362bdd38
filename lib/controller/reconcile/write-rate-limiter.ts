/** A larger burst or a faster refill delays real edits less, and lets a fight write more. */
const BURST = 20;
const REFILL_MS = 2000;

/**
 * Slows a key whose children are changed back as fast as we correct them, so that a fight with another
 * writer cannot flood the API server. Each key may write in a burst of passes, and then once per refill.
 */
export class WriteRateLimiter {
  /** When each key's allowance will be whole again, least recently used first. */
  readonly #refilledAt = new Map<string, number>();

  /** How long the key must wait before its next pass. */
  waitMs(key: string, now: number): number {
    return Math.max(0, (this.#refilledAt.get(key) ?? now) - now - (BURST - 1) * REFILL_MS);
  }

  wrote(key: string, now: number): void {
    const refilledAt = Math.max(now, this.#refilledAt.get(key) ?? now) + REFILL_MS;
    this.#refilledAt.delete(key);
    this.#refilledAt.set(key, refilledAt);
    for (const [oldest, at] of this.#refilledAt) {
      if (at > now) break;
      this.#refilledAt.delete(oldest);
    }
  }
}
