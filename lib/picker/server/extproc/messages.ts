// Decodes envoy.service.ext_proc.v3.ProcessingRequest.
import {
  delimited,
  fieldsOf,
  nest,
  type ProtoReader,
  type ProtoWriter,
  readMessage,
  readNested,
  textOf,
  varint,
  writer,
} from "./protobuf.ts";

export const PROCESS_METHOD = "/envoy.service.ext_proc.v3.ExternalProcessor/Process";

export const DESTINATION = "x-gateway-destination-endpoint";
const SUBSET = `${DESTINATION}-subset`;
const SERVED = `${DESTINATION}-served`;

const LB_NAMESPACE = "envoy.lb";
const SUBSET_NAMESPACE = "envoy.lb.subset_hint";

/** ProcessingMode.BodySendMode, by number. */
export const BODY_MODES = [
  "NONE",
  "STREAMED",
  "BUFFERED",
  "BUFFERED_PARTIAL",
  "FULL_DUPLEX_STREAMED",
] as const;

export type BodyMode = (typeof BODY_MODES)[number];

export interface BodyModes {
  request: BodyMode;
  response: BodyMode;
}

export type Phase = `${"request" | "response"}${"Headers" | "Body" | "Trailers"}`;

export interface ProcessingRequest {
  /** Undefined for a kind of message that is newer than this code. */
  phase: Phase | undefined;
  endOfStream: boolean;
  /** With lower-case names. */
  headers: Record<string, string> | undefined;
  body: Buffer;
  /** The endpoints that the gateway allows. */
  subset: string[] | undefined;
  /** The endpoint that answered. */
  servedBy: string | undefined;
  /** How the gateway will send bodies. Recent Envoys say so in their first message. */
  modes: BodyModes | undefined;
}

const EMPTY = Buffer.alloc(0);
const STRING_VALUE = 3;
const LIST_VALUE = 6;

export function decodeRequest(bytes: Buffer): ProcessingRequest {
  const message: ProcessingRequest = {
    phase: undefined,
    endOfStream: false,
    headers: undefined,
    body: EMPTY,
    subset: undefined,
    servedBy: undefined,
    modes: undefined,
  };
  readMessage(bytes, (tag, reader) => {
    if (tag === delimited(2)) readHttpHeaders(reader, message, "requestHeaders");
    else if (tag === delimited(3)) readHttpHeaders(reader, message, "responseHeaders");
    else if (tag === delimited(4)) readHttpBody(reader, message, "requestBody");
    else if (tag === delimited(5)) readHttpBody(reader, message, "responseBody");
    else if (tag === delimited(6)) message.phase = "requestTrailers";
    else if (tag === delimited(7)) message.phase = "responseTrailers";
    else if (tag === delimited(8)) readMetadata(reader.bytes(), message);
    else if (tag === delimited(11)) message.modes = readModes(reader);
  });
  return message;
}

function readHttpHeaders(reader: ProtoReader, message: ProcessingRequest, phase: Phase): void {
  message.phase = phase;
  readNested(reader, (tag) => {
    if (tag === delimited(1)) message.headers = readHeaderMap(reader);
    else if (tag === varint(3)) message.endOfStream = reader.bool();
  });
}

function readHeaderMap(reader: ProtoReader): Record<string, string> {
  const headers: Record<string, string> = Object.create(null);
  readNested(reader, (entry) => {
    if (entry !== delimited(1)) return;
    let name = "";
    let value = "";
    readNested(reader, (tag) => {
      if (tag === delimited(1)) name = reader.string();
      // Envoy fills raw_value; NGINX's shim fills value.
      else if (tag === delimited(2) || tag === delimited(3)) value = reader.string() || value;
    });
    headers[name.toLowerCase()] = value;
  });
  return headers;
}

function readHttpBody(reader: ProtoReader, message: ProcessingRequest, phase: Phase): void {
  message.phase = phase;
  readNested(reader, (tag) => {
    if (tag === delimited(1)) message.body = reader.bytes() as Buffer;
    else if (tag === varint(2)) message.endOfStream = reader.bool();
  });
}

function readModes(reader: ProtoReader): BodyModes {
  const modes: BodyModes = { request: "NONE", response: "NONE" };
  readNested(reader, (tag) => {
    if (tag !== varint(1) && tag !== varint(2)) return;
    const mode = BODY_MODES[reader.uint32()];
    if (!mode) throw new RangeError("unknown body mode; use FULL_DUPLEX_STREAMED or BUFFERED");
    modes[tag === varint(1) ? "request" : "response"] = mode;
  });
  return modes;
}

function readMetadata(metadata: Uint8Array, message: ProcessingRequest): void {
  // Gateways repeat the metadata with every chunk of a response, where it says nothing new.
  if (metadata.length === 0 || message.phase === "responseBody") return;
  message.subset = subsetOf(valueAt(metadata, SUBSET_NAMESPACE, SUBSET));
  message.servedBy = textOf(valueAt(metadata, LB_NAMESPACE, SERVED), STRING_VALUE) || undefined;
}

/** Gateways give a list, or one string with commas. */
function subsetOf(value: Uint8Array): string[] | undefined {
  const [list] = fieldsOf(value, LIST_VALUE);
  const text = textOf(value, STRING_VALUE);
  if (list) return fieldsOf(list, 1).map((item) => textOf(item, STRING_VALUE));
  return text ? text.split(/[\s,]+/).filter(Boolean) : undefined;
}

/** Follows keys through the maps that both Metadata and Struct keep in field 1. */
function valueAt(metadata: Uint8Array, ...keys: string[]): Uint8Array {
  return keys.reduce((message, key) => {
    const entry = fieldsOf(message, 1).find((candidate) => textOf(candidate, 1) === key);
    return (entry && fieldsOf(entry, 2)[0]) ?? EMPTY;
  }, metadata);
}

// Encodes envoy.service.ext_proc.v3.ProcessingResponse.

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
const MODE_OVERRIDE = 9;

const COMMON_RESPONSE = 1;
const HEADER_MUTATION = 2;
const BODY_MUTATION = 3;
const CLEAR_ROUTE_CACHE = 5;
const OVERWRITE_OR_ADD = 2;
const SEND_TRAILERS = 1;

interface RouteMutation {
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
export function route(phase: "requestHeaders" | "requestBody", routing: RouteMutation): Uint8Array {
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

export function changeResponseHeaders(
  set: Readonly<Record<string, string>>,
  remove: readonly string[],
): Uint8Array {
  const out = writer();
  return nest(out, [REPLY_FIELD.responseHeaders, COMMON_RESPONSE, HEADER_MUTATION], () => {
    setHeaders(out, set);
    for (const name of remove) out.uint32(delimited(2)).string(name);
  }).finish();
}

/** To append to the reply to a response's headers. It restates the modes that stay, as an override replaces all. */
export const ASK_FOR_RESPONSE_BODY: Uint8Array = modeOverride({ request: "BUFFERED", response: "STREAMED" });

function modeOverride({ request, response }: BodyModes): Uint8Array {
  const out = writer();
  return nest(out, [MODE_OVERRIDE], () => {
    out.uint32(varint(3)).uint32(BODY_MODES.indexOf(request));
    out.uint32(varint(4)).uint32(BODY_MODES.indexOf(response));
    out.uint32(varint(6)).uint32(SEND_TRAILERS);
  }).finish();
}

/** Replaces a chunk of the response, in every mode but FULL_DUPLEX_STREAMED. */
export function replaceResponseBody(body: Uint8Array): Uint8Array {
  const out = writer();
  return nest(out, [REPLY_FIELD.responseBody, COMMON_RESPONSE, BODY_MUTATION], () =>
    out.uint32(delimited(1)).bytes(body),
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

function setHeaders(out: ProtoWriter, headers: Readonly<Record<string, string>>): void {
  for (const [name, value] of Object.entries(headers)) {
    nest(out, [1], () => {
      nest(out, [1], () => out.uint32(delimited(1)).string(name).uint32(delimited(3)).string(value));
      out.uint32(varint(3)).uint32(OVERWRITE_OR_ADD);
    });
  }
}

function structField(out: ProtoWriter, key: string, writeValue: () => void): void {
  nest(out, [1], () => {
    out.uint32(delimited(1)).string(key);
    nest(out, [2], writeValue);
  });
}
