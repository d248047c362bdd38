import { ROUTING_HEADERS } from "../../router/trust.ts";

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
const NOT_RETURNED = [...HOP_BY_HOP, "date"];

/** The client's headers as an engine gets them. */
export function forwardedHeaders(incoming: Readonly<Record<string, string>>): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const name in incoming)
    if (!NOT_FORWARDED.has(name) && !name.startsWith(":")) headers[name] = incoming[name] as string;
  // A compressed response could not be scanned for its usage and its errors.
  headers["accept-encoding"] = "identity";
  // Anthropic's clients send their key so, and engines look only for a bearer token.
  if (headers["x-api-key"]) headers.authorization ??= `Bearer ${headers["x-api-key"]}`;
  return headers;
}

export function returnedHeaders(engine: Headers, added: Readonly<Record<string, string>>): Headers {
  const headers = new Headers(engine);
  for (const name of NOT_RETURNED) headers.delete(name);
  for (const name in added) headers.set(name, added[name] as string);
  return headers;
}
