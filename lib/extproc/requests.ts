// Decodes envoy.service.ext_proc.v3.ProcessingRequest.
import { delimited, type Reader, readMessage, readNested, varint } from "./protobuf.ts";

/** ProcessingMode.BodySendMode, by number. */
const BODY_MODES = ["NONE", "STREAMED", "BUFFERED", "BUFFERED_PARTIAL", "FULL_DUPLEX_STREAMED"] as const;

export type BodyMode = (typeof BODY_MODES)[number];

export type Phase = `${"request" | "response"}${"Headers" | "Body" | "Trailers"}`;

export interface ProcessingRequest {
  /** Undefined for a kind of message that is newer than this code. */
  phase: Phase | undefined;
  endOfStream: boolean;
  /** The request's headers, with lower-case names. */
  headers: Record<string, string> | undefined;
  body: Uint8Array;
  /** The endpoints that the gateway allows. */
  subset: string[] | undefined;
  /** How the gateway will send bodies. Recent Envoys say so in their first message. */
  modes: { request: BodyMode; response: BodyMode } | undefined;
}

const EMPTY = new Uint8Array(0);
const SUBSET_NAMESPACE = "envoy.lb.subset_hint";
export const SUBSET_KEY = "x-gateway-destination-endpoint-subset";

export function decodeRequest(bytes: Uint8Array): ProcessingRequest {
  const message: ProcessingRequest = {
    phase: undefined,
    endOfStream: false,
    headers: undefined,
    body: EMPTY,
    subset: undefined,
    modes: undefined,
  };
  readMessage(bytes, (tag, reader) => {
    if (tag === delimited(2)) readHttpHeaders(reader, message, "requestHeaders");
    else if (tag === delimited(3)) readHttpHeaders(reader, message, "responseHeaders");
    else if (tag === delimited(4)) readHttpBody(reader, message, "requestBody");
    else if (tag === delimited(5)) readHttpBody(reader, message, "responseBody");
    else if (tag === delimited(6)) message.phase = "requestTrailers";
    else if (tag === delimited(7)) message.phase = "responseTrailers";
    else if (tag === delimited(8)) message.subset = readSubset(reader);
    else if (tag === delimited(11)) message.modes = readModes(reader);
  });
  return message;
}

function readHttpHeaders(reader: Reader, message: ProcessingRequest, phase: Phase): void {
  message.phase = phase;
  readNested(reader, (tag) => {
    if (tag === delimited(1) && phase === "requestHeaders") message.headers = readHeaderMap(reader);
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
    if (tag === delimited(1)) message.body = reader.bytes();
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

function readSubset(reader: Reader): string[] | undefined {
  const metadata = reader.bytes();
  const struct = mapEntry(metadata, SUBSET_NAMESPACE);
  const value = struct && mapEntry(struct, SUBSET_KEY);
  const [list] = value ? fieldsOf(value, 6) : [];
  return list && fieldsOf(list, 1).flatMap((item) => fieldsOf(item, 3).map(text));
}

/** Looks a key up in the map that both Metadata and Struct keep in field 1. */
function mapEntry(message: Uint8Array, key: string): Uint8Array | undefined {
  const entry = fieldsOf(message, 1).find((candidate) => fieldsOf(candidate, 1).map(text)[0] === key);
  return entry && fieldsOf(entry, 2)[0];
}

function fieldsOf(message: Uint8Array, field: number): Uint8Array[] {
  const values: Uint8Array[] = [];
  readMessage(message, (tag, reader) => {
    if (tag === delimited(field)) values.push(reader.bytes());
  });
  return values;
}

function text(bytes: Uint8Array): string {
  return Buffer.from(bytes).toString();
}
