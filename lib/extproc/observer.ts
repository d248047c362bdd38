import type { Destination, Outcome } from "./pick.ts";
import type { ProcessingRequest } from "./requests.ts";
import { UsageScanner } from "./usage.ts";

/** Follows a routed request's response, and tells its pick how it went, once. */
export class Observer {
  readonly #destination: Destination;
  readonly #scanner = new UsageScanner();
  #responded = false;
  #isStream = false;
  #status: number | undefined;
  #servedBy: string | undefined;
  #bytes: number | undefined;
  #finished = false;

  constructor(destination: Destination) {
    this.#destination = destination;
  }

  see({ phase, headers, body, servedBy, endOfStream }: ProcessingRequest): void {
    if (phase === "responseBody") {
      // A whole response in one chunk says nothing of when its first token came.
      if (endOfStream) this.#isStream = false;
      this.seeChunk(body, 0);
    } else if (phase === "responseHeaders") {
      this.#status = Number(headers?.[":status"]) || undefined;
      this.#isStream = headers?.["content-type"]?.includes("text/event-stream") ?? false;
      this.#servedBy = servedBy;
    } else if (phase !== "responseTrailers") return;
    this.#responded = true;
    if (endOfStream || phase === "responseTrailers") this.#finish({});
  }

  /** A piece of the response's body, from `start` to the end of `bytes`. */
  seeChunk(bytes: Buffer, start: number): void {
    if (this.#finished || start === bytes.length) return;
    if (this.#isStream && this.#bytes === undefined) this.#destination.firstByte();
    this.#bytes = (this.#bytes ?? 0) + bytes.length - start;
    this.#scanner.push(bytes, start);
  }

  /**
   * The stream has ended, and not with the response. From a gateway that shows response bodies, that is a
   * cancellation. From another, it is the end of the request if its headers were shown, and no news if not.
   */
  streamEnded(showsBodies: boolean): void {
    this.#finish(showsBodies ? { cancelled: true } : this.#responded ? {} : { unobserved: true });
  }

  #finish(how: Outcome): void {
    if (this.#finished) return;
    this.#finished = true;
    const { usage } = this.#scanner;
    this.#destination.done({
      status: this.#status,
      usage,
      responseBytes: this.#bytes,
      servedBy: this.#servedBy,
      ...how,
    });
  }
}
