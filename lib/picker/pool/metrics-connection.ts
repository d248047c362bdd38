// Each pod is scraped over its own socket: at 2,000 pages a second, `fetch` costs nearly three times the CPU.
import { HTTPParser } from "http-parser-js";
import { joinAddress } from "../../core/address.ts";

const MAX_PAGE_MIB = 16;

export class ScrapeError extends Error {
  constructor(
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

/** Where a page comes from. One read at a time. */
export interface MetricsSource {
  /** The bytes are good until the next read. */
  read(): Promise<Buffer>;
  /** Fails the read that is under way, and lets go of the connection. A later read opens another. */
  drop(error: Error): void;
}

export interface MetricsAddress {
  ip: string;
  port: number;
  path: string;
  tls: false | { rejectUnauthorized: boolean };
  /** Defaults to the IP address and port. */
  host?: string;
  /** Sent as a bearer token. */
  apiKey?: string;
}

/** An endpoint that was given as `https://` is verified by default. A pod is not, as few certificates name a pod's IP. */
export function tlsFor(
  endpoint: { tls: boolean },
  insecureSkipVerify = !endpoint.tls,
): MetricsAddress["tls"] {
  return { rejectUnauthorized: !insecureSkipVerify };
}

/** The name that a certificate must hold. Undefined where it is the IP address. */
export function serverNameOf(host: string | undefined): string | undefined {
  return host?.replace(/:\d+$/, "");
}

interface Link {
  /** Unset until it is open. */
  socket?: Bun.Socket;
  pagesRead: number;
}

/** Reads one page again and again, over one HTTP/1.1 connection. */
export class MetricsConnection implements MetricsSource {
  readonly #address: MetricsAddress;
  readonly #request: Buffer;
  #link: Link | undefined;
  #reading: PromiseWithResolvers<Buffer> | undefined;

  constructor(address: MetricsAddress) {
    const { ip, port, path, host = joinAddress(ip, port), apiKey } = address;
    this.#address = address;
    const authorization = apiKey ? `Authorization: Bearer ${apiKey}\r\n` : "";
    this.#request = Buffer.from(`GET ${path} HTTP/1.1\r\nHost: ${host}\r\n${authorization}\r\n`);
  }

  read(): Promise<Buffer> {
    this.#reading = Promise.withResolvers();
    if (this.#link?.socket) this.#link.socket.write(this.#request);
    else this.#connect();
    return this.#reading.promise;
  }

  drop(error: Error): void {
    this.#hangUp();
    this.#reading?.reject(error);
    this.#reading = undefined;
  }

  #hangUp(): void {
    const socket = this.#link?.socket;
    this.#link = undefined;
    socket?.terminate();
  }

  #connect(): void {
    const link: Link = { pagesRead: 0 };
    this.#link = link;
    const parser = this.#parserFor(link);
    const fail = (error: unknown): void => {
      if (this.#link === link && error instanceof Error) this.drop(error);
    };
    const { ip: hostname, port, host } = this.#address;
    const tls = this.#address.tls && { ...this.#address.tls, serverName: serverNameOf(host) };
    const socket: Bun.SocketHandler<undefined> = {
      open: (opened) => {
        if (this.#link !== link) return opened.terminate();
        link.socket = opened;
        // The socket must not keep an embedder's process alive.
        opened.unref();
        opened.write(this.#request);
      },
      data(_, bytes) {
        fail(parser.execute(bytes));
        // Frees the buffer now, sparing the garbage collector a hundred megabytes a second.
        (bytes.buffer as ArrayBuffer).transfer(0);
      },
      error: (_, error) => fail(error),
      close: () => {
        // A page with no length ends here.
        if (this.#link === link) parser.finish();
        if (this.#link !== link) return;
        // A server may close a connection that it has found idle just as we use it again.
        if (link.pagesRead > 0 && this.#reading) this.#connect();
        else fail(new Error("the connection was closed"));
      },
    };
    Bun.connect({ hostname, port, tls, socket }).catch(fail);
  }

  /** The parser returns its errors from `execute`, and does not throw them. */
  #parserFor(link: Link): InstanceType<typeof HTTPParser> {
    const parser = new HTTPParser(HTTPParser.RESPONSE);
    let page = Buffer.alloc(0);
    let size = 0;
    let isKept = false;
    const refuse = (reason: string, message: string): void => {
      if (this.#link === link) this.drop(new ScrapeError(reason, message));
    };
    parser[HTTPParser.kOnHeadersComplete] = ({ statusCode, shouldKeepAlive }) => {
      isKept = shouldKeepAlive;
      if (statusCode !== 200) refuse("http-status", `HTTP ${statusCode}`);
    };
    parser[HTTPParser.kOnBody] = (bytes, start, length) => {
      if (size + length > MAX_PAGE_MIB * 2 ** 20)
        return refuse("too-large", `the page is over ${MAX_PAGE_MIB} MiB`);
      if (size + length > page.length) page = Buffer.concat([page], Math.ceil(1.25 * (size + length)));
      size += bytes.copy(page, size, start, start + length);
    };
    parser[HTTPParser.kOnMessageComplete] = () => {
      if (this.#link !== link) return;
      this.#reading?.resolve(page.subarray(0, size));
      if (!isKept || !this.#reading) this.#hangUp();
      this.#reading = undefined;
      size = 0;
      link.pagesRead++;
    };
    return parser;
  }
}
