const BURST = 20;
const REFILL_MS = 2000;

/**
 * Slows a key whose children are changed back as fast as we mend them, so that a fight with another
 * writer cannot flood the API server. Each key may write in a burst of passes, and then once per refill.
 */
export class WriteRateLimiter {
  /** When each key's allowance will be whole again, least recently used first. */
  readonly #restedAt = new Map<string, number>();

  /** How long the key must wait before its next pass. */
  waitMs(key: string, now: number): number {
    return Math.max(0, (this.#restedAt.get(key) ?? now) - now - (BURST - 1) * REFILL_MS);
  }

  wrote(key: string, now: number): void {
    const restedAt = Math.max(now, this.#restedAt.get(key) ?? now) + REFILL_MS;
    this.#restedAt.delete(key);
    this.#restedAt.set(key, restedAt);
    for (const [oldest, at] of this.#restedAt) {
      if (at > now) break;
      this.#restedAt.delete(oldest);
    }
  }
}
