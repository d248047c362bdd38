import type { Picked, Refusal } from "../../pick.ts";
import { ResponseObserver } from "../extproc/observer.ts";
import { ModelRenamer } from "../model-renamer.ts";
import { type Dialect, errorEvent, errorResponse } from "./api-errors.ts";
import type { ClientRequest } from "./client-request.ts";
import type { EngineConnection, EngineConnections, ResponseListener } from "./engine-connection.ts";
import { requestHead, returnedHeaders } from "./headers.ts";

const UNREACHABLE: Refusal = {
  status: 502,
  code: "BadGateway",
  message: "the model server did not answer; retry",
};
const BROKE_OFF: Refusal = { ...UNREACHABLE, message: "the model server broke off its answer; retry" };

/** The client's end of a response. */
interface Sink {
  write(bytes: Buffer): void;
  close(isBroken: boolean): void;
}

/** One request to one engine. Once it has an answer it keeps nothing of the request, since that can stream for minutes. */
export class EngineRequest implements ResponseListener {
  /** Why the answer did not come, or broke off. */
  error: unknown;
  readonly #observer: ResponseObserver;
  readonly #responseModel: string | undefined;
  #renamer: ModelRenamer | undefined;
  #connection: EngineConnection | undefined;
  /** Set until the first byte of the answer. */
  #waiting: { request: ClientRequest; resolve(wasIdle: boolean): void } | undefined;
  #head: { status: number; headers: Headers } | undefined;
  /** What has come while there is no sink yet. */
  #queued: Buffer[] = [];
  #sink: Sink | undefined;
  #state: "open" | "ended" | "broken" | "aborted" = "open";

  constructor({ firstByte, done, mayBeStored, responseModel }: Picked, onEnd: () => void) {
    this.#responseModel = responseModel;
    this.#observer = new ResponseObserver({
      mayBeStored,
      firstByte,
      done(outcome) {
        done(outcome);
        onEnd();
      },
    });
  }

  /** Whether another endpoint might do better. A 404 may be for a model that only this one lacks. */
  get isWorthRetrying(): boolean {
    const status = this.#observer.errorStatus ?? this.#answer?.status ?? UNREACHABLE.status;
    return (status >= 500 && status !== 501) || status === 404 || status === 429;
  }

  /** Waits for the body's first chunk, because an engine sends its headers before it has done any work. */
  async send(connections: EngineConnections, pick: Picked, request: ClientRequest): Promise<void> {
    if (this.#state !== "open") return;
    const wasIdle = await this.#sendOver(connections.take(pick), pick, request);
    if (!wasIdle || !request.isRepeatable || request.signal.aborted) return;
    this.#state = "open";
    this.error = undefined;
    await this.#sendOver(connections.open(pick), pick, request);
  }

  /** Makes `send` give up. */
  abort(): void {
    this.#connection?.close();
    this.#conclude("aborted");
  }

  /** The client has left. */
  cancel(): void {
    this.#observer.finish({ cancelled: true });
    this.abort();
  }

  /** The request goes to another endpoint. */
  discard(): void {
    this.#observer.finish({ retried: true, ...(!this.#answer && { status: UNREACHABLE.status }) });
    this.abort();
  }

  /** Hands the engine's answer to the client. */
  respond(dialect: Dialect, added: Record<string, string>): Response {
    const answer = this.#answer;
    if (!answer) {
      this.#observer.finish({ status: UNREACHABLE.status });
      return errorResponse(UNREACHABLE, dialect, added);
    }
    for (const name in added) answer.headers.set(name, added[name] as string);
    if (this.#state === "open")
      return new Response(this.#observer.isEventStream ? this.#events(dialect) : this.#document(), answer);
    this.#observer.finish({});
    return new Response(this.#queued.length > 0 ? Buffer.concat(this.#queued) : null, answer);
  }

  sent(): void {
    this.#waiting?.request.sent();
  }

  began(status: number, raw: string[]): void {
    const headers = returnedHeaders(raw);
    this.#head = { status, headers };
    const type = headers.get("content-type") ?? "";
    this.#observer.seeHeaders(status, type);
    this.#renamer = ModelRenamer.for(this.#responseModel, type, headers.get("content-encoding"));
  }

  chunk(received: Buffer): void {
    this.#observer.seeChunk(received, 0);
    const bytes = this.#renamer?.push(received) ?? received;
    if (this.#sink) this.#sink.write(bytes);
    else this.#queued.push(bytes);
    this.#stopWaiting();
  }

  ended(): void {
    if (this.#waiting && this.#observer.isEventStream)
      this.failed(new Error("the stream ended with no event"), false);
    else this.#conclude("ended");
  }

  failed(error: unknown, wasIdle: boolean): void {
    this.error = error;
    this.#stopWaiting(wasIdle);
    this.#conclude("broken");
  }

  get #answer(): { status: number; headers: Headers } | undefined {
    return this.#state === "open" || this.#state === "ended" ? this.#head : undefined;
  }

  #sendOver(connection: EngineConnection, pick: Picked, request: ClientRequest): Promise<boolean> {
    const { promise, resolve } = Promise.withResolvers<boolean>();
    const body = pick.body ?? request.body;
    const head = requestHead(request, pick, body?.length ?? 0);
    this.#connection = connection;
    this.#waiting = { request, resolve };
    request.sending(pick.body);
    if (this.#state === "open") connection.send(body?.length ? [head, body] : [head], this);
    return promise;
  }

  #stopWaiting(wasIdle = false): void {
    this.#waiting?.resolve(wasIdle);
    this.#waiting = undefined;
  }

  #conclude(state: "ended" | "broken" | "aborted"): void {
    if (this.#state !== "open") return;
    this.#state = state;
    this.#connection = undefined;
    this.#stopWaiting();
    this.#closeSink();
  }

  #attach(sink: Sink): void {
    this.#sink = sink;
    for (const bytes of this.#queued.splice(0)) sink.write(bytes);
    if (this.#state !== "open") this.#closeSink();
  }

  #closeSink(): void {
    if (!this.#sink) return;
    this.#observer.finish(this.#state === "broken" ? { streamError: true } : {});
    this.#sink.close(this.#state !== "ended");
  }

  /** A direct stream writes to the socket with no queue between, which costs less CPU for each event. */
  #events(dialect: Dialect): ReadableStream {
    const resume = (): void => this.#connection?.resume();
    const pull = (client: ReadableStreamDirectController): Promise<void> =>
      new Promise((resolve) =>
        this.#attach({
          write: (bytes) => {
            const written = client.write(bytes);
            if (typeof written === "number") return;
            // While the client is slow nothing is read, so the engine's socket fills and holds it back.
            this.#connection?.pause();
            written.then(resume, resume);
          },
          close: () => {
            if (this.#state === "broken") void client.write(errorEvent(BROKE_OFF, dialect));
            client.close();
            resolve();
          },
        }),
      );
    return new ReadableStream({ type: "direct", pull });
  }

  /** If the engine breaks off, so does the connection, because half an answer must not look like a whole one. */
  #document(): ReadableStream {
    return new ReadableStream({
      start: (client) =>
        this.#attach({
          write: (bytes) => {
            client.enqueue(bytes);
            if ((client.desiredSize ?? 0) <= 0) this.#connection?.pause();
          },
          close: (isBroken) => (isBroken ? client.error() : client.close()),
        }),
      pull: () => this.#connection?.resume(),
      cancel: () => this.cancel(),
    });
  }
}
