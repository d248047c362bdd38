// protobufjs without its reflection: the few fields that matter are read and written by number.
import protobuf from "protobufjs/minimal.js";

export type Reader = protobuf.Reader;
export type Writer = protobuf.Writer;

/** The tag of a string, bytes or nested message. */
export const delimited = (field: number): number => (field << 3) | 2;

/** The tag of a bool, enum or unsigned integer. */
export const varint = (field: number): number => field << 3;

/** Called for each field. One that it leaves unread is skipped. */
type Visitor = (tag: number) => void;

export function readMessage(bytes: Uint8Array, visit: (tag: number, reader: Reader) => void): void {
  const reader = protobuf.Reader.create(bytes);
  readUntil(reader, bytes.length, (tag) => visit(tag, reader));
}

export function readNested(reader: Reader, visit: Visitor): void {
  const length = reader.uint32();
  readUntil(reader, reader.pos + length, visit);
}

function readUntil(reader: Reader, end: number, visit: Visitor): void {
  while (reader.pos < end) {
    const tag = reader.uint32();
    const before = reader.pos;
    visit(tag);
    if (reader.pos === before) reader.skipType(tag & 7);
  }
  if (reader.pos > end) throw new RangeError("a field runs past the end of its message");
}

export function writer(): Writer {
  return protobuf.Writer.create();
}

/** Writes a message inside each of `fields` in turn, outermost first, and lets `fill` write the innermost. */
export function nest(out: Writer, fields: readonly number[], fill?: () => void): Writer {
  for (const field of fields) out.uint32(delimited(field)).fork();
  fill?.();
  for (let open = fields.length; open > 0; open--) out.ldelim();
  return out;
}
