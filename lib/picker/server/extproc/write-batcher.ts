/** A streamed token may wait this long for others. Longer saves little more CPU, and nears a fast engine's time between tokens. */
const COALESCE_MS = 5;

interface Writer {
  flush(): void;
}

/**
 * Holds replies until the event loop has read all that it can. Bun makes a system call after each callback
 * that writes, and that call costs several times as much as the rest of an echo; this way a connection's
 * streams share one, and the gateway wakes once for them all.
 */
export class WriteBatcher {
  #writers = new Set<Writer>();
  #isDue = false;
  #timer: Timer | undefined;
  #flushedAt = Number.NEGATIVE_INFINITY;

  /** A reply that `mayWait` does so only if others have just gone, so a quiet picker delays nothing. */
  add(writer: Writer, mayWait = false): void {
    this.#writers.add(writer);
    if (this.#isDue || (mayWait && this.#timer)) return;
    const waitMs = mayWait ? this.#flushedAt + COALESCE_MS - performance.now() : 0;
    if (waitMs > 0) this.#timer = setTimeout(this.#flush, waitMs);
    else {
      this.#isDue = true;
      setImmediate(this.#flush);
    }
  }

  readonly #flush = (): void => {
    const writers = this.#writers;
    clearTimeout(this.#timer);
    this.#writers = new Set();
    this.#isDue = false;
    this.#timer = undefined;
    this.#flushedAt = performance.now();
    for (const writer of writers) writer.flush();
  };
}
