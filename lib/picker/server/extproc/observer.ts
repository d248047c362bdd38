import type { Destination, Outcome } from "../../pick.ts";
import { FirstTokenScanner } from "./first-token.ts";
import type { ProcessingRequest } from "./messages.ts";
import { StreamErrorScanner } from "./stream-errors.ts";
import { UsageScanner } from "./usage.ts";

type Observed = Pick<Destination, "firstByte" | "done" | "mayBeStored">;

/** A response's own id is its first, and comes within this many bytes, streamed or not. */
const HEAD_BYTES = 1024;
const FIRST_ID = /"id"\s*:\s*"([^"]*)"/;

/** Follows a routed request's response, and tells its pick how it went, once. */
export class ResponseObserver {
  readonly #destination: Observed;
  readonly #scanner = new UsageScanner();
  /** Set for a stream of events. */
  #errors: StreamErrorScanner | undefined;
  /** Set for a stream of events, until its first token. */
  #opening: FirstTokenScanner | undefined;
  #responded = false;
  #chunks = 0;
  #status: number | undefined;
  #servedBy: string | undefined;
  #bytes: number | undefined;
  #head = "";
  #finished = false;

  constructor(destination: Observed) {
    this.#destination = destination;
  }

  get isEventStream(): boolean {
    return this.#errors !== undefined;
  }

  get isPastFirstToken(): boolean {
    return this.isEventStream && !this.#opening;
  }

  /** The status of an error event, once one has been seen. */
  get errorStatus(): number | undefined {
    return this.#errors?.status;
  }

  see({ phase, headers, body, servedBy, endOfStream }: ProcessingRequest): void {
    if (phase === "responseBody") {
      this.seeChunk(body, 0, endOfStream);
    } else if (phase === "responseHeaders") {
      this.seeHeaders(Number(headers?.[":status"]) || undefined, headers?.["content-type"] ?? "");
      this.#servedBy = servedBy;
    } else if (phase !== "responseTrailers") return;
    this.#responded = true;
    if (endOfStream || phase === "responseTrailers") this.finish({});
  }

  seeHeaders(status: number | undefined, contentType: string): void {
    this.#status = status;
    if (!contentType.includes("text/event-stream")) return;
    this.#errors = new StreamErrorScanner();
    this.#opening = new FirstTokenScanner();
  }

  /** A piece of the response's body, from `start` to the end of `bytes`. */
  seeChunk(bytes: Buffer, start: number, isLast = false): void {
    if (this.#finished || start === bytes.length) return;
    this.#errors?.push(bytes, start);
    if (this.#opening?.push(bytes, start)) {
      this.#opening = undefined;
      // A whole response in one chunk says nothing of when its first token came, and nor does an error.
      if (!isLast && !this.#errors?.status) this.#destination.firstByte();
    }
    if (!this.#opening) this.#chunks++;
    this.#bytes = (this.#bytes ?? 0) + bytes.length - start;
    this.#scanner.push(bytes, start);
    if (this.#destination.mayBeStored && this.#head.length < HEAD_BYTES)
      this.#head += bytes.toString("latin1", start, start + HEAD_BYTES);
  }

  /**
   * The stream has ended, and not with the response. From a gateway that shows response bodies, that is a
   * cancellation. From another, it is the end of the request if its headers were shown, and no news if not.
   */
  streamEnded(showsBodies: boolean): void {
    this.finish(showsBodies ? { cancelled: true } : this.#responded ? {} : { unobserved: true });
  }

  finish(how: Outcome): void {
    if (this.#finished) return;
    this.#finished = true;
    const { usage } = this.#scanner;
    const errorStatus = this.#errors?.status;
    this.#destination.done({
      // vLLM refuses some bad requests only once it has sent the headers of a 200.
      status: errorStatus && errorStatus < 500 ? errorStatus : this.#status,
      ...(this.#errors && this.#chunks > 0 && { chunks: this.#chunks }),
      ...(errorStatus && errorStatus >= 500 && { streamError: true }),
      usage,
      responseBytes: this.#bytes,
      ...(this.#head && { responseId: FIRST_ID.exec(this.#head)?.[1] }),
      servedBy: this.#servedBy,
      ...how,
    });
  }
}
