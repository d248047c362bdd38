import type { Picked } from "../../pick.ts";
import { ROUTING_HEADERS } from "../../router/trust.ts";
import type { ClientRequest } from "./client-request.ts";

const HOP_BY_HOP = [
  "connection",
  "keep-alive",
  "proxy-authenticate",
  "proxy-authorization",
  "proxy-connection",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
  "content-length",
];

const NOT_FORWARDED = new Set([...HOP_BY_HOP, ...ROUTING_HEADERS, "host", "expect"]);
const NOT_RETURNED = new Set([...HOP_BY_HOP, "date"]);

/** Bun has parsed the client's part of it, so no value holds a line break. */
export function requestHead({ method, path, headers }: ClientRequest, pick: Picked, length: number): Buffer {
  const fields = Object.assign(forwardedHeaders(headers), pick.headers);
  let head = `${method} ${path} HTTP/1.1\r\nhost: ${pick.server.host ?? pick.address}\r\ncontent-length: ${length}\r\n`;
  for (const name in fields) head += `${name}: ${fields[name]}\r\n`;
  return Buffer.from(`${head}\r\n`, "latin1");
}

function forwardedHeaders(incoming: Readonly<Record<string, string>>): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const name in incoming)
    if (!NOT_FORWARDED.has(name) && !name.startsWith(":")) headers[name] = incoming[name] as string;
  // A compressed response could not be scanned for its usage and its errors.
  headers["accept-encoding"] = "identity";
  // Anthropic's clients send their key so, and engines look only for a bearer token.
  if (headers["x-api-key"]) headers.authorization ??= `Bearer ${headers["x-api-key"]}`;
  return headers;
}

/** Names and values take turns in `raw`. */
export function returnedHeaders(raw: readonly string[]): Headers {
  const headers = new Headers();
  for (let at = 0; at < raw.length; at += 2) {
    const name = (raw[at] as string).toLowerCase();
    if (!NOT_RETURNED.has(name)) headers.append(name, raw[at + 1] as string);
  }
  return headers;
}
