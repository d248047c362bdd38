// HTTP/1.1 to an engine over Bun's sockets. `fetch` keeps 256 requests open at most, holds a copy of each
// body, buffers megabytes for each slow reader, and passes every chunk between two threads.
import { HTTPParser } from "http-parser-js";
import { splitAddress } from "../../../core/address.ts";
import type { Picked } from "../../pick.ts";
import { serverNameOf } from "../../pool/metrics-connection.ts";

const CONNECT_MS = 5000;
/** Below the 5 s after which uvicorn and llama.cpp close a connection that they find idle. */
const IDLE_MS = 3000;
const SWEEP_MS = 1000;
/** A machine that loses power closes nothing. After this much silence TCP asks it, for 10 s. */
const KEEP_ALIVE_MS = 10_000;
const LINE_FEED = 0x0a;
const HEX = Int8Array.from({ length: 128 }, (_, code) =>
  "0123456789abcdef".indexOf(String.fromCharCode(code).toLowerCase()),
);

type Server = Pick<Picked, "address" | "server">;

/** Hears of one request. After `ended` or `failed` it hears no more, and must not use the connection. */
export interface ResponseListener {
  /** The request's last byte has been written. */
  sent(): void;
  /** Names and values take turns in `headers`. */
  began(status: number, headers: string[]): void;
  chunk(bytes: Buffer): void;
  ended(): void;
  /** `wasIdle` means that a kept connection closed with no answer, as when the engine had just given it up. */
  failed(error: unknown, wasIdle: boolean): void;
}

export class EngineConnection {
  /** Set while it is kept for another request. */
  idleSince: number | undefined;
  readonly #parser = new HTTPParser(HTTPParser.RESPONSE);
  readonly #onIdle: () => void;
  #socket: Bun.Socket | undefined;
  #listener: ResponseListener | undefined;
  #unsent: Uint8Array[] = [];
  #status = 0;
  #isKept = false;
  #wasIdle = false;
  #isClosed = false;

  constructor({ address, server: { tls, host } }: Server, onIdle: () => void) {
    this.#onIdle = onIdle;
    const parser = this.#parser;
    parser[HTTPParser.kOnHeadersComplete] = ({ statusCode = 0, headers, shouldKeepAlive }) => {
      this.#status = statusCode;
      this.#isKept = shouldKeepAlive;
      if (statusCode >= 200) this.#listener?.began(statusCode, headers);
    };
    parser[HTTPParser.kOnBody] = (bytes, start, length) => {
      if (length > 0) this.#listener?.chunk(bytes.subarray(start, start + length));
    };
    parser[HTTPParser.kOnMessageComplete] = () => {
      if (this.#status >= 200) this.#complete();
    };

    const { ip: hostname = "", port = 0 } = splitAddress(address) ?? {};
    const deadline = setTimeout(() => this.#fail(new Error("no connection in time")), CONNECT_MS).unref();
    let isAtLineStart = true;
    const socket: Bun.SocketHandler<undefined> = {
      open: (opened) => {
        clearTimeout(deadline);
        this.#socket = opened;
        opened.setKeepAlive(true, KEEP_ALIVE_MS);
        if (this.#isClosed) opened.terminate();
        else if (tls && !opened.authorized) this.#fail(opened.getAuthorizationError());
        else this.#write();
      },
      drain: () => this.#write(),
      data: (_, bytes) => {
        this.#wasIdle = false;
        const event =
          (parser as { state?: string }).state === "BODY_CHUNKHEAD" && isAtLineStart && soleChunkIn(bytes);
        if (event) return this.#listener?.chunk(event);
        isAtLineStart = bytes.at(-1) === LINE_FEED;
        // The parser returns its errors, and does not throw them.
        const result = this.#listener ? parser.execute(bytes) : new Error("an answer to no request");
        if (result instanceof Error) this.#fail(result);
      },
      error: (_, error) => this.#fail(error),
      close: (_, error) => {
        this.#isKept = false;
        // A response with no length ends here.
        if (!error) parser.finish();
        this.#fail(error ?? new Error("the connection was closed"));
      },
    };
    const verification = tls && { rejectUnauthorized: true, serverName: serverNameOf(host) };
    Bun.connect({ hostname, port, tls: verification, socket }).catch((error) => this.#fail(error));
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** The bytes must stay valid until the listener hears `sent`, or the connection is closed. */
  send(parts: Uint8Array[], listener: ResponseListener): void {
    this.#wasIdle = this.idleSince !== undefined;
    this.idleSince = undefined;
    this.#listener = listener;
    this.#unsent = parts;
    this.#write();
  }

  pause(): void {
    this.#socket?.pause();
  }

  resume(): void {
    this.#socket?.resume();
  }

  /** This is what makes an engine stop its work. */
  close(): void {
    this.#isClosed = true;
    this.#listener = undefined;
    this.#unsent = [];
    this.#socket?.terminate();
  }

  #write(): void {
    for (let [part] = this.#unsent; part && this.#socket; [part] = this.#unsent) {
      // The body was freed because the answer has begun. The rest of it can never be sent.
      if (part.length === 0) return;
      const written = this.#socket.write(part);
      if (written < part.length) {
        this.#unsent[0] = part.subarray(Math.max(0, written));
        return;
      }
      this.#unsent.shift();
      if (this.#unsent.length === 0) this.#listener?.sent();
    }
  }

  #complete(): void {
    const listener = this.#listener;
    this.#listener = undefined;
    if (this.#isKept && !this.#isClosed && this.#unsent.length === 0) {
      this.resume();
      this.idleSince = performance.now();
      this.#onIdle();
    } else this.close();
    listener?.ended();
  }

  #fail(error: unknown): void {
    const listener = this.#listener;
    this.close();
    listener?.failed(error, this.#wasIdle);
  }
}

/** Keeps connections open between requests. */
export class EngineConnections {
  /** The most recently used is last. */
  readonly #idle = new Map<string, EngineConnection[]>();
  readonly #timer = setInterval(() => this.#closeIdle(IDLE_MS), SWEEP_MS).unref();

  take(to: Server): EngineConnection {
    const idle = this.#idle.get(keyOf(to)) ?? [];
    for (let kept = idle.pop(); kept; kept = idle.pop()) if (!kept.isClosed) return kept;
    return this.open(to);
  }

  open({ address, server }: Server): EngineConnection {
    const key = keyOf({ address, server });
    const connection = new EngineConnection({ address, server }, () => {
      this.#idle.getOrInsert(key, []).push(connection);
    });
    return connection;
  }

  close(): void {
    clearInterval(this.#timer);
    this.#closeIdle(0);
  }

  #closeIdle(ageMs: number): void {
    const oldest = performance.now() - ageMs;
    for (const [key, idle] of this.#idle) {
      while (idle[0] && (idle[0].idleSince ?? 0) <= oldest) idle.shift()?.close();
      if (idle.length === 0) this.#idle.delete(key);
    }
  }
}

/** The data of a read that holds exactly one HTTP chunk, as nearly every event of a stream does. It spares the parser's strings. */
function soleChunkIn(bytes: Buffer): Buffer | undefined {
  let size = 0;
  let at = 0;
  for (let digit = HEX[bytes[at] ?? 0] ?? -1; digit >= 0; digit = HEX[bytes[++at] ?? 0] ?? -1)
    size = 16 * size + digit;
  const isWhole = size > 0 && bytes[at + 1] === LINE_FEED && bytes.length === at + size + 4;
  return isWhole ? bytes.subarray(at + 2, at + 2 + size) : undefined;
}

function keyOf({ address, server: { tls, host } }: Server): string {
  return tls ? `${address} ${host}` : address;
}
