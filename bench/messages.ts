// What a gateway sends a picker, as ext_proc messages.
import { delimited, nest, varint, writer } from "../lib/picker/server/extproc/protobuf.ts";

export const REQUEST_HEADERS: Readonly<Record<string, string>> = {
  ":authority": "llm.example",
  ":path": "/v1/chat/completions",
  ":method": "POST",
  ":scheme": "http",
  "content-type": "application/json",
  accept: "*/*",
  "user-agent": "bench",
  "x-forwarded-proto": "http",
  "x-request-id": "00000000-0000-4000-8000-000000000000",
};

/** Field 2 is a request's, and 3 a response's. */
export function headersMessage(field: number, headers: Readonly<Record<string, string>>): Uint8Array {
  const out = writer();
  return nest(out, [field, 1], () => {
    for (const [name, value] of Object.entries(headers))
      nest(out, [1], () => out.uint32(delimited(1)).string(name).uint32(delimited(3)).string(value));
  }).finish();
}

/** Field 4 is a request's, and 5 a response's. */
export function bodyMessage(field: number, body: Uint8Array, isLast: boolean): Uint8Array {
  const out = writer();
  return nest(out, [field], () =>
    out.uint32(delimited(1)).bytes(body).uint32(varint(2)).bool(isLast),
  ).finish();
}

function event(fields: string): string {
  return `data: {"id":"chatcmpl-${"0".repeat(32)}","object":"chat.completion.chunk","created":1700000000,"model":"bench",${fields}}\n\n`;
}

/** The headers of a streamed reply, then its chunks, of which the last holds the usage. */
export function responseMessages(chunks: number): Uint8Array[] {
  const token = event(
    '"choices":[{"index":0,"delta":{"content":" word"},"finish_reason":null}],"usage":null',
  );
  const usage = event(
    '"choices":[],"usage":{"prompt_tokens":1000,"completion_tokens":100,"total_tokens":1100}',
  );
  return [
    headersMessage(3, { ":status": "200", "content-type": "text/event-stream" }),
    ...Array<Uint8Array>(chunks - 1).fill(bodyMessage(5, Buffer.from(token), false)),
    bodyMessage(5, Buffer.from(`${usage}data: [DONE]\n\n`), true),
  ];
}
