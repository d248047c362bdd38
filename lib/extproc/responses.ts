// Encodes envoy.service.ext_proc.v3.ProcessingResponse.
import { DESTINATION, LB_NAMESPACE } from "./names.ts";
import { delimited, nest, varint, type Writer, writer } from "./protobuf.ts";
import type { Phase } from "./requests.ts";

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
const OVERWRITE_OR_ADD = 2;

export interface Routing {
  /** One address, or several with commas between. */
  destination: string;
  set: Readonly<Record<string, string>>;
  remove: readonly string[];
  /** Replaces a buffered body. */
  body?: Uint8Array;
}

/** Lets a message pass unchanged. */
export function proceed(phase: Phase): Uint8Array {
  return Uint8Array.of(delimited(REPLY_FIELD[phase]), 0);
}

/** Names the endpoint, in a header and in metadata since gateways differ in which they read. */
export function route(phase: "requestHeaders" | "requestBody", routing: Routing): Uint8Array {
  const { destination, set, remove, body } = routing;
  const out = writer();
  nest(out, [REPLY_FIELD[phase], COMMON_RESPONSE], () => {
    nest(out, [HEADER_MUTATION], () => {
      setHeaders(out, { ...set, [DESTINATION]: destination });
      for (const name of remove) out.uint32(delimited(2)).string(name);
    });
    if (body) nest(out, [BODY_MUTATION], () => out.uint32(delimited(1)).bytes(body));
    out.uint32(varint(CLEAR_ROUTE_CACHE)).bool(true);
  });
  nest(out, [DYNAMIC_METADATA], () =>
    structField(out, LB_NAMESPACE, () =>
      nest(out, [5], () => structField(out, DESTINATION, () => out.uint32(delimited(3)).string(destination))),
    ),
  );
  return out.finish();
}

export function addResponseHeaders(headers: Readonly<Record<string, string>>): Uint8Array {
  const out = writer();
  return nest(out, [REPLY_FIELD.responseHeaders, COMMON_RESPONSE, HEADER_MUTATION], () =>
    setHeaders(out, headers),
  ).finish();
}

/** Has the gateway answer the client itself, with a JSON body. */
export function respond(status: number, json: string): Uint8Array {
  const out = writer();
  return nest(out, [IMMEDIATE_RESPONSE], () => {
    nest(out, [1], () => out.uint32(varint(1)).uint32(status));
    nest(out, [2], () => setHeaders(out, { "content-type": "application/json" }));
    out.uint32(delimited(3)).string(json);
  }).finish();
}

function setHeaders(out: Writer, headers: Readonly<Record<string, string>>): void {
  for (const [name, value] of Object.entries(headers)) {
    nest(out, [1], () => {
      nest(out, [1], () => out.uint32(delimited(1)).string(name).uint32(delimited(3)).string(value));
      out.uint32(varint(3)).uint32(OVERWRITE_OR_ADD);
    });
  }
}

function structField(out: Writer, key: string, writeValue: () => void): void {
  nest(out, [1], () => {
    out.uint32(delimited(1)).string(key);
    nest(out, [2], writeValue);
  });
}
