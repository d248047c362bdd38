import { constants, type ServerHttp2Stream } from "node:http2";
import { freeMemory, isLarge } from "../../../core/free-memory.ts";
import type { Budget, Share } from "../budget.ts";
import { frame } from "./framing.ts";
import type { WriteBatcher } from "./write-batcher.ts";

export const GrpcStatus = {
  OK: 0,
  INVALID_ARGUMENT: 3,
  NOT_FOUND: 5,
  RESOURCE_EXHAUSTED: 8,
  UNIMPLEMENTED: 12,
  INTERNAL: 13,
  UNAVAILABLE: 14,
  UNAUTHENTICATED: 16,
} as const;

/** The server's side of one stream. After `end`, or once the client has gone, every method does nothing. */
export interface ServerCall {
  send(...messages: Uint8Array[]): void;
  /**
   * Sends messages that already have their gRPC prefixes. `bytes` is freed once it is written, so it must not be
   * kept or sent twice. `mayWait` lets it share a write with later messages.
   */
  sendFramed(bytes: Buffer, mayWait?: boolean): void;
  /** Resolves when the client has taken what was sent so far, or has gone. */
  drained(): Promise<void>;
  end(status?: number, message?: string): void;
}

export class StreamCall implements ServerCall {
  readonly #stream: ServerHttp2Stream;
  readonly #batcher: WriteBatcher;
  readonly #unread: Share;
  #onDrained: (() => void) | undefined;
  #unsent: Buffer[] = [];
  #trailers: Record<string, string | number> | undefined;
  #responded = false;
  #ended = false;

  constructor(stream: ServerHttp2Stream, batcher: WriteBatcher, budget: Budget) {
    this.#stream = stream;
    this.#batcher = batcher;
    this.#unread = budget.share({ overflowed: () => stream.close(constants.NGHTTP2_ENHANCE_YOUR_CALM) });
  }

  get ended(): boolean {
    return this.#ended;
  }

  send(...messages: Uint8Array[]): void {
    this.sendFramed(frame(messages));
  }

  sendFramed(bytes: Buffer, mayWait = false): void {
    if (this.#ended) return;
    this.#unsent.push(bytes);
    this.#batcher.add(this, mayWait);
  }

  drained(): Promise<void> {
    return new Promise((resolve) => {
      if (this.#ended) resolve();
      else this.#onDrained = resolve;
    });
  }

  end(status: number = GrpcStatus.OK, message?: string): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#trailers = { "grpc-status": status };
    if (message) this.#trailers["grpc-message"] = encodeURIComponent(message);
    this.#batcher.add(this);
  }

  closed(): void {
    this.#ended = true;
    this.#unread.release();
    this.#onDrained?.();
  }

  flush(): void {
    const stream = this.#stream;
    const unsent = this.#unsent;
    const trailers = this.#trailers;
    this.#unsent = [];
    if (stream.closed || stream.destroyed) return;

    if (!this.#responded) {
      this.#responded = true;
      stream.respond({ ":status": 200, "content-type": "application/grpc" }, RESPOND_OPTIONS);
    }
    let keepsUp = true;
    // Joining saves frames, but is not worth a copy of a large body.
    const joins = unsent.length > 1 && !unsent.some(isLarge);
    for (const bytes of joins ? [Buffer.concat(unsent)] : unsent)
      keepsUp = stream.write(bytes, isLarge(bytes) ? () => freeMemory(bytes) : undefined);
    if (keepsUp) this.#onDrained?.();
    else this.#waitForReader();
    if (!trailers) return;
    stream.once("wantTrailers", () => stream.closed || stream.sendTrailers(trailers));
    stream.resume().end();
  }

  /** Replies are mostly echoes, so a client that stops reading must stop being read. */
  #waitForReader(): void {
    const stream = this.#stream;
    if (!this.#unread.hold(stream.writableLength, "sending") || stream.isPaused()) return;
    stream.pause().once("drain", () => {
      this.#unread.release();
      stream.resume();
      this.#onDrained?.();
    });
  }
}

const RESPOND_OPTIONS = { waitForTrailers: true, sendDate: false };
