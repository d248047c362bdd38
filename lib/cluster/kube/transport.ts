import { once } from "node:events";
import type * as Https from "node:https";
import { VERSION } from "../../core/version.ts";
import { unreachable } from "./errors.ts";
import type { Connection, HeaderLists } from "./kubeconfig.ts";
import type { Kind } from "./objects.ts";
import type { ProxyChoice } from "./proxy.ts";

const MAX_THROTTLED_ATTEMPTS = 5;
const MAX_RETRY_AFTER_SECONDS = 10;

export interface ApiRequest {
  method?: "POST" | "PUT" | "PATCH" | "DELETE";
  namespace?: string;
  subpath?: string[];
  query?: Record<string, string | undefined>;
  body?: object;
  signal?: AbortSignal;
  /** For the whole exchange, body included, but not for a login before it. 0 is none. */
  timeoutMs?: number;
}

/** Gives the API server's answer, whatever its status, once waiting or new credentials cannot change it. */
export async function send(connection: Connection, kind: Kind, request: ApiRequest): Promise<Response> {
  const { method, timeoutMs } = request;
  const body = request.body && Buffer.from(JSON.stringify(request.body));
  const contentType = method === "PATCH" ? "application/apply-patch+yaml" : "application/json";
  const common = {
    "user-agent": [`kubectl-epp/${VERSION}`],
    accept: ["application/json, */*"],
    ...(body && { "content-type": [contentType] }),
  };
  for (let attempt = 1; ; attempt++) {
    const { rejected, ...credentials } = await connection.credentials();
    const headers = { ...credentials.headers, ...common };
    const signal = timeoutMs ? AbortSignal.timeout(timeoutMs) : request.signal;
    const exchange = { ...credentials, headers, method, body, signal };
    const response = await perform(connection.server + pathOf(kind, request), exchange).catch((error) => {
      throw unreachable(connection.server, error);
    });

    const retryAfter = Number(response.headers.get("retry-after"));
    const throttled = response.status === 429 && retryAfter > 0 && attempt < MAX_THROTTLED_ATTEMPTS;
    if (!throttled && !(response.status === 401 && attempt === 1 && rejected())) return response;
    await response.body?.cancel();
    if (throttled) await Bun.sleep(Math.min(retryAfter, MAX_RETRY_AFTER_SECONDS) * 1000);
  }
}

interface Exchange extends Pick<ApiRequest, "method" | "signal"> {
  headers: HeaderLists;
  tls: Bun.TLSOptions;
  proxy: ProxyChoice;
  body: Uint8Array | undefined;
}

function perform(url: string, exchange: Exchange): Promise<Response> {
  if (Object.values(exchange.headers).some((values) => values.length > 1))
    return withRepeatedHeaders(url, exchange);
  // Without `timeout: false`, Bun ends a watch that has been quiet for five minutes.
  const init = { ...exchange, redirect: "manual" as const, timeout: false };
  return fetch(url, init);
}

/** `fetch` would join a repeated header with commas, which the API server reads as one value. */
async function withRepeatedHeaders(
  url: string,
  { tls, proxy, body, ...options }: Exchange,
): Promise<Response> {
  const { Agent, request } = (
    url.startsWith("https:") ? await import("node:https") : await import("node:http")
  ) as typeof Https;
  const NO_PROXY =
    proxy !== false && proxy.respectNoProxy ? (process.env.NO_PROXY ?? process.env.no_proxy) : undefined;
  const agent = new Agent({
    proxyEnv: proxy ? { HTTPS_PROXY: proxy.url, HTTP_PROXY: proxy.url, NO_PROXY } : {},
  });
  const outgoing = request(url, {
    ...options,
    ...(tls as Https.RequestOptions),
    servername: tls.serverName,
    agent,
  });
  const [incoming] = await once(outgoing.end(body), "response").catch((error) =>
    Promise.reject(error.cause ?? error),
  );
  // Later failures reach the reader through the body.
  outgoing.on("error", () => {});
  return new Response(incoming, { status: incoming.statusCode, headers: incoming.headers });
}

export function pathOf(
  { apiVersion, plural }: Kind,
  { namespace, subpath = [], query = {} }: ApiRequest,
): string {
  const root = apiVersion.includes("/") ? "apis" : "api";
  const segments = [...(namespace ? ["namespaces", namespace] : []), plural, ...subpath].map(
    encodeURIComponent,
  );
  const search = new URLSearchParams(
    Object.entries(query).filter((entry): entry is [string, string] => !!entry[1]),
  );
  return `/${root}/${apiVersion}/${segments.join("/")}?${search}`;
}
