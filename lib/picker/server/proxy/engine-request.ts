import type { Picked, Refusal } from "../../pick.ts";
import { serverNameOf } from "../../pool/metrics-connection.ts";
import { ResponseObserver } from "../extproc/observer.ts";
import { type Dialect, errorEvent, errorResponse } from "./api-errors.ts";
import { returnedHeaders } from "./headers.ts";

const UNREACHABLE: Refusal = {
  status: 502,
  code: "BadGateway",
  message: "the model server did not answer; retry",
};
const BROKE_OFF: Refusal = { ...UNREACHABLE, message: "the model server broke off its answer; retry" };

export interface Outgoing {
  method: string;
  /** With its query. */
  path: string;
  headers: Record<string, string>;
  body: Uint8Array | undefined;
}

/** One request to one engine. It keeps nothing of the request, since the response can stream for minutes. */
export class EngineRequest {
  /** Why no answer came. */
  error: unknown;
  readonly #observer: ResponseObserver;
  readonly #abort = new AbortController();
  #response: Response | undefined;
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  #first: Uint8Array | undefined;
  #isWhole = false;

  constructor({ firstByte, done }: Picked, onEnd: () => void) {
    this.#observer = new ResponseObserver({
      firstByte,
      done(outcome) {
        done(outcome);
        onEnd();
      },
    });
  }

  /** Whether another endpoint might do better. A 404 may be for a model that only this one lacks. */
  get isWorthRetrying(): boolean {
    const status = this.#observer.errorStatus ?? this.#response?.status ?? UNREACHABLE.status;
    return (status >= 500 && status !== 501) || status === 404 || status === 429;
  }

  /** Waits for the body's first chunk, because an engine sends its headers before it has done any work. */
  async send(pick: Picked, { method, path, headers, body }: Outgoing): Promise<void> {
    const { tls, host } = pick.server;
    try {
      const response = await fetch(`${tls ? "https" : "http"}://${pick.address}${path}`, {
        method,
        headers: { ...headers, ...pick.headers, ...(host && { host }) },
        body: pick.body ?? body,
        signal: this.#abort.signal,
        redirect: "manual",
        decompress: false,
        proxy: false,
        // A reply that is not streamed is silent for as long as it takes.
        timeout: false,
        ...(tls && host && { tls: { serverName: serverNameOf(host) } }),
      });
      this.#reader = response.body?.getReader() as ReadableStreamDefaultReader<Uint8Array> | undefined;
      this.#first = (await this.#reader?.read())?.value;
      this.#observer.seeHeaders(response.status, response.headers.get("content-type") ?? "");
      if (!this.#first && this.#observer.isEventStream) throw new Error("the stream ended with no event");
      this.#isWhole = !this.#first || String(this.#first.length) === response.headers.get("content-length");
      this.#response = response;
      if (this.#first) this.#observer.seeChunk(bufferOf(this.#first), 0, this.#isWhole);
    } catch (error) {
      this.error = error;
    }
  }

  /** Makes `send` give up. Closing the connection is what stops an engine's work. */
  abort(): void {
    this.#abort.abort();
  }

  /** The client has left. */
  cancel(): void {
    this.#observer.finish({ cancelled: true });
    this.abort();
  }

  /** The request goes to another endpoint. */
  discard(): void {
    this.#observer.finish({ retried: true, ...(!this.#response && { status: UNREACHABLE.status }) });
    if (!this.#isWhole) this.abort();
  }

  /** Hands the engine's answer to the client. */
  respond(dialect: Dialect, added: Record<string, string>): Response {
    if (!this.#response) {
      this.#observer.finish({ status: UNREACHABLE.status });
      return errorResponse(UNREACHABLE, dialect, added);
    }
    const init = { status: this.#response.status, headers: returnedHeaders(this.#response.headers, added) };
    if (this.#isWhole) {
      this.#observer.finish({});
      return new Response(this.#first, init);
    }
    return new Response(this.#observer.isEventStream ? this.#events(dialect) : this.#document(), init);
  }

  /** A direct stream writes to the socket with no queue between, which costs less CPU for each event. */
  #events(dialect: Dialect): ReadableStream {
    const pull = async (client: ReadableStreamDirectController): Promise<void> => {
      try {
        for (let chunk = this.#first; chunk; chunk = this.#see(await this.#reader?.read())) {
          const written = client.write(chunk);
          // While the client is slow nothing is read, so the engine's socket fills and holds it back.
          if (typeof written !== "number") await written;
        }
      } catch {
        this.#observer.finish({ streamError: true });
        if (!this.#abort.signal.aborted) void client.write(errorEvent(BROKE_OFF, dialect));
      }
      client.close();
    };
    return new ReadableStream({ type: "direct", pull });
  }

  /** If the engine breaks off, so does the connection, because half an answer must not look like a whole one. */
  #document(): ReadableStream {
    return new ReadableStream({
      start: (client) => client.enqueue(this.#first),
      pull: async (client) => {
        try {
          const chunk = this.#see(await this.#reader?.read());
          if (chunk) client.enqueue(chunk);
          else client.close();
        } catch {
          this.#observer.finish({ streamError: true });
          client.error();
        }
      },
    });
  }

  #see(read: { value?: Uint8Array } | undefined): Uint8Array | undefined {
    if (read?.value) this.#observer.seeChunk(bufferOf(read.value), 0);
    else this.#observer.finish({});
    return read?.value;
  }
}

function bufferOf({ buffer, byteOffset, length }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, length);
}
