// In FULL_DUPLEX_STREAMED mode a gateway forwards only the bytes that it gets back. This runs for every
// streamed token, so it writes the reply and its gRPC prefix straight into one buffer.
import { isOneMessage, PREFIX_BYTES } from "./framing.ts";
import { delimited, varint } from "./protobuf.ts";

/** Just under the 64 KiB that Envoy recommends for a streamed chunk. */
const MAX_PIECE_BYTES = 62_000;

const REPLY_TAG = { requestBody: delimited(3), responseBody: delimited(4) };
const COMMON_RESPONSE = delimited(1);
const BODY_MUTATION = delimited(3);
const STREAMED_RESPONSE = delimited(3);
const BODY = delimited(1);
const END_OF_STREAM = Uint8Array.of(varint(2), 1);
/** The field's tag in a ProcessingRequest. */
const RESPONSE_BODY = delimited(5);

/** The framed replies that hand `body` back. An empty body takes one. */
export function echo(phase: keyof typeof REPLY_TAG, body: Uint8Array, endOfStream: boolean): Buffer {
  const wholePieces = body.length && Math.ceil(body.length / MAX_PIECE_BYTES) - 1;
  const lastStart = wholePieces * MAX_PIECE_BYTES;
  const out = Buffer.allocUnsafe(
    wholePieces * replySize(MAX_PIECE_BYTES, false) + replySize(body.length - lastStart, endOfStream),
  );
  let at = 0;
  for (let start = 0; start <= lastStart; start += MAX_PIECE_BYTES) {
    const piece = wholePieces === 0 ? body : body.subarray(start, start + MAX_PIECE_BYTES);
    at = openReply(out, at, REPLY_TAG[phase], piece.length, endOfStream && start === lastStart);
    out.set(piece, at);
    at += piece.length;
  }
  if (endOfStream) out.set(END_OF_STREAM, at);
  return out;
}

/** The same, made only as the gateway reads them, so that a large body is never in memory twice. */
export function* echoInPieces(body: Uint8Array, endOfStream: boolean): Generator<Buffer, void> {
  let start = 0;
  for (; body.length - start > MAX_PIECE_BYTES; start += MAX_PIECE_BYTES)
    yield echo("requestBody", body.subarray(start, start + MAX_PIECE_BYTES), false);
  yield echo("requestBody", body.subarray(start), endOfStream);
}

/**
 * The same for what nearly all reads hold: one framed message with a response's chunk, not its last. The
 * reply ends with the chunk's `length` bytes. Anything else gives undefined. It takes no view of `framed`,
 * because the first view of a buffer costs more than all the rest of this.
 */
export function echoChunk(framed: Buffer): { reply: Buffer; length: number } | undefined {
  if (framed[PREFIX_BYTES] !== RESPONSE_BODY || !isOneMessage(framed)) return undefined;
  const outer = shortLength(framed, PREFIX_BYTES + 1);
  const end = PREFIX_BYTES + field(outer);
  const length = shortLength(framed, end - outer + 1);
  const bodyEnd = end - outer + field(length);
  // Envoy leaves a false end_of_stream out, but another encoder may write it.
  const saysNotLast = bodyEnd + 2 === end && framed[bodyEnd] === varint(2) && framed[bodyEnd + 1] === 0;
  if (framed[end - outer] !== BODY || !(bodyEnd === end || saysNotLast) || end > framed.length)
    return undefined;

  const reply = Buffer.allocUnsafe(replySize(length, false));
  framed.copy(reply, openReply(reply, 0, REPLY_TAG.responseBody, length, false), bodyEnd - length, bodyEnd);
  return { reply, length };
}

/** A varint of one or two bytes, in its shortest form. NaN for any other. */
function shortLength(bytes: Buffer, at: number): number {
  const low = bytes[at] ?? 0x80;
  if (low < 0x80) return low;
  const high = bytes[at + 1] ?? 0;
  return high > 0 && high < 0x80 ? (low & 0x7f) | (high << 7) : Number.NaN;
}

function replySize(length: number, endOfStream: boolean): number {
  return PREFIX_BYTES + field(field(field(field(field(length) + (endOfStream ? END_OF_STREAM.length : 0)))));
}

/** The size of a field that holds this many bytes, with its tag and length. */
function field(length: number): number {
  return length + (length < 2 ** 7 ? 2 : length < 2 ** 14 ? 3 : 4);
}

/** Writes all that comes before a piece's bytes, and returns where they go. */
function openReply(out: Buffer, start: number, tag: number, length: number, endOfStream: boolean): number {
  const streamed = field(length) + (endOfStream ? END_OF_STREAM.length : 0);
  const mutation = field(streamed);
  const common = field(mutation);
  const reply = field(common);
  out[start] = 0;
  let at = out.writeUInt32BE(field(reply), start + 1);
  at = openField(out, at, tag, reply);
  at = openField(out, at, COMMON_RESPONSE, common);
  at = openField(out, at, BODY_MUTATION, mutation);
  at = openField(out, at, STREAMED_RESPONSE, streamed);
  return openField(out, at, BODY, length);
}

function openField(out: Buffer, start: number, tag: number, length: number): number {
  let at = start;
  let rest = length;
  out[at++] = tag;
  for (; rest > 0x7f; rest >>>= 7) out[at++] = (rest & 0x7f) | 0x80;
  out[at++] = rest;
  return at;
}
