import { messageOf } from "../../../core/failure.ts";
import type { Logger } from "../../../core/log.ts";
import { type Destination, errorBody, type PickFn } from "../../pick.ts";
import type { Budget } from "../limits.ts";
import { GrpcStatus, type ServerCall } from "./call.ts";
import { echo, echoChunk } from "./echo.ts";
import type { CallHandler } from "./grpc.ts";
import {
  addResponseHeaders,
  type BodyMode,
  decodeRequest,
  type Phase,
  type ProcessingRequest,
  proceed,
  ROUTING_HEADERS,
  respond,
  route,
} from "./messages.ts";
import { ResponseObserver } from "./observer.ts";

/** What keeping a message costs beyond its bytes, so that a flood of tiny ones fills the budget too. */
const MESSAGE_OVERHEAD = 128;

export interface ExchangeOptions {
  pick: PickFn;
  /** For gateways that do not announce their mode. */
  assumedMode: BodyMode;
  maxBodyBytes: number;
  budget: Budget;
  logger: Logger;
  onOverflow(limit: "message" | "budget"): void;
}

/** One HTTP request's conversation with the gateway, from its headers to the end of its response. */
export class Exchange implements CallHandler {
  readonly #call: ServerCall;
  readonly #options: ExchangeOptions;
  readonly #hold: (bytes: number) => boolean;
  #held = 0;
  #stage: "headers" | "body" | "picking" | "routed" | "over" = "headers";
  #requestMode: BodyMode;
  #responseMode: BodyMode;
  #showsResponseBody = true;
  #headers: Record<string, string> = {};
  #subset: string[] | undefined;
  #chunks: Uint8Array[] = [];
  #size = 0;
  /** What arrived during the pick. Replies must keep the order of the messages. */
  #deferred: (ProcessingRequest | "halfClosed")[] = [];
  #picking: AbortController | undefined;
  #responseHeaders: Destination["responseHeaders"] = {};
  #observer: ResponseObserver | undefined;

  constructor(call: ServerCall, options: ExchangeOptions) {
    this.#call = call;
    this.#options = options;
    this.#hold = options.budget.share();
    this.#requestMode = this.#responseMode = options.assumedMode;
  }

  message(bytes: Buffer): void {
    const message = decodeRequest(bytes);
    if (this.#stage === "routed") this.#pass(message);
    else if (this.#stage !== "over") this.#keep(message, bytes.length);
  }

  tryFastPath(framed: Buffer): boolean {
    const echoed =
      this.#stage === "routed" && this.#responseMode === "FULL_DUPLEX_STREAMED" && echoChunk(framed);
    if (!echoed) return false;
    this.#call.sendFramed(echoed.reply);
    this.#observer?.seeChunk(echoed.reply, echoed.reply.length - echoed.length);
    return true;
  }

  halfClosed(): void {
    if (this.#stage === "picking") this.#deferred.push("halfClosed");
    else this.#end();
  }

  overflowed(limit: "message" | "budget"): void {
    const { maxBodyBytes, onOverflow } = this.#options;
    onOverflow(limit);
    if (limit === "message") this.#refuse(413, "PayloadTooLarge", `the body is over ${maxBodyBytes} bytes`);
    else this.#refuse(503, "ServiceUnavailable", "the picker holds too many large requests; retry");
  }

  closed(): void {
    this.#stage = "over";
    this.#forgetRequest();
    this.#picking?.abort();
    this.#observer?.streamEnded(this.#showsResponseBody);
  }

  /** Takes a message that comes before the request has a destination. */
  #keep(message: ProcessingRequest, size: number): void {
    const { phase } = message;
    this.#subset = message.subset ?? this.#subset;
    this.#held += size + MESSAGE_OVERHEAD;
    if (!this.#hold(this.#held)) this.overflowed("budget");
    else if (this.#stage === "picking") this.#deferred.push(message);
    else if (this.#stage === "headers") {
      if (phase === "requestHeaders") this.#onRequestHeaders(message);
      else this.#end(GrpcStatus.INVALID_ARGUMENT, "expected request headers first");
    } else if (phase === "requestBody") this.#onRequestBody(message);
    else if (phase === "requestTrailers") this.#onRequestTrailers(message);
    // The gateway has answered the client itself, as it does when an upload times out.
    else this.#pass(message);
  }

  #onRequestHeaders({ headers = {}, modes, endOfStream }: ProcessingRequest): void {
    this.#headers = headers;
    this.#requestMode = modes?.request ?? this.#requestMode;
    this.#responseMode = modes?.response ?? this.#responseMode;
    // NGINX's shim announces nothing, and is known by its lack of pseudo-headers.
    this.#showsResponseBody = modes ? modes.response !== "NONE" : ":method" in headers;

    const mode = this.#requestMode;
    // In the other modes the request leaves as soon as its headers are answered.
    if (endOfStream || (mode !== "FULL_DUPLEX_STREAMED" && mode !== "BUFFERED")) {
      void this.#pick("requestHeaders");
      return;
    }
    this.#stage = "body";
    if (mode === "BUFFERED") this.#call.send(proceed("requestHeaders"));
  }

  #onRequestBody({ body, endOfStream }: ProcessingRequest): void {
    this.#chunks.push(body);
    this.#size += body.length;
    if (this.#size > this.#options.maxBodyBytes) this.overflowed("message");
    // A buffered body comes in one message, which is not the end of the stream if trailers follow.
    else if (endOfStream || this.#requestMode === "BUFFERED") void this.#pick("requestBody");
  }

  #onRequestTrailers(message: ProcessingRequest): void {
    if (this.#requestMode === "BUFFERED") {
      // The headers are answered and no body reply is due, so nothing could carry a destination.
      this.#refuse(400, "BadRequest", "the request has trailers but no body");
      return;
    }
    this.#deferred.push(message);
    void this.#pick("requestTrailers");
  }

  /** `last` is the message that completed the request. */
  async #pick(last: Phase): Promise<void> {
    this.#stage = "picking";
    this.#picking = new AbortController();
    const { signal } = this.#picking;
    const body =
      this.#chunks.length === 1 ? (this.#chunks[0] as Uint8Array) : Buffer.concat(this.#chunks, this.#size);
    this.#chunks = [];
    try {
      const answer = await this.#options.pick({ headers: this.#headers, body, subset: this.#subset, signal });
      this.#picking = undefined;
      if (!answer.ok) this.#refuse(answer.status, answer.code, answer.message);
      else if (signal.aborted) answer.done({ cancelled: true });
      else this.#route(answer, last, body);
    } catch (error) {
      if (signal.aborted) return;
      this.#options.logger.error({ error: messageOf(error) }, "a pick failed");
      this.#end(GrpcStatus.INTERNAL, "the pick failed; see the picker's log");
    }
  }

  #route(answer: Destination, last: Phase, original: Uint8Array): void {
    this.#stage = "routed";
    this.#observer = new ResponseObserver(answer);
    this.#responseHeaders = answer.responseHeaders;

    const body = last === "requestHeaders" ? undefined : answer.body;
    const set = { ...answer.headers, ...(body && { "content-length": String(body.length) }) };
    const routing = {
      destination: [answer.address, ...answer.fallbacks].join(","),
      set,
      remove: ROUTING_HEADERS.filter((name) => name in this.#headers && !(name in set)),
    };
    if (last === "requestHeaders") this.#call.send(route(last, routing));
    else if (this.#requestMode === "BUFFERED") this.#call.send(route("requestBody", { ...routing, body }));
    else {
      this.#call.send(route("requestHeaders", routing));
      this.#call.sendFramed(echo("requestBody", body ?? original, last === "requestBody"));
    }

    const deferred = this.#deferred;
    this.#forgetRequest();
    for (const message of deferred) message === "halfClosed" ? this.#end() : this.#pass(message);
  }

  /** Answers a message that needs no decision. */
  #pass(message: ProcessingRequest): void {
    const { phase } = message;
    if (!phase) this.#end(GrpcStatus.INVALID_ARGUMENT, "unknown kind of message");
    else if (phase === "responseBody" && this.#responseMode === "FULL_DUPLEX_STREAMED")
      this.#call.sendFramed(echo(phase, message.body, message.endOfStream));
    else if (phase === "responseHeaders" && Object.keys(this.#responseHeaders).length > 0)
      this.#call.send(addResponseHeaders(this.#responseHeaders));
    else this.#call.send(proceed(phase));
    this.#observer?.see(message);
  }

  /** A response can stream for minutes, and needs nothing of its request. */
  #forgetRequest(): void {
    this.#headers = {};
    this.#chunks = [];
    this.#deferred = [];
    this.#hold(0);
  }

  #refuse(status: number, code: string, message: string): void {
    this.#call.send(respond(status, errorBody({ status, code, message })));
    this.#end();
  }

  #end(status?: number, message?: string): void {
    this.#call.end(status, message);
    this.closed();
  }
}
