const [QUOTE, BACKSLASH, COMMA, COLON, NEWLINE] = [0x22, 0x5c, 0x2c, 0x3a, 0x0a];
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = [0x7b, 0x7d, 0x5b, 0x5d];

/** The events of the Messages and Responses APIs wrap their object in one of these. */
const WRAPPERS = ["message", "response"];
/** Longer than any key that matters here. */
const MAX_KEY_LENGTH = 16;

/**
 * Puts a name into the `model` field of a JSON response, or of each of its events. It holds nothing back,
 * wherever the chunks are cut. A `model` deeper down, as in a tool call's input, is the user's and stays.
 */
export class ModelRenamer {
  /** The name as JSON text, without its quotes. */
  readonly #name: Buffer;
  readonly #isEventStream: boolean;
  #depth = 0;
  /** The key whose value is being read, at each of the first two depths. */
  #keys: [string, string] = ["", ""];
  /** The start of the latest string, which is a key if a colon follows. */
  #text = "";
  #string: "none" | "kept" | "replaced" = "none";
  #isEscaped = false;

  /** Undefined unless there is a name to restore, and a body that can be read. */
  static for(
    model: string | undefined,
    contentType?: string | null,
    contentEncoding?: string | null,
  ): ModelRenamer | undefined {
    if (!model || (contentEncoding || "identity") !== "identity") return undefined;
    const isEventStream = /text\/event-stream/i.test(contentType ?? "");
    return isEventStream || /[/+]json\b/i.test(contentType ?? "")
      ? new ModelRenamer(model, isEventStream)
      : undefined;
  }

  private constructor(model: string, isEventStream: boolean) {
    this.#name = Buffer.from(JSON.stringify(model).slice(1, -1));
    this.#isEventStream = isEventStream;
  }

  /** Takes the body's next chunk, and gives what to send in its place. */
  push(chunk: Uint8Array): Buffer {
    const pieces: Uint8Array[] = [];
    let keptFrom = 0;
    for (let at = 0; at < chunk.length; at++) {
      const wasReplacing = this.#string === "replaced";
      this.#read(chunk[at] as number);
      if (wasReplacing === (this.#string === "replaced")) continue;
      if (wasReplacing) keptFrom = at;
      else pieces.push(chunk.subarray(keptFrom, at + 1), this.#name);
    }
    if (this.#string !== "replaced") pieces.push(chunk.subarray(keptFrom));
    return Buffer.concat(pieces);
  }

  #read(byte: number): void {
    // Each event's data is one line, and a comment between events may hold anything.
    if (byte === NEWLINE && this.#isEventStream) {
      this.#depth = 0;
      this.#keys = ["", ""];
      this.#string = "none";
      this.#isEscaped = false;
    } else if (this.#string === "none") this.#readStructure(byte);
    else if (byte === QUOTE && !this.#isEscaped) this.#string = "none";
    else {
      this.#isEscaped = byte === BACKSLASH && !this.#isEscaped;
      if (this.#depth <= 2 && this.#text.length < MAX_KEY_LENGTH) this.#text += String.fromCharCode(byte);
    }
  }

  #readStructure(byte: number): void {
    if (byte === QUOTE) {
      this.#string = this.#isAtModel ? "replaced" : "kept";
      this.#text = "";
    } else if (byte === COLON) this.#setKey(this.#text);
    else if (byte === COMMA) this.#setKey("");
    else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) this.#depth--;
    else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      this.#depth++;
      this.#setKey("");
    }
  }

  #setKey(key: string): void {
    if (this.#depth === 1 || this.#depth === 2) this.#keys[this.#depth - 1] = key;
  }

  get #isAtModel(): boolean {
    const [outer, inner] = this.#keys;
    if (this.#depth === 1) return outer === "model";
    return this.#depth === 2 && inner === "model" && WRAPPERS.includes(outer);
  }
}
