// Lets a proxy that speaks only HTTP ask a picker: it sends a copy of the request, and reads a header.
import type { ConnectionOptions } from "node:tls";
import { messageOf } from "../../../core/failure.ts";
import type { Logger } from "../../../core/log.ts";
import { rateLimitedWarn } from "../../../core/rate-limited-warn.ts";
import { errorBody, type Refusal } from "../../pick.ts";
import { FIXED_BODY_HEADER } from "../../router/trust.ts";
import type { Budget } from "../budget.ts";
import { Channel } from "../extproc/channel.ts";
import { DESTINATION } from "../extproc/messages.ts";
import { MAX_MESSAGE_BYTES, OVER_LIMIT } from "../limits.ts";
import { RequestBody } from "../request-body.ts";
import { ask, NoAnswer } from "./ask.ts";
import { CONNECTION_FLAGS } from "./connection.ts";
import type { PickerReply } from "./messages.ts";
import { targetOf } from "./target.ts";

const MAX_PICKERS = 256;
const HOST_HEADER = "x-epp-host";
const PORT_HEADER = "x-epp-port";

interface ShimOptions {
  /** `HOST:PORT`. Without it, each request names its picker. */
  target: string | undefined;
  /** Undefined is plaintext. */
  tls: ConnectionOptions | undefined;
  timeoutMs: number;
  budget: Budget;
  logger: Logger;
}

export class Shim {
  readonly #options: ShimOptions;
  /** The most recently used is last. */
  readonly #channels = new Map<string, Channel>();
  readonly #warn: Logger["warn"];

  constructor(options: ShimOptions) {
    this.#options = options;
    this.#warn = rateLimitedWarn(options.logger);
  }

  /** `onRead` is called once the body is read, after which the caller's connection may stay idle. */
  async answer(request: Request, onRead: () => void): Promise<Response> {
    const { headers, signal } = request;
    const picker =
      this.#options.target ?? targetOf(headers.get(HOST_HEADER) ?? "", headers.get(PORT_HEADER) ?? "");
    if (!picker)
      return refusal({
        status: 400,
        code: "BadRequest",
        message: "X-EPP-Host and X-EPP-Port must name the picker's host and port",
      });

    const overLimit = Promise.withResolvers<Response>();
    const evicted = new AbortController();
    const held = new RequestBody(this.#options.budget, {
      overflowed(limit): void {
        overLimit.resolve(refusal(OVER_LIMIT[limit]));
        evicted.abort();
      },
    });
    const relay = async (): Promise<Response> => {
      const body = await held.read(request);
      // The message is a second copy.
      if (!body || !held.reserve(body.length)) return overLimit.promise;
      onRead();
      const pickRequest = {
        headers: forwardedHeaders(request),
        body,
        signal: AbortSignal.any([signal, evicted.signal]),
      };
      return responseFor(await ask(this.#channel(picker), pickRequest, this.#options.timeoutMs), headers);
    };
    try {
      return await Promise.race([overLimit.promise, relay()]);
    } catch (error) {
      const timedOut = error instanceof NoAnswer && error.timedOut;
      const cause = messageOf(error) + (timedOut ? "" : this.#advice(messageOf(error)));
      if (!signal.aborted) this.#warn({ picker, error: cause }, "cannot ask the picker");
      const message = `cannot ask the picker at ${picker}: ${cause}`;
      return refusal(
        timedOut
          ? { status: 504, code: "GatewayTimeout", message }
          : { status: 502, code: "BadGateway", message },
      );
    } finally {
      held.release();
    }
  }

  #channel(address: string): Channel {
    const channel =
      this.#channels.get(address) ??
      new Channel({ address, tls: this.#options.tls, maxMessageBytes: MAX_MESSAGE_BYTES });
    this.#channels.delete(address);
    this.#channels.set(address, channel);
    for (const [oldest, unused] of this.#channels) {
      if (this.#channels.size <= MAX_PICKERS) break;
      unused.retire();
      this.#channels.delete(oldest);
    }
    return channel;
  }

  /** A mismatch of TLS and plaintext shows only as a connection that closes. */
  #advice(cause: string): string {
    const { disableTLS } = CONNECTION_FLAGS;
    if (/certificate/i.test(cause))
      return "; check --endpoint-picker-ca-file and --endpoint-picker-tls-server-name";
    if (!/closed|reset|disconnected|protocol|version/i.test(cause)) return "";
    return this.#options.tls
      ? `; if it takes only plaintext, pass ${disableTLS}`
      : `; if it requires TLS, drop ${disableTLS}`;
  }
}

function forwardedHeaders({ method, url, headers }: Request): [string, string][] {
  const path = url.replace(/^http:\/\/[^/]*/, "");
  const own = [...headers].filter(([name]) => name !== HOST_HEADER && name !== PORT_HEADER);
  own.push([FIXED_BODY_HEADER, "true"]);
  // NGINX Gateway Fabric sends every request to "/", which is not the client's path.
  return path === "/" ? own : [[":method", method], [":path", path], ...own];
}

function responseFor({ set, immediate }: PickerReply, sent: Headers): Response {
  // Some pickers set every header of the request again, and the proxy has no use for those.
  const isChanged = ([name, value]: [string, string]): boolean =>
    name === DESTINATION ||
    !(
      name.startsWith(":") ||
      name === "content-length" ||
      name === FIXED_BODY_HEADER ||
      sent.get(name) === value
    );
  if (immediate) {
    const headers = immediate.headers.filter(([name]) => !name.startsWith(":") && name !== "content-length");
    return new Response(immediate.body, { status: immediate.status, headers });
  }
  const headers = new Headers(set.filter(isChanged));
  // A proxy that needs a shim takes one address, and no list of fallbacks.
  headers.set(DESTINATION, headers.get(DESTINATION)?.split(",")[0] ?? "");
  return new Response(null, { headers });
}

function refusal(refused: Refusal): Response {
  return new Response(errorBody(refused), {
    status: refused.status,
    headers: { "content-type": "application/json" },
  });
}
