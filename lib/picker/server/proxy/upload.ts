const FORM_FIELD = Buffer.from('; name="model"\r\n');

/** The model that a multipart form names, as for a transcription. */
export function modelInForm(body: Uint8Array): string {
  const form = Buffer.from(body.buffer, body.byteOffset, body.length);
  const at = form.indexOf(FORM_FIELD);
  return at < 0 ? "" : (/\r\n\r\n(.*)\r\n/.exec(form.toString("utf8", at, at + 1024))?.[1] ?? "");
}
