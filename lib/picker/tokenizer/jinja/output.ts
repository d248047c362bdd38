import { checkLength } from "./values.ts";

/** A text of this length is worth a piece of its own. A shorter one costs less to copy than to handle. */
const PIECE_CHARS = 512;

/** What a template has written. Long texts, which are most of a prompt, are kept as they came and never copied. */
export class Output {
  readonly #pieces: string[] = [];
  #tail = "";
  #length = 0;

  get pieces(): string[] {
    return [...this.#pieces, this.#tail];
  }

  get text(): string {
    return this.#pieces.reduceRight((rest, piece) => piece + rest, this.#tail);
  }

  write(text: string): void {
    this.#length += text.length;
    checkLength(this.#length);
    if (text.length < PIECE_CHARS) this.#tail += text;
    else {
      this.#pieces.push(this.#tail, text);
      this.#tail = "";
    }
  }
}
