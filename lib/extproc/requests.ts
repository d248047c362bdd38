// Decodes envoy.service.ext_proc.v3.ProcessingRequest.
import { LB_NAMESPACE, SERVED, SUBSET, SUBSET_NAMESPACE } from "./names.ts";
import { delimited, fieldsOf, type Reader, readMessage, readNested, textOf, varint } from "./protobuf.ts";

/** ProcessingMode.BodySendMode, by number. */
export const BODY_MODES = [
  "NONE",
  "STREAMED",
  "BUFFERED",
  "BUFFERED_PARTIAL",
  "FULL_DUPLEX_STREAMED",
] as const;

export type BodyMode = (typeof BODY_MODES)[number];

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
  modes: { request: BodyMode; response: BodyMode } | undefined;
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

function readHttpHeaders(reader: Reader, message: ProcessingRequest, phase: Phase): void {
  message.phase = phase;
  readNested(reader, (tag) => {
    if (tag === delimited(1)) message.headers = readHeaderMap(reader);
    else if (tag === varint(3)) message.endOfStream = reader.bool();
  });
}

function readHeaderMap(reader: Reader): Record<string, string> {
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

function readHttpBody(reader: Reader, message: ProcessingRequest, phase: Phase): void {
  message.phase = phase;
  readNested(reader, (tag) => {
    if (tag === delimited(1)) message.body = reader.bytes() as Buffer;
    else if (tag === varint(2)) message.endOfStream = reader.bool();
  });
}

function readModes(reader: Reader): ProcessingRequest["modes"] {
  const modes: ProcessingRequest["modes"] = { request: "NONE", response: "NONE" };
  readNested(reader, (tag) => {
    if (tag !== varint(1) && tag !== varint(2)) return;
    const mode = BODY_MODES[reader.uint32()];
    if (!mode) throw new RangeError("unknown body mode; use FULL_DUPLEX_STREAMED or BUFFERED");
    modes[tag === varint(1) ? "request" : "response"] = mode;
  });
  return modes;
}

function readMetadata(metadata: Uint8Array, message: ProcessingRequest): void {
  // Gateways repeat it with every chunk of a response, where it says nothing new.
  if (metadata.length === 0 || message.phase === "responseBody") return;
  const [list] = fieldsOf(valueAt(metadata, SUBSET_NAMESPACE, SUBSET), LIST_VALUE);
  message.subset = list && fieldsOf(list, 1).map((item) => textOf(item, STRING_VALUE));
  message.servedBy = textOf(valueAt(metadata, LB_NAMESPACE, SERVED), STRING_VALUE) || undefined;
}

/** Follows keys through the maps that both Metadata and Struct keep in field 1. */
function valueAt(metadata: Uint8Array, ...keys: string[]): Uint8Array {
  return keys.reduce((message, key) => {
    const entry = fieldsOf(message, 1).find((candidate) => textOf(candidate, 1) === key);
    return (entry && fieldsOf(entry, 2)[0]) ?? EMPTY;
  }, metadata);
}
