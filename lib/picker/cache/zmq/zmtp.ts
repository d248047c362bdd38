// ZeroMQ's wire protocol, version 3.0, with no security mechanism: https://rfc.zeromq.org/spec/23/
import { MAX_MESSAGE_MIB } from "../events.ts";

export type SocketType = "PUB" | "SUB" | "DEALER" | "ROUTER";

type Incoming = { command: string; body: Buffer } | { frames: Buffer[] };

export class ZmtpError extends Error {
  constructor(
    readonly reason: "not-zmq" | "wrong-socket" | "too-large",
    message: string,
  ) {
    super(message);
  }
}

const GREETING_BYTES = 64;
const MORE = 1;
const LONG = 2;
const COMMAND = 4;
const MAX_FRAMES = 8;

export function greeting(): Buffer {
  const bytes = Buffer.alloc(GREETING_BYTES);
  bytes[0] = 0xff;
  bytes.write("\x7f\x03\x00NULL", 9);
  return bytes;
}

function frame(flags: number, body: Uint8Array): Uint8Array[] {
  if (body.length < 256) return [Uint8Array.of(flags, body.length), body];
  const header = Buffer.alloc(9, flags | LONG);
  header.writeBigUInt64BE(BigInt(body.length), 1);
  return [header, body];
}

export function encodeMessage(frames: readonly Uint8Array[]): Buffer {
  return Buffer.concat(frames.flatMap((body, i) => frame(i < frames.length - 1 ? MORE : 0, body)));
}

export function encodeCommand(name: string, body: Uint8Array): Buffer {
  return Buffer.concat(frame(COMMAND, Buffer.concat([Uint8Array.of(name.length), Buffer.from(name), body])));
}

export function ready(type: SocketType): Buffer {
  return encodeCommand(
    "READY",
    Buffer.from(`\x0bSocket-Type\0\0\0${String.fromCharCode(type.length)}${type}`),
  );
}

/** From the properties in a READY command. */
export function socketTypeOf(properties: Buffer): string | undefined {
  for (let at = 0; at < properties.length; ) {
    const nameEnd = at + 1 + (properties[at] as number);
    if (nameEnd + 4 > properties.length) break;
    const valueEnd = nameEnd + 4 + properties.readUInt32BE(nameEnd);
    const name = properties.toString("latin1", at + 1, nameEnd);
    if (name.toLowerCase() === "socket-type") return properties.toString("latin1", nameEnd + 4, valueEnd);
    at = valueEnd;
  }
  return undefined;
}

/** Turns a peer's bytes, from its greeting on, into commands and whole messages. */
export class ZmtpReader {
  #chunks: Buffer[] = [];
  #buffered = 0;
  /** Chunks are joined only once they complete something, so a large frame is copied once. */
  #needed = 1;
  #greeted = false;
  #frames: Buffer[] = [];

  /** Throws ZmtpError, after which the connection is of no use. */
  *read(chunk: Buffer): Generator<Incoming> {
    this.#chunks.push(chunk);
    this.#buffered += chunk.length;
    if (this.#buffered < this.#needed) return;
    let bytes = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    for (;;) {
      this.#needed = this.#greeted ? this.#frameLength(bytes) : greetingLength(bytes);
      if (bytes.length < this.#needed) break;
      const whole = bytes.subarray(0, this.#needed);
      bytes = bytes.subarray(this.#needed);
      const incoming = this.#greeted ? this.#take(whole) : undefined;
      this.#greeted = true;
      if (incoming) yield incoming;
    }
    this.#chunks = bytes.length > 0 ? [bytes] : [];
    this.#buffered = bytes.length;
  }

  /** The next frame's length with its header, or the header's length while that is incomplete. */
  #frameLength(bytes: Buffer): number {
    const flags = bytes[0] ?? 0;
    if (flags > (MORE | LONG | COMMAND)) throw new ZmtpError("not-zmq", "it sent a malformed frame");
    const header = flags & LONG ? 9 : 2;
    if (bytes.length < header) return header;
    const length = flags & LONG ? Number(bytes.readBigUInt64BE(1)) : (bytes[1] as number);
    const total = this.#frames.reduce((sum, body) => sum + body.length, length);
    if (total > MAX_MESSAGE_MIB * 2 ** 20 || this.#frames.length >= MAX_FRAMES) {
      throw new ZmtpError(
        "too-large",
        `it sent a message of over ${MAX_MESSAGE_MIB} MiB or ${MAX_FRAMES} frames`,
      );
    }
    return header + length;
  }

  #take(whole: Buffer): Incoming | undefined {
    const flags = whole[0] as number;
    const body = whole.subarray(flags & LONG ? 9 : 2);
    if (flags & COMMAND) {
      const nameEnd = 1 + (body[0] ?? 0);
      return { command: body.toString("latin1", 1, nameEnd), body: body.subarray(nameEnd) };
    }
    this.#frames.push(body);
    return flags & MORE ? undefined : { frames: this.#frames.splice(0) };
  }
}

/** How much of the greeting to wait for. Another protocol is refused at its first byte. */
function greetingLength(bytes: Buffer): number {
  if (bytes.length === 0) return 1;
  if (bytes[0] !== 0xff) throw new ZmtpError("not-zmq", "it does not speak ZeroMQ");
  if (
    bytes.length >= GREETING_BYTES &&
    ((bytes[10] as number) < 3 || bytes.toString("latin1", 12, 17) !== "NULL\0")
  ) {
    throw new ZmtpError("not-zmq", "it wants ZeroMQ's older protocol, or authentication");
  }
  return GREETING_BYTES;
}
