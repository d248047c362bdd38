/** Engines send these events before they have computed anything, as they do the comments that keep a stream alive. */
const PREAMBLE = ["response.created", "response.queued", "response.in_progress", "ping"].flatMap((type) => [
  `event: ${type}`,
  `event:${type}`,
]);
const COMPARED_BYTES = Math.max(...PREAMBLE.map(({ length }) => length));
const NEWLINE = 0x0a;

/** Finds where a stream of server-sent events begins to carry tokens, wherever its chunks are cut. */
export class FirstTokenScanner {
  /** The start of the current line. */
  #line = "";
  #isInPreamble = false;

  /** Whether the bytes of `chunk` from `start` on reach the first token. */
  push(chunk: Buffer, start = 0): boolean {
    for (let from = start; from < chunk.length; ) {
      const newline = chunk.indexOf(NEWLINE, from);
      const end = newline < 0 ? chunk.length : newline;
      this.#line += chunk.toString("latin1", from, Math.min(end, from + COMPARED_BYTES - this.#line.length));
      const line = this.#line.replace(/\r$/, "");
      const maySkip = this.#isInPreamble || line[0] === ":" || PREAMBLE.some((each) => each.startsWith(line));
      if (!maySkip) return true;
      if (newline < 0) break;
      this.#isInPreamble = line !== "" && (this.#isInPreamble || PREAMBLE.includes(line));
      this.#line = "";
      from = end + 1;
    }
    return false;
  }
}
