import { messageOf } from "../../../core/failure.ts";
import type { Logger } from "../../../core/log.ts";
import { type Destination, errorBody, type PickFn, type Refusal } from "../../pick.ts";
import { ROUTING_HEADERS } from "../../router/trust.ts";
import type { Budget } from "../budget.ts";
import { type Limit, OVER_LIMIT } from "../limits.ts";
import { RequestBody } from "../request-body.ts";
import { GrpcStatus, type ServerCall } from "./call.ts";
import { echo, echoInPieces } from "./echo.ts";
import type { CallHandler } from "./grpc.ts";
import {
  type BodyMode,
  decodeRequest,
  type Phase,
  type ProcessingRequest,
  proceed,
  respond,
  route,
} from "./messages.ts";
import { ResponseRelay } from "./response-relay.ts";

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
  /** Set by the first message, which says what the gateway will show of the response. */
  #response: ResponseRelay | undefined;
  #headers: Record<string, string> = {};
  #subset: string[] | undefined;
  /** What arrived during the pick, or while its body was echoed. Replies must keep the order of the messages. */
  #deferred: (ProcessingRequest | "halfClosed")[] = [];
  #picking: AbortController | undefined;

  constructor(call: ServerCall, options: ExchangeOptions) {
    this.#call = call;
    this.#options = options;
    this.#body = new RequestBody(options.budget, this);
    this.#requestMode = options.assumedMode;
  }

  message(bytes: Buffer): void {
    const message = decodeRequest(bytes);
    if (this.#stage === "routed") this.#pass(message);
    else if (this.#stage !== "over") this.#keep(message, bytes.length);
  }

  tryFastPath(framed: Buffer): boolean {
    return this.#stage === "routed" && this.#response?.tryFastPath(framed) === true;
  }

  halfClosed(): void {
    if (this.#stage === "picking") this.#deferred.push("halfClosed");
    else this.#end();
  }

  overflowed(limit: Limit): void {
    this.#options.onOverflow(limit);
    // Once a gateway has its destination it may take no answer of ours, so the stream fails instead.
    if (this.#response?.isRouted) this.#end(GrpcStatus.RESOURCE_EXHAUSTED, OVER_LIMIT[limit].message);
    else this.#refuse(OVER_LIMIT[limit]);
  }

  closed(): void {
    this.#stage = "over";
    this.#forgetRequest();
    this.#picking?.abort();
    this.#response?.closed();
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
    const mode = this.#requestMode;
    // NGINX's shim announces nothing, and is known by its lack of pseudo-headers.
    const response = modes?.response ?? (":method" in headers ? mode : "NONE");
    this.#response = new ResponseRelay(this.#call, { request: mode, response });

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
      hidesFirstToken: this.#response?.hidesFirstToken,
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
    this.#response?.routed(answer);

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
    else if (phase.startsWith("response")) this.#response?.pass(message);
    // Envoy can repeat the last piece of a large body, which has been handed back already.
    else if (phase !== "requestBody" || this.#requestMode !== "FULL_DUPLEX_STREAMED")
      this.#call.send(proceed(phase));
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
