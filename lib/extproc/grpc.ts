// gRPC as thin framing on node:http2. The general-purpose libraries cost a third more CPU or worse.
import { once } from "node:events";
import {
  createServer,
  type IncomingHttpHeaders,
  type ServerHttp2Session,
  type ServerHttp2Stream,
} from "node:http2";
import type { AddressInfo } from "node:net";
import { messageOf } from "../failure.ts";
import type { Logger } from "../log.ts";
import type { Budget } from "./budget.ts";
import { Deframer, frame } from "./framing.ts";

export const Status = {
  OK: 0,
  INVALID_ARGUMENT: 3,
  NOT_FOUND: 5,
  RESOURCE_EXHAUSTED: 8,
  UNIMPLEMENTED: 12,
  INTERNAL: 13,
} as const;

/** The server's side of one stream. After `end`, or once the client has gone, both methods do nothing. */
export interface Call {
  send(...messages: Uint8Array[]): void;
  end(status?: number, message?: string): void;
}

export interface CallHandler {
  /** Throwing ends the call with INVALID_ARGUMENT. */
  message(bytes: Buffer): void;
  /** The client has sent its last message. */
  halfClosed?(): void;
  /** A message cannot be taken in. Unless this ends the call, it ends with RESOURCE_EXHAUSTED. */
  overflowed?(limit: "message" | "budget"): void;
  closed?(): void;
}

export type Methods = Readonly<Record<string, (call: Call) => CallHandler>>;

export interface GrpcOptions {
  host: string | undefined;
  port: number;
  methods: Methods;
  maxMessageBytes: number;
  budget: Budget;
  logger: Logger;
}

export interface GrpcServer {
  port: number;
  /** Takes no new streams, and gives the open ones this long to finish. */
  close(graceMs: number): Promise<void>;
}

const MAX_STREAMS_PER_CONNECTION = 20_000;
const STREAM_WINDOW = 2 ** 20;
const CONNECTION_WINDOW = 2 ** 24;
const UNLIMITED = 2 ** 31 - 1;

export async function listenGrpc(options: GrpcOptions): Promise<GrpcServer> {
  const server = createServer({
    settings: { maxConcurrentStreams: MAX_STREAMS_PER_CONNECTION, initialWindowSize: STREAM_WINDOW },
    // A gateway cancels streams in the normal course of things, and the default allowance would close
    // its connection after a thousand. Concurrent streams and buffered bytes are bounded instead.
    streamResetBurst: UNLIMITED,
    streamResetRate: UNLIMITED,
    maxSessionMemory: 1024,
  });
  const sessions = new Set<ServerHttp2Session>();
  server.on("session", (session) => {
    sessions.add(session);
    session.setLocalWindowSize(CONNECTION_WINDOW);
    session.on("close", () => sessions.delete(session));
  });
  server.on("sessionError", (error) =>
    options.logger.debug({ error: error.message }, "a gRPC connection failed"),
  );
  server.on("stream", (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) =>
    serveStream(stream, headers, options),
  );
  await once(server.listen(options.port, options.host), "listening");

  return {
    port: (server.address() as AddressInfo).port,
    async close(graceMs) {
      server.close();
      const closed = [...sessions].map(
        (session) => new Promise((resolve) => session.once("close", resolve).close()),
      );
      const deadline = setTimeout(() => {
        for (const session of sessions) session.destroy();
      }, graceMs);
      await Promise.all(closed);
      clearTimeout(deadline);
    },
  };
}

function serveStream(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, options: GrpcOptions): void {
  // A reset also closes the stream, and closing is where it is cleaned up.
  stream.on("error", () => {});
  const call = new StreamCall(stream);
  const path = headers[":path"] ?? "";
  const open = Object.hasOwn(options.methods, path) ? options.methods[path] : undefined;
  if (!open) {
    call.end(Status.UNIMPLEMENTED, "unknown method");
    return;
  }

  const handler = open(call);
  const deframer = new Deframer();
  const hold = options.budget.share();
  const overflow = (limit: "message" | "budget"): void => {
    handler.overflowed?.(limit);
    call.end(Status.RESOURCE_EXHAUSTED, "the message is too large");
  };
  stream.on("data", (chunk: Buffer) => {
    if (call.ended) return;
    try {
      for (const message of deframer.push(chunk)) if (!call.ended) handler.message(message);
      if (deframer.announced > options.maxMessageBytes) overflow("message");
      else if (!hold(deframer.buffered)) overflow("budget");
    } catch (error) {
      options.logger.warn({ method: path, error: messageOf(error) }, "refused a gRPC message");
      call.end(Status.INVALID_ARGUMENT, messageOf(error));
    }
  });
  stream.on("end", () => {
    if (deframer.buffered > 0) call.end(Status.INVALID_ARGUMENT, "the stream ended inside a message");
    else handler.halfClosed?.();
  });
  stream.on("close", () => {
    hold(0);
    handler.closed?.();
  });
}

class StreamCall implements Call {
  readonly #stream: ServerHttp2Stream;
  #ended = false;

  constructor(stream: ServerHttp2Stream) {
    this.#stream = stream;
    if (!this.ended)
      stream.respond({ ":status": 200, "content-type": "application/grpc" }, { waitForTrailers: true });
  }

  get ended(): boolean {
    return this.#ended || this.#stream.closed || this.#stream.destroyed;
  }

  send(...messages: Uint8Array[]): void {
    const stream = this.#stream;
    if (this.ended || stream.write(frame(messages)) || stream.isPaused()) return;
    // Replies are mostly echoes, so a client that stops reading must stop being read.
    stream.pause().once("drain", () => stream.resume());
  }

  end(status: number = Status.OK, message?: string): void {
    if (this.ended) return;
    this.#ended = true;
    const stream = this.#stream;
    stream.once("wantTrailers", () => {
      stream.sendTrailers({
        "grpc-status": status,
        ...(message && { "grpc-message": encodeURIComponent(message) }),
      });
    });
    stream.resume().end();
  }
}
