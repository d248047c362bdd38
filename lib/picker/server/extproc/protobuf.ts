// protobufjs without its reflection: the few fields that matter are read and written by number.
import protobuf from "protobufjs/minimal.js";

export type ProtoReader = protobuf.Reader;
export type ProtoWriter = protobuf.Writer;

/** The tag of a string, bytes or nested message. */
export const delimited = (field: number): number => (field << 3) | 2;

/** The tag of a bool, enum or unsigned integer. */
export const varint = (field: number): number => field << 3;

/** Called for each field. One that it leaves unread is skipped. */
type Visitor = (tag: number) => void;

export function readMessage(bytes: Uint8Array, visit: (tag: number, reader: ProtoReader) => void): void {
  const reader = protobuf.Reader.create(bytes);
  readUntil(reader, bytes.length, (tag) => visit(tag, reader));
}

export function readNested(reader: ProtoReader, visit: Visitor): void {
  const length = reader.uint32();
  readUntil(reader, reader.pos + length, visit);
}

function readUntil(reader: ProtoReader, end: number, visit: Visitor): void {
  while (reader.pos < end) {
    const tag = reader.uint32();
    const before = reader.pos;
    visit(tag);
    if (reader.pos === before) reader.skipType(tag & 7);
  }
  if (reader.pos > end) throw new RangeError("a field runs past the end of its message");
}

/** Every value of a string, bytes or message field, reached through the messages in `path`. */
export function fieldsOf(message: Uint8Array, field: number, ...path: number[]): Uint8Array[] {
  const values: Uint8Array[] = [];
  readMessage(message, (tag, reader) => {
    if (tag === delimited(field)) values.push(reader.bytes());
  });
  const [next, ...rest] = path;
  return next === undefined ? values : values.flatMap((value) => fieldsOf(value, next, ...rest));
}

const utf8 = new TextDecoder();

/** A string field, which is empty when absent. */
export function textOf(message: Uint8Array, field: number): string {
  return utf8.decode(fieldsOf(message, field)[0]);
}

export function writer(): ProtoWriter {
  return protobuf.Writer.create();
}

/** Writes a message inside each of `fields` in turn, outermost first, and lets `fill` write the innermost. */
export function nest(out: ProtoWriter, fields: readonly number[], fill?: () => void): ProtoWriter {
  for (const field of fields) out.uint32(delimited(field)).fork();
  fill?.();
  for (let open = fields.length; open > 0; open--) out.ldelim();
  return out;
}
