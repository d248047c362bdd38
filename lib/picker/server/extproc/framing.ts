/** A compression flag, then the message's length in four bytes. */
export const PREFIX_BYTES = 5;

export class FramingError extends Error {}

/** Puts each message behind its gRPC prefix, in one buffer. */
export function frame(messages: readonly Uint8Array[]): Buffer {
  const framed = Buffer.allocUnsafe(messages.reduce((size, { length }) => size + PREFIX_BYTES + length, 0));
  let offset = 0;
  for (const message of messages) {
    framed[offset] = 0;
    framed.writeUInt32BE(message.length, offset + 1);
    framed.set(message, offset + PREFIX_BYTES);
    offset += PREFIX_BYTES + message.length;
  }
  return framed;
}

/** Cuts a byte stream into gRPC messages. A message that arrives whole is not copied. */
export class Deframer {
  #chunks: Buffer[] = [];
  #buffered = 0;
  #needed = PREFIX_BYTES;

  /** Bytes held of a message that is not complete yet. */
  get buffered(): number {
    return this.#buffered;
  }

  /** The length that the incomplete message announced, once its prefix is in. */
  get announced(): number {
    return this.#needed - PREFIX_BYTES;
  }

  push(chunk: Buffer): Buffer[] {
    this.#chunks.push(chunk);
    this.#buffered += chunk.length;
    if (this.#buffered < this.#needed) return [];

    const bytes = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks, this.#buffered);
    const messages: Buffer[] = [];
    let offset = 0;
    for (;;) {
      this.#needed = PREFIX_BYTES;
      if (bytes.length - offset < PREFIX_BYTES) break;
      if (bytes[offset] !== 0)
        throw new FramingError("compressed messages are not supported; turn compression off");
      this.#needed += bytes.readUInt32BE(offset + 1);
      if (bytes.length - offset < this.#needed) break;
      messages.push(bytes.subarray(offset + PREFIX_BYTES, offset + this.#needed));
      offset += this.#needed;
    }
    this.#buffered = bytes.length - offset;
    this.#chunks = this.#buffered > 0 ? [bytes.subarray(offset)] : [];
    return messages;
  }
}

export function isOneMessage(chunk: Buffer): boolean {
  return (
    chunk.length >= PREFIX_BYTES && chunk[0] === 0 && chunk.readUInt32BE(1) === chunk.length - PREFIX_BYTES
  );
}
