/** A compression flag, then the message's length in four bytes. */
export const PREFIX_BYTES = 5;

const EMPTY = Buffer.alloc(0);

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
  /** The start of an incomplete message. It has room for the whole once a second piece has come. */
  #partial: Buffer = EMPTY;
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

  /** The caller checks `announced` after each push, since the next one allocates that much. */
  push(chunk: Buffer): Buffer[] {
    if (this.#buffered === 0) return this.#split(chunk);
    if (this.#partial.length < this.#needed) this.#partial = withRoom(this.#partial, this.#needed);
    const taken = chunk.copy(this.#partial, this.#buffered);
    this.#buffered += taken;
    if (this.#buffered < this.#needed) return [];
    if (this.announced === 0) return this.#split(Buffer.concat([this.#partial, chunk.subarray(taken)]));
    return [this.#partial.subarray(PREFIX_BYTES), ...this.#split(chunk.subarray(taken))];
  }

  #split(bytes: Buffer): Buffer[] {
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
    this.#partial = this.#buffered > 0 ? bytes.subarray(offset) : EMPTY;
    return messages;
  }
}

function withRoom(start: Buffer, length: number): Buffer {
  const whole = Buffer.allocUnsafe(length);
  whole.set(start);
  return whole;
}

export function isOneMessage(chunk: Buffer): boolean {
  return (
    chunk.length >= PREFIX_BYTES && chunk[0] === 0 && chunk.readUInt32BE(1) === chunk.length - PREFIX_BYTES
  );
}
