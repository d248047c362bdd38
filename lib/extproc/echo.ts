// In FULL_DUPLEX_STREAMED mode a gateway forwards only the bytes that it gets back. This runs for every
// streamed token, so it writes the reply and its gRPC prefix straight into one buffer.
import { PREFIX_BYTES } from "./framing.ts";
import { delimited, varint } from "./protobuf.ts";

/** Just under the 64 KiB that Envoy recommends for a streamed chunk. */
const MAX_PIECE_BYTES = 62_000;

const REPLY_TAG = { requestBody: delimited(3), responseBody: delimited(4) };
const COMMON_RESPONSE = delimited(1);
const BODY_MUTATION = delimited(3);
const STREAMED_RESPONSE = delimited(3);
const BODY = delimited(1);
const END_OF_STREAM = varint(2);

/** The framed replies that hand `body` back. An empty body takes one. */
export function echo(phase: keyof typeof REPLY_TAG, body: Uint8Array, endOfStream: boolean): Buffer {
  const wholePieces = body.length && Math.ceil(body.length / MAX_PIECE_BYTES) - 1;
  const lastStart = wholePieces * MAX_PIECE_BYTES;
  const out = Buffer.allocUnsafe(
    wholePieces * WHOLE_PIECE_REPLY + replySize(body.length - lastStart, endOfStream),
  );
  let at = 0;
  for (let start = 0; start < lastStart; start += MAX_PIECE_BYTES)
    at = writeReply(out, at, REPLY_TAG[phase], body.subarray(start, start + MAX_PIECE_BYTES), false);
  writeReply(out, at, REPLY_TAG[phase], lastStart === 0 ? body : body.subarray(lastStart), endOfStream);
  return out;
}

const WHOLE_PIECE_REPLY = replySize(MAX_PIECE_BYTES, false);

function replySize(length: number, endOfStream: boolean): number {
  return PREFIX_BYTES + field(field(field(field(field(length) + (endOfStream ? 2 : 0)))));
}

/** The size of a field that holds this many bytes, with its tag and length. */
function field(length: number): number {
  return length + (length < 2 ** 7 ? 2 : length < 2 ** 14 ? 3 : 4);
}

function writeReply(
  out: Buffer,
  start: number,
  tag: number,
  piece: Uint8Array,
  endOfStream: boolean,
): number {
  const streamed = field(piece.length) + (endOfStream ? 2 : 0);
  const mutation = field(streamed);
  const common = field(mutation);
  const reply = field(common);
  out[start] = 0;
  let at = out.writeUInt32BE(field(reply), start + 1);
  at = openField(out, at, tag, reply);
  at = openField(out, at, COMMON_RESPONSE, common);
  at = openField(out, at, BODY_MUTATION, mutation);
  at = openField(out, at, STREAMED_RESPONSE, streamed);
  at = openField(out, at, BODY, piece.length);
  out.set(piece, at);
  at += piece.length;
  if (endOfStream) {
    out[at++] = END_OF_STREAM;
    out[at++] = 1;
  }
  return at;
}

function openField(out: Buffer, start: number, tag: number, length: number): number {
  let at = start;
  let rest = length;
  out[at++] = tag;
  for (; rest > 0x7f; rest >>>= 7) out[at++] = (rest & 0x7f) | 0x80;
  out[at++] = rest;
  return at;
}
