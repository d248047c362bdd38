// Encodes envoy.service.ext_proc.v3.ProcessingResponse.
import { delimited, nest, varint, type Writer, writer } from "./protobuf.ts";
import type { Phase } from "./requests.ts";

export const DESTINATION = "x-gateway-destination-endpoint";

const REPLY_FIELD: Record<Phase, number> = {
  requestHeaders: 1,
  responseHeaders: 2,
  requestBody: 3,
  responseBody: 4,
  requestTrailers: 5,
  responseTrailers: 6,
};
const IMMEDIATE_RESPONSE = 7;
const DYNAMIC_METADATA = 8;

const COMMON_RESPONSE = 1;
const HEADER_MUTATION = 2;
const BODY_MUTATION = 3;
const CLEAR_ROUTE_CACHE = 5;
const STREAMED_RESPONSE = 3;
const OVERWRITE_OR_ADD = 2;

/** Lets a message pass unchanged. */
export function proceed(phase: Phase): Uint8Array {
  return nest(writer(), [REPLY_FIELD[phase]]).finish();
}

/** Names the endpoint, in a header and in metadata since gateways differ in which they read. */
export function route(
  phase: "requestHeaders" | "requestBody",
  address: string,
  remove: readonly string[],
): Uint8Array {
  const out = writer();
  nest(out, [REPLY_FIELD[phase], COMMON_RESPONSE], () => {
    nest(out, [HEADER_MUTATION], () => {
      setHeader(out, DESTINATION, address);
      for (const name of remove) out.uint32(delimited(2)).string(name);
    });
    out.uint32(varint(CLEAR_ROUTE_CACHE)).bool(true);
  });
  nest(out, [DYNAMIC_METADATA], () =>
    structField(out, "envoy.lb", () =>
      nest(out, [5], () => structField(out, DESTINATION, () => out.uint32(delimited(3)).string(address))),
    ),
  );
  return out.finish();
}

/** Hands body bytes back. In FULL_DUPLEX_STREAMED mode the gateway forwards only what it gets back. */
export function echo(
  phase: "requestBody" | "responseBody",
  body: Uint8Array,
  endOfStream: boolean,
): Uint8Array {
  const out = writer();
  return nest(out, [REPLY_FIELD[phase], COMMON_RESPONSE, BODY_MUTATION, STREAMED_RESPONSE], () => {
    out.uint32(delimited(1)).bytes(body);
    if (endOfStream) out.uint32(varint(2)).bool(true);
  }).finish();
}

/** Has the gateway answer the client itself, with a JSON body. */
export function respond(status: number, json: string): Uint8Array {
  const out = writer();
  return nest(out, [IMMEDIATE_RESPONSE], () => {
    nest(out, [1], () => out.uint32(varint(1)).uint32(status));
    nest(out, [2], () => setHeader(out, "content-type", "application/json"));
    out.uint32(delimited(3)).string(json);
  }).finish();
}

function setHeader(out: Writer, name: string, value: string): void {
  nest(out, [1], () => {
    nest(out, [1], () => out.uint32(delimited(1)).string(name).uint32(delimited(3)).string(value));
    out.uint32(varint(3)).uint32(OVERWRITE_OR_ADD);
  });
}

function structField(out: Writer, key: string, writeValue: () => void): void {
  nest(out, [1], () => {
    out.uint32(delimited(1)).string(key);
    nest(out, [2], writeValue);
  });
}
