import type { Budget, Holder, Share } from "./budget.ts";
import { MAX_BODY_BYTES } from "./limits.ts";

/** A body past this size gets room for all of its declared length, so that it is copied once, as it comes. */
const LARGE_BYTES = 256 * 1024;
/** So does one that declares no more than this many times what it has sent. */
const CREDIBLE_FACTOR = 8;
const EMPTY = new Uint8Array();

/** A request's body, held within the budget from its first byte until it has been passed on. */
export class RequestBody {
  /** From `content-length`, if there is one. It need not be true. */
  declaredLength = 0;
  readonly #holder: Holder;
  readonly #share: Share;
  readonly #budget: Budget;
  /** A body that comes in one piece stays in that piece. */
  #buffer: Uint8Array = EMPTY;
  #owned: ArrayBuffer | undefined;
  #length = 0;
  #reserved = 0;
  #activity: Parameters<Share["hold"]>[1] = "receiving";
  #isReleased = false;

  /** Each method that returns false has told `holder` why. The caller gives up each chunk that it appends. */
  constructor(budget: Budget, holder: Holder) {
    this.#holder = holder;
    this.#share = budget.share(holder);
    this.#budget = budget;
  }

  append(chunk: Uint8Array): boolean {
    const length = this.#length + chunk.length;
    if (length > MAX_BODY_BYTES) {
      this.#holder.overflowed("message");
      return false;
    }
    if (this.#length === 0) this.#keep(chunk);
    else if (length > this.#buffer.length && !this.#grow(length)) return false;
    else this.#buffer.set(chunk, this.#length);
    this.#length = length;
    return this.#hold(this.#buffer.length);
  }

  /** Takes a whole HTTP body. Undefined if it passes a limit. */
  async read({ body, headers }: Request): Promise<Uint8Array | undefined> {
    this.declaredLength = Number(headers.get("content-length")) || 0;
    if (this.declaredLength > MAX_BODY_BYTES) return void this.#holder.overflowed("message");
    // An upload that never sends a byte needs a share, to have a deadline.
    if (!this.reserve(1)) return undefined;
    const reader = body?.getReader();
    for (let read = await reader?.read(); read?.value; read = await reader?.read())
      if (!this.append(read.value)) return undefined;
    return this.complete();
  }

  /** Counts other memory that the request takes: its headers, or its parsed prompt. */
  readonly reserve = (bytes: number): boolean => {
    this.#reserved += bytes;
    return this.#hold(this.#buffer.length);
  };

  /** Ends the upload and its deadline. The bytes are valid until `release`. */
  complete(): Uint8Array {
    this.#activity = "waiting";
    this.#hold(this.#buffer.length);
    return this.#length === this.#buffer.length ? this.#buffer : this.#buffer.subarray(0, this.#length);
  }

  /** Call as each piece is passed on. `rewritten` is a changed copy that goes in the body's place. */
  sending(rewritten?: Uint8Array): boolean {
    this.#activity = "sending";
    this.#reserved = 0;
    if (rewritten) this.#replace(rewritten);
    return this.#hold(this.#buffer.length);
  }

  release(): void {
    if (!this.#isReleased) this.#budget.memory?.released(this.#length);
    this.#isReleased = true;
    this.#share.release();
    this.#replace(EMPTY);
  }

  #hold(capacity: number): boolean {
    return !this.#isReleased && this.#share.hold(capacity + this.#reserved, this.#activity);
  }

  #grow(length: number): boolean {
    const isCredible = length > LARGE_BYTES || CREDIBLE_FACTOR * length >= this.declaredLength;
    const isDeclared = isCredible && this.declaredLength >= length;
    const capacity = isDeclared
      ? Math.min(this.declaredLength, MAX_BODY_BYTES)
      : Math.min(2 * length, MAX_BODY_BYTES, Math.ceil((length + this.#budget.limit) / 2));
    if (!this.#hold(capacity)) return false;
    const grown = Buffer.allocUnsafeSlow(capacity);
    grown.set(this.#buffer.subarray(0, this.#length));
    this.#keep(grown);
    return true;
  }

  /**
   * A large piece is freed with all the memory that it lies in, so nothing else may use that. This holds for
   * a gRPC message, which gets its own buffer as its frames come, and for each chunk that `Bun.serve` reads.
   */
  #keep(buffer: Uint8Array): void {
    this.#replace(buffer);
    if (buffer.length > LARGE_BYTES) this.#owned = buffer.buffer as ArrayBuffer;
  }

  #replace(buffer: Uint8Array): void {
    // Frees the memory now. The garbage collector would let several large bodies pile up first.
    this.#owned?.transfer(0);
    this.#owned = undefined;
    this.#buffer = buffer;
  }
}
