import type { Refusal } from "../../pick.ts";
import { MAX_BODY_BYTES } from "../limits.ts";

export const OVERFLOWS = {
  message: { status: 413, code: "PayloadTooLarge", message: `the body is over ${MAX_BODY_BYTES} bytes` },
  budget: {
    status: 503,
    code: "ServiceUnavailable",
    message: "the picker holds too many large requests; retry",
  },
} satisfies Record<string, Refusal>;

/** A request's body, or the limit that it passed. */
export async function receiveBody(
  request: Request,
  hold: (bytes: number) => boolean,
): Promise<Uint8Array | keyof typeof OVERFLOWS> {
  if (Number(request.headers.get("content-length")) > MAX_BODY_BYTES) return "message";
  const chunks: Uint8Array[] = [];
  let size = 0;
  const reader = request.body?.getReader();
  for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
    size += read.value.length;
    if (size > MAX_BODY_BYTES) return "message";
    if (!hold(size)) return "budget";
    chunks.push(read.value);
  }
  return chunks.length === 1 ? (chunks[0] as Uint8Array) : Buffer.concat(chunks, size);
}

const FORM_FIELD = Buffer.from('; name="model"\r\n');

/** The model that a multipart form names, as for a transcription. */
export function modelInForm(body: Uint8Array): string {
  const form = Buffer.from(body.buffer, body.byteOffset, body.length);
  const at = form.indexOf(FORM_FIELD);
  return at < 0 ? "" : (/\r\n\r\n(.*)\r\n/.exec(form.toString("utf8", at, at + 1024))?.[1] ?? "");
}
