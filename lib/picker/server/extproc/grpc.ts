// gRPC as thin framing on node:http2. The general-purpose libraries cost a third more CPU or worse.
import { once } from "node:events";
import {
  type IncomingHttpHeaders,
  performServerHandshake,
  type ServerHttp2Session,
  type ServerHttp2Stream,
} from "node:http2";
import type { AddressInfo } from "node:net";
import type { TLSSocket } from "node:tls";
import { messageOf } from "../../../core/failure.ts";
import { freeMemory } from "../../../core/free-memory.ts";
import type { Logger } from "../../../core/log.ts";
import type { Budget } from "../budget.ts";
import type { Limit } from "../limits.ts";
import { GrpcStatus, type ServerCall, StreamCall } from "./call.ts";
import { Deframer } from "./framing.ts";
import { type TlsSniffingOptions, tlsSniffingServer } from "./tls-sniffing.ts";
import { WriteBatcher } from "./write-batcher.ts";

export interface CallHandler {
  /** Of its request, for when memory is short. */
  readonly priority?: number;
  /** Throwing ends the call with INVALID_ARGUMENT. */
  message(bytes: Buffer): void;
  /** Called for each read that begins at a message boundary. Returns whether it handled the whole read. */
  tryFastPath?(framed: Buffer): boolean;
  /** The client has sent its last message. */
  halfClosed?(): void;
  /** A message cannot be taken in. Unless this ends the call, it ends with RESOURCE_EXHAUSTED. */
  overflowed?(limit: Limit): void;
  closed?(): void;
}

export interface Caller {
  /** It showed a certificate from `clientCa`. */
  isVerified: boolean;
  authorization: string | undefined;
}

export type Methods = Readonly<Record<string, (call: ServerCall, caller: Caller) => CallHandler>>;

interface GrpcOptions extends TlsSniffingOptions {
  host: string | undefined;
  port: number;
  methods: Methods;
  maxMessageBytes: number;
  budget: Budget;
  logger: Pick<Logger, "debug" | "warn">;
}

export interface GrpcServer {
  port: number;
  openStreams(): number;
  /** Takes no new streams, and gives the open ones this long to finish. */
  close(graceMs: number): Promise<void>;
}

const MAX_STREAMS_PER_CONNECTION = 20_000;
/** HTTP/2 windows. Larger ones move a big body in fewer round trips, and let a client fill more memory. */
export const STREAM_WINDOW = 2 ** 20;
export const CONNECTION_WINDOW = 2 ** 24;
const UNLIMITED = 2 ** 31 - 1;
const GOAWAY_GRACE_MS = 1000;

const SESSION_OPTIONS = {
  settings: { maxConcurrentStreams: MAX_STREAMS_PER_CONNECTION, initialWindowSize: STREAM_WINDOW },
  // A gateway cancels streams in the normal course of things, and the default allowance would close
  // its connection after a thousand. Concurrent streams and buffered bytes are bounded instead.
  streamResetBurst: UNLIMITED,
  streamResetRate: UNLIMITED,
  maxSessionMemory: 1024,
};

export async function listenGrpc(options: GrpcOptions): Promise<GrpcServer> {
  const sessions = new Set<ServerHttp2Session>();
  const batcher = new WriteBatcher();
  let openStreams = 0;

  const server = tlsSniffingServer(options, (socket) => {
    if (!server.listening) return void socket.destroy();
    const isVerified = (socket as Partial<TLSSocket>).authorized === true && options.clientCa !== undefined;
    const session = performServerHandshake(socket, SESSION_OPTIONS);
    sessions.add(session);
    session.setLocalWindowSize(CONNECTION_WINDOW);
    session.on("close", () => sessions.delete(session));
    session.on("error", (error) =>
      options.logger.debug({ error: error.message }, "a gRPC connection failed"),
    );
    session.on("stream", (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => {
      openStreams++;
      const call = new StreamCall(stream, batcher, options.budget);
      // A reset also closes the stream, and closing is where it is cleaned up.
      stream.on("error", ignore).on("close", () => {
        openStreams--;
        call.closed();
      });
      serveStream(
        stream,
        call,
        headers[":path"] ?? "",
        { isVerified, authorization: headers.authorization },
        options,
      );
    });
  });
  await once(server.listen(options.port, options.host), "listening");

  return {
    port: (server.address() as AddressInfo).port,
    openStreams: () => openStreams,
    async close(graceMs) {
      server.close();
      const deadline = setTimeout(() => {
        for (const session of sessions) session.destroy();
      }, graceMs);
      await Promise.all([...sessions].map(retire));
      clearTimeout(deadline);
    },
  };
}

function ignore(): void {}

/**
 * A plain GOAWAY would refuse the streams that are on their way, and a gateway fails those requests. So the
 * first one refuses nothing, and the real one waits for a ping to show that the client has seen it.
 */
function retire(session: ServerHttp2Session): Promise<void> {
  return new Promise((resolve) => {
    session.once("close", resolve);
    if (session.destroyed || session.closed) return;
    const close = (): void => session.close();
    session.goaway(0, UNLIMITED);
    session.ping(close);
    setTimeout(close, GOAWAY_GRACE_MS).unref();
  });
}

function serveStream(
  stream: ServerHttp2Stream,
  call: StreamCall,
  path: string,
  caller: Caller,
  options: GrpcOptions,
): void {
  const open = Object.hasOwn(options.methods, path) ? options.methods[path] : undefined;
  if (!open) {
    call.end(GrpcStatus.UNIMPLEMENTED, "unknown method");
    return;
  }

  const handler = open(call, caller);
  let deframer = new Deframer();
  const overflowed = (limit: Limit): void => {
    deframer = new Deframer();
    handler.overflowed?.(limit);
    call.end(GrpcStatus.RESOURCE_EXHAUSTED, "the message is too large");
  };
  const partial = options.budget.share({
    get priority(): number | undefined {
      return handler.priority;
    },
    overflowed,
  });
  stream.on("data", (chunk: Buffer) => {
    if (call.ended) return;
    try {
      if (deframer.buffered === 0 && handler.tryFastPath?.(chunk)) return;
      const continuesMessage = deframer.buffered > 0;
      const messages = deframer.push(chunk);
      if (messages.length > 0) partial.release();
      // The deframer keeps a message's first chunk, and copies the later ones.
      else if (continuesMessage) freeMemory(chunk);
      for (const message of messages) if (!call.ended) handler.message(message);
      if (deframer.announced > options.maxMessageBytes) overflowed("message");
      else if (deframer.buffered > 0 && !call.ended) partial.hold(deframer.announced + 1, "receiving");
    } catch (error) {
      options.logger.warn({ method: path, error: messageOf(error) }, "refused a gRPC message");
      call.end(GrpcStatus.INVALID_ARGUMENT, messageOf(error));
    }
  });
  stream.on("end", () => {
    // A reset ends the reading side too, but says nothing of how the client meant to finish.
    if (stream.aborted) return;
    if (deframer.buffered > 0) call.end(GrpcStatus.INVALID_ARGUMENT, "the stream ended inside a message");
    else handler.halfClosed?.();
  });
  stream.on("close", () => {
    partial.release();
    handler.closed?.();
  });
}
