const MIB = 2 ** 20;

export const MAX_BODY_BYTES = 64 * MIB;
/** A body, and room for what surrounds it. */
export const MAX_MESSAGE_BYTES = MAX_BODY_BYTES + MIB;
/** For all open requests together. */
export const MAX_BUFFERED_BYTES = 512 * MIB;

/** How long a pod takes new requests after SIGTERM, since gateways hear of its end a moment later. */
export const SHUTDOWN_DELAY_MS = 5000;
