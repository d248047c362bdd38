const MIB = 2 ** 20;

export const MAX_BODY_BYTES = 64 * MIB;
/** A body, and room for what surrounds it. */
export const MAX_MESSAGE_BYTES = MAX_BODY_BYTES + MIB;
/** For all open requests together. */
export const MAX_BUFFERED_BYTES = 512 * MIB;

/** How long a pod takes new requests after SIGTERM, since gateways hear of its end a moment later. */
export const SHUTDOWN_DELAY_MS = 5000;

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
