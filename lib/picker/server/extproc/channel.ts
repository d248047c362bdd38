// The client's side of gRPC, for the shim and for a standby.
import { type ClientHttp2Session, connect, constants, type IncomingHttpHeaders } from "node:http2";
import { unescape as decode } from "node:querystring";
import type { ConnectionOptions } from "node:tls";
import { messageOf } from "../../../core/failure.ts";
import { Deframer, frame } from "./framing.ts";
import { CONNECTION_WINDOW, STREAM_WINDOW } from "./grpc.ts";

const CONNECT_MS = 5000;

interface ChannelOptions {
  /** `HOST:PORT`. */
  address: string;
  /** Undefined is plaintext. */
  tls: ConnectionOptions | undefined;
  maxMessageBytes: number;
  /** Sent with each call. */
  authorization?: string;
}

interface ReplyHandler {
  /** Throwing fails the call. */
  message(bytes: Buffer): void;
  /** Called once, with the cause unless the server ended the call with OK. */
  ended(failure: string | undefined): void;
}

interface ClientCall {
  send(...messages: Uint8Array[]): void;
  /** Sends these messages and half-closes the stream. */
  finish(...messages: Uint8Array[]): void;
  cancel(): void;
}

/** Calls to one server over one connection, which is dialled again when it has gone. */
export class Channel {
  readonly #options: ChannelOptions;
  /** All open sessions, including those that take no new calls and still carry some. */
  readonly #sessions = new Set<ClientHttp2Session>();
  #current: ClientHttp2Session | undefined;

  constructor(options: ChannelOptions) {
    this.#options = options;
  }

  call(method: string, handler: ReplyHandler): ClientCall {
    const stream = this.#session().request({
      ":method": "POST",
      ":path": method,
      "content-type": "application/grpc",
      te: "trailers",
      authorization: this.#options.authorization,
    });
    const deframer = new Deframer();
    let failure: string | undefined = "the connection closed";
    const cancel = (): void => stream.close(constants.NGHTTP2_CANCEL);
    const readStatus = (headers: IncomingHttpHeaders): void => {
      const { "grpc-status": status, "grpc-message": message = "" } = headers;
      if (status === undefined) return;
      failure = status === "0" ? undefined : `gRPC status ${status}: ${decode(String(message))}`;
    };
    stream.on("response", readStatus).on("trailers", readStatus);
    stream.on("data", (chunk: Buffer) => {
      try {
        for (const message of deframer.push(chunk)) handler.message(message);
        if (deframer.announced > this.#options.maxMessageBytes) throw new RangeError("a reply is too large");
      } catch (error) {
        failure = messageOf(error);
        cancel();
      }
    });
    stream.on("error", (error) => {
      failure = messageOf(error.cause ?? error);
    });
    // The server has finished, so what is left to send would go unread.
    stream.on("end", () => stream.writableFinished || cancel());
    stream.on("close", () => handler.ended(failure));
    const isOpen = (): boolean => !stream.closed && !stream.destroyed && !stream.writableEnded;
    return {
      send: (...messages) => void (isOpen() && stream.write(frame(messages))),
      finish: (...messages) => void (isOpen() && stream.end(frame(messages))),
      cancel,
    };
  }

  /** Resolves when the server answers, and rejects when the connection fails. */
  ping(): Promise<void> {
    const session = this.#session();
    return new Promise((resolve, reject) => {
      const ping = (): void => void session.ping((error) => (error ? reject(error) : resolve()));
      if (session.connecting) session.once("connect", ping).once("error", reject).once("close", reject);
      else ping();
    });
  }

  /** Lets the open calls finish. A later one dials again. */
  retire(): void {
    this.#current?.close();
  }

  /** Fails the open calls. A later one dials again. */
  reset(): void {
    for (const session of this.#sessions) session.destroy();
  }

  #session(): ClientHttp2Session {
    if (!this.#current || this.#current.closed || this.#current.destroyed) this.#current = this.#dial();
    return this.#current;
  }

  #dial(): ClientHttp2Session {
    const { address, tls } = this.#options;
    const session = connect(`${tls ? "https" : "http"}://${address}`, {
      ...tls,
      settings: { initialWindowSize: STREAM_WINDOW },
      maxSessionMemory: 1024,
    });
    const deadline = setTimeout(() => session.destroy(new Error("no answer when connecting")), CONNECT_MS);
    this.#sessions.add(session);
    session.once("connect", () => session.destroyed || session.setLocalWindowSize(CONNECTION_WINDOW));
    session.once("remoteSettings", () => clearTimeout(deadline));
    // Ignored here, because each open call also gets the session's error.
    session.on("error", () => {});
    session.on("close", () => {
      clearTimeout(deadline);
      this.#sessions.delete(session);
    });
    return session;
  }
}
