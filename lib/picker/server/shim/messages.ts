// The gateway's side of ext_proc: encodes ProcessingRequest, and decodes ProcessingResponse.

import { BODY_MODES } from "../extproc/messages.ts";
import { delimited, fieldsOf, nest, readMessage, textOf, varint, writer } from "../extproc/protobuf.ts";

export interface PickerReply {
  /** The request headers that the picker set. */
  set: [name: string, value: string][];
  immediate?: { status: number; headers: PickerReply["set"]; body: Uint8Array };
}

/**
 * The whole request. It announces a buffered body and no response, which spares this picker the echo; one
 * that ignores the announcement takes the same messages for a streamed body.
 */
export function encodeRequest(headers: Iterable<[string, string]>, body: Uint8Array): Uint8Array[] {
  const first = writer();
  nest(first, [2], () => {
    nest(first, [1], () => {
      for (const [name, value] of headers)
        nest(first, [1], () => first.uint32(delimited(1)).string(name).uint32(delimited(3)).string(value));
    });
    first.uint32(varint(3)).bool(body.length === 0);
  });
  nest(first, [11], () => first.uint32(varint(1)).uint32(BODY_MODES.indexOf("BUFFERED")));
  if (body.length === 0) return [first.finish()];

  const second = writer();
  nest(second, [4], () => second.uint32(delimited(1)).bytes(body).uint32(varint(2)).bool(true));
  return [first.finish(), second.finish()];
}

export function decodeReply(bytes: Uint8Array): PickerReply {
  // In the reply to the headers or to the body: its common response, and that one's header mutation.
  const set = [1, 3].flatMap((phase) => fieldsOf(bytes, phase, 1, 2)).flatMap(headersOf);
  const [immediate] = fieldsOf(bytes, 7);
  if (!immediate) return { set };

  let status = 0;
  for (const httpStatus of fieldsOf(immediate, 1)) {
    readMessage(httpStatus, (tag, reader) => {
      if (tag === varint(1)) status = reader.uint32();
    });
  }
  const [body = new Uint8Array()] = fieldsOf(immediate, 3);
  return { set, immediate: { status, headers: fieldsOf(immediate, 2).flatMap(headersOf), body } };
}

function headersOf(mutation: Uint8Array): PickerReply["set"] {
  return fieldsOf(mutation, 1, 1).map((header) => [
    textOf(header, 1).toLowerCase(),
    textOf(header, 3) || textOf(header, 2),
  ]);
}
