import { messageOf } from "../../../core/failure.ts";
import type { Logger } from "../../../core/log.ts";
import { type Destination, errorBody, type PickFn, type Refusal } from "../../pick.ts";
import { ROUTING_HEADERS } from "../../router/trust.ts";
import type { Budget } from "../budget.ts";
import { type Limit, OVER_LIMIT } from "../limits.ts";
import { ModelRenamer } from "../model-renamer.ts";
import { RequestBody } from "../request-body.ts";
import { GrpcStatus, type ServerCall } from "./call.ts";
import { echo, echoChunk, echoInPieces } from "./echo.ts";
import type { CallHandler } from "./grpc.ts";
import {
  type BodyMode,
  changeResponseHeaders,
  decodeRequest,
  type Phase,
  type ProcessingRequest,
  proceed,
  replaceResponseBody,
  respond,
  route,
} from "./messages.ts";
import { ResponseObserver } from "./observer.ts";

/** What keeping a message costs beyond its bytes, so that a flood of tiny ones fills the budget too. */
const MESSAGE_OVERHEAD = 128;
/** A body up to this size is echoed at once. */
const SMALL_BODY_BYTES = 256 * 1024;

export interface ExchangeOptions {
  pick: PickFn;
  /** For gateways that do not announce their mode. */
  assumedMode: BodyMode;
  priorityOf(headers: Record<string, string>): number;
  budget: Budget;
  logger: Logger;
  onOverflow(limit: Limit): void;
}

/** One HTTP request's conversation with the gateway, from its headers to the end of its response. */
export class Exchange implements CallHandler {
  priority = 0;
  readonly #call: ServerCall;
  readonly #options: ExchangeOptions;
  readonly #body: RequestBody;
  #stage: "headers" | "body" | "picking" | "routed" | "over" = "headers";
  #requestMode: BodyMode;
  #responseMode: BodyMode;
  #showsResponseBody = true;
  #headers: Record<string, string> = {};
  #subset: string[] | undefined;
  /** What arrived during the pick, or while its body was echoed. Replies must keep the order of the messages. */
  #deferred: (ProcessingRequest | "halfClosed")[] = [];
  #picking: AbortController | undefined;
  #responseHeaders: Destination["responseHeaders"] = {};
  #responseModel: string | undefined;
  #renamer: ModelRenamer | undefined;
  #observer: ResponseObserver | undefined;

  constructor(call: ServerCall, options: ExchangeOptions) {
    this.#call = call;
    this.#options = options;
    this.#body = new RequestBody(options.budget, this);
    this.#requestMode = this.#responseMode = options.assumedMode;
  }

  message(bytes: Buffer): void {
    const message = decodeRequest(bytes);
    if (this.#stage === "routed") this.#pass(message);
    else if (this.#stage !== "over") this.#keep(message, bytes.length);
  }

  tryFastPath(framed: Buffer): boolean {
    if (this.#renamer) return false;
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

  overflowed(limit: Limit): void {
    this.#options.onOverflow(limit);
    // Once a gateway has its destination it may take no answer of ours, so the stream fails instead.
    if (this.#observer) this.#end(GrpcStatus.RESOURCE_EXHAUSTED, OVER_LIMIT[limit].message);
    else this.#refuse(OVER_LIMIT[limit]);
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
    const isPiece = this.#stage === "body" && phase === "requestBody";
    if (!isPiece && !this.#body.reserve(size + MESSAGE_OVERHEAD)) return;
    if (this.#stage === "picking") this.#deferred.push(message);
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
    this.priority = this.#options.priorityOf(headers);
    this.#body.declaredLength = Number(headers["content-length"]) || 0;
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
    if (!this.#body.append(body)) return;
    // A buffered body comes in one message, which is not the end of the stream if trailers follow.
    if (endOfStream || this.#requestMode === "BUFFERED") void this.#pick("requestBody");
  }

  #onRequestTrailers(message: ProcessingRequest): void {
    if (this.#requestMode === "BUFFERED") {
      // The headers are answered and no body reply is due, so nothing could carry a destination.
      this.#refuse({ status: 400, code: "BadRequest", message: "the request has trailers but no body" });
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
    const body = this.#body.complete();
    const request = {
      headers: this.#headers,
      body,
      subset: this.#subset,
      signal,
      reserve: this.#body.reserve,
    };
    try {
      const answer = await this.#options.pick(request);
      this.#picking = undefined;
      if (!answer.ok) this.#refuse(answer);
      else if (signal.aborted) answer.done({ cancelled: true });
      else this.#route(answer, last, body);
    } catch (error) {
      if (signal.aborted) return;
      this.#options.logger.error({ error: messageOf(error) }, "a pick failed");
      this.#end(GrpcStatus.INTERNAL, "the pick failed; see the picker's log");
    }
  }

  #route(answer: Destination, last: Phase, original: Uint8Array): void {
    this.#observer = new ResponseObserver(answer);
    this.#responseHeaders = answer.responseHeaders;
    this.#responseModel = answer.responseModel;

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
      const [sent, isEnd] = [body ?? original, last === "requestBody"];
      if (sent.length > SMALL_BODY_BYTES) return void this.#echoLarge(echoInPieces(sent, isEnd), body);
      this.#call.sendFramed(echo("requestBody", sent, isEnd));
    }
    this.#routed();
  }

  async #echoLarge(pieces: Iterable<Buffer>, rewritten: Uint8Array | undefined): Promise<void> {
    if (!this.#body.sending(rewritten)) return;
    for (const piece of pieces) {
      this.#call.sendFramed(piece);
      await this.#call.drained();
      if (!this.#body.sending()) return;
    }
    this.#routed();
  }

  #routed(): void {
    this.#stage = "routed";
    const deferred = this.#deferred;
    this.#forgetRequest();
    for (const message of deferred) message === "halfClosed" ? this.#end() : this.#pass(message);
  }

  /** Answers a message that needs no decision. */
  #pass(message: ProcessingRequest): void {
    const { phase } = message;
    if (!phase) this.#end(GrpcStatus.INVALID_ARGUMENT, "unknown kind of message");
    else if (phase === "responseBody") this.#passResponseBody(message);
    else if (phase === "responseHeaders") this.#passResponseHeaders(message);
    else this.#call.send(proceed(phase));
    this.#observer?.see(message);
  }

  #passResponseHeaders({ headers = {} }: ProcessingRequest): void {
    if (this.#showsResponseBody)
      this.#renamer = ModelRenamer.for(
        this.#responseModel,
        headers["content-type"],
        headers["content-encoding"],
      );
    this.#call.send(
      this.#renamer || Object.keys(this.#responseHeaders).length > 0
        ? changeResponseHeaders(this.#responseHeaders, this.#renamer ? ["content-length"] : [])
        : proceed("responseHeaders"),
    );
  }

  #passResponseBody({ body, endOfStream }: ProcessingRequest): void {
    const renamed = this.#renamer?.push(body);
    if (this.#responseMode === "FULL_DUPLEX_STREAMED")
      this.#call.sendFramed(echo("responseBody", renamed ?? body, endOfStream));
    else this.#call.send(renamed ? replaceResponseBody(renamed) : proceed("responseBody"));
  }

  /** A response can stream for minutes, and needs nothing of its request. */
  #forgetRequest(): void {
    this.#headers = {};
    this.#deferred = [];
    this.#body.release();
  }

  #refuse(refusal: Refusal): void {
    this.#call.send(respond(refusal.status, errorBody(refusal)));
    this.#end();
  }

  #end(status?: number, message?: string): void {
    this.#call.end(status, message);
    this.closed();
  }
}
