import { messageOf } from "../failure.ts";
import type { Logger } from "../log.ts";
import type { Budget } from "./budget.ts";
import { type Call, type CallHandler, Status } from "./grpc.ts";
import { type BodyMode, decodeRequest, type ProcessingRequest, SUBSET_KEY } from "./requests.ts";
import { DESTINATION, echo, proceed, respond, route } from "./responses.ts";

export const PROCESS_METHOD = "/envoy.service.ext_proc.v3.ExternalProcessor/Process";

/** Gateways and sidecars obey these, so a client's own copies must not get past the picker. */
const ROUTING_HEADERS: readonly string[] = [
  SUBSET_KEY,
  `${DESTINATION}-served`,
  "x-gateway-inference-objective",
  "x-gateway-inference-fairness-id",
  "x-gateway-model-name-rewrite",
  "x-prefiller-host-port",
  "x-encoder-hosts-ports",
  "x-data-parallel-host-port",
];

/** Just under the 64 KiB that Envoy recommends for a streamed chunk. */
const ECHO_BYTES = 62_000;

interface Refusal {
  status: number;
  code: string;
  message: string;
}

type Verdict = { ok: true; address: string; done(): void } | ({ ok: false } & Refusal);

export interface ExchangeOptions {
  pick(request: { headers: Record<string, string>; body: Uint8Array; subset?: string[] }): Promise<Verdict>;
  /** For gateways that do not announce their mode. */
  assumedMode: BodyMode;
  maxBodyBytes: number;
  budget: Budget;
  logger: Logger;
}

/** One HTTP request's conversation with the gateway, from its headers to the end of its response. */
export class Exchange implements CallHandler {
  readonly #call: Call;
  readonly #options: ExchangeOptions;
  readonly #hold: (bytes: number) => boolean;
  #modes: { request: BodyMode; response: BodyMode };
  #stage: "headers" | "body" | "picking" | "routed" | "over" = "headers";
  #headers: Record<string, string> = {};
  #subset: string[] | undefined;
  #chunks: Uint8Array[] = [];
  #size = 0;
  /** What arrived during the pick. Replies must keep the order of the messages. */
  #deferred: (() => void)[] = [];
  #done: (() => void) | undefined;

  constructor(call: Call, options: ExchangeOptions) {
    this.#call = call;
    this.#options = options;
    this.#hold = options.budget.share();
    this.#modes = { request: options.assumedMode, response: options.assumedMode };
  }

  message(bytes: Buffer): void {
    const message = decodeRequest(bytes);
    this.#inOrder(() => this.#handle(message));
  }

  halfClosed(): void {
    this.#inOrder(() => this.#end());
  }

  overflowed(limit: "message" | "budget"): void {
    const { maxBodyBytes } = this.#options;
    this.#refuse(
      limit === "message"
        ? { status: 413, code: "PayloadTooLarge", message: `the body is over ${maxBodyBytes} bytes` }
        : {
            status: 503,
            code: "ServiceUnavailable",
            message: "the picker holds too many large requests; retry",
          },
    );
  }

  closed(): void {
    this.#stage = "over";
    this.#chunks = [];
    this.#hold(0);
    this.#done?.();
  }

  #inOrder(step: () => void): void {
    if (this.#stage === "picking") this.#deferred.push(step);
    else if (this.#stage !== "over") step();
  }

  #handle(message: ProcessingRequest): void {
    const { phase, body, endOfStream } = message;
    this.#modes = message.modes ?? this.#modes;
    this.#subset = message.subset ?? this.#subset;

    if (phase === "requestHeaders" && this.#stage === "headers") this.#onRequestHeaders(message);
    else if (!phase || this.#stage === "headers")
      this.#end(Status.INVALID_ARGUMENT, "expected request headers first");
    else if (phase === "requestBody" && this.#stage === "body") this.#onRequestBody(message);
    else if (phase === "requestTrailers" && this.#stage === "body") this.#onRequestTrailers(message);
    else {
      const echoes = phase === "responseBody" && this.#modes.response === "FULL_DUPLEX_STREAMED";
      this.#call.send(...(echoes ? echoInChunks(phase, body, endOfStream) : [proceed(phase)]));
      if (phase === "responseTrailers" || (endOfStream && phase.startsWith("response"))) this.#done?.();
    }
  }

  #onRequestHeaders({ headers = {}, endOfStream }: ProcessingRequest): void {
    this.#headers = headers;
    const mode = this.#modes.request;
    // In the other modes the request leaves as soon as its headers are answered.
    if (endOfStream || (mode !== "FULL_DUPLEX_STREAMED" && mode !== "BUFFERED")) {
      void this.#pick((address) => [route("requestHeaders", address, this.#clientRoutingHeaders())]);
      return;
    }
    this.#stage = "body";
    if (mode === "BUFFERED") this.#call.send(proceed("requestHeaders"));
  }

  #onRequestBody({ body, endOfStream }: ProcessingRequest): void {
    this.#chunks.push(body);
    this.#size += body.length;
    if (this.#size > this.#options.maxBodyBytes) this.overflowed("message");
    else if (!this.#hold(this.#size)) this.overflowed("budget");
    // A buffered body comes in one message, which is not the end of the stream if trailers follow.
    else if (this.#modes.request === "BUFFERED") {
      void this.#pick((address) => [route("requestBody", address, this.#clientRoutingHeaders())]);
    } else if (endOfStream) this.#pickAndEcho(true);
  }

  #onRequestTrailers(message: ProcessingRequest): void {
    if (this.#modes.request === "BUFFERED") {
      // The headers are answered and no body reply is due, so nothing could carry a destination.
      this.#refuse({ status: 400, code: "BadRequest", message: "the request has trailers but no body" });
      return;
    }
    this.#pickAndEcho(false);
    this.#inOrder(() => this.#handle(message));
  }

  #pickAndEcho(endOfStream: boolean): void {
    void this.#pick((address, body) => [
      route("requestHeaders", address, this.#clientRoutingHeaders()),
      ...echoInChunks("requestBody", body, endOfStream),
    ]);
  }

  async #pick(replies: (address: string, body: Uint8Array) => Uint8Array[]): Promise<void> {
    this.#stage = "picking";
    const body =
      this.#chunks.length === 1 ? (this.#chunks[0] as Uint8Array) : Buffer.concat(this.#chunks, this.#size);
    this.#chunks = [];
    try {
      const verdict = await this.#options.pick({ headers: this.#headers, body, subset: this.#subset });
      if (!verdict.ok) return this.#refuse(verdict);
      if (this.#stage !== "picking") return verdict.done();
      this.#stage = "routed";
      this.#done = verdict.done;
      this.#call.send(...replies(verdict.address, body));
      this.#hold(0);
      for (const step of this.#deferred.splice(0)) this.#inOrder(step);
    } catch (error) {
      this.#options.logger.error({ error: messageOf(error) }, "a pick failed");
      this.#end(Status.INTERNAL, "the pick failed; see the picker's log");
    }
  }

  #clientRoutingHeaders(): string[] {
    return ROUTING_HEADERS.filter((name) => name in this.#headers);
  }

  /** In the shape of an OpenAI error, so that client libraries show the message. */
  #refuse({ status, code, message }: Refusal): void {
    this.#call.send(respond(status, JSON.stringify({ error: { message, type: code, code: status } })));
    this.#end();
  }

  #end(status?: number, message?: string): void {
    this.#call.end(status, message);
    this.closed();
  }
}

function echoInChunks(
  phase: "requestBody" | "responseBody",
  body: Uint8Array,
  endOfStream: boolean,
): Uint8Array[] {
  const replies: Uint8Array[] = [];
  let start = 0;
  do {
    const end = start + ECHO_BYTES;
    replies.push(echo(phase, body.subarray(start, end), endOfStream && end >= body.length));
    start = end;
  } while (start < body.length);
  return replies;
}
