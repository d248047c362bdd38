/** OpenAI's and Anthropic's errors, and a failed response of the Responses API, by how their event begins. */
const ERROR_EVENT =
  /^(?:event: ?(?:error|response\.failed)\s*$|error: ?\{|data: ?\{\s*(?:"error"\s*:\s*[{"]|"(?:type|object)"\s*:\s*"(?:error|response\.failed)"))/;
const CLIENT_ERROR = /"(?:code|status)"\s*:\s*"?(4\d\d)\b|"invalid_request_error"/;
/** The data of every error event has this word, so nearly all chunks need no decoding. */
const HINT = Buffer.from("error");
/** Enough of a line to hold an error's code after its message. */
const MAX_LINE_BYTES = 4096;
const NEWLINE = 0x0a;

/**
 * Finds an error in a stream of server-sent events, wherever its chunks are cut. It looks only at how lines
 * begin, which generated text cannot fake because its newlines are escaped.
 */
export class StreamErrorScanner {
  /** The 4xx that the error names, or else 500. */
  status: number | undefined;
  /** The start of a line that the last chunk left unfinished. */
  #line = "";

  /** Takes the bytes of `chunk` from `start` on. */
  push(chunk: Buffer, start = 0): void {
    const isWholeLines = this.#line === "" && chunk[chunk.length - 1] === NEWLINE;
    if (isWholeLines && chunk.indexOf(HINT, start) < 0) return;
    for (let from = start; from < chunk.length; ) {
      const newline = chunk.indexOf(NEWLINE, from);
      const end = newline < 0 ? chunk.length : newline;
      this.#line += chunk.toString("latin1", from, Math.min(end, from + MAX_LINE_BYTES - this.#line.length));
      if (newline >= 0) this.#endLine();
      from = end + 1;
    }
  }

  #endLine(): void {
    if (ERROR_EVENT.test(this.#line)) {
      const client = CLIENT_ERROR.exec(this.#line);
      this.status = client ? Number(client[1] ?? 400) : (this.status ?? 500);
    }
    this.#line = "";
  }
}
