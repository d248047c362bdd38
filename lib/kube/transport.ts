import { VERSION } from "../version.ts";
import { unreachable } from "./errors.ts";
import type { Connection } from "./kubeconfig.ts";
import type { Kind } from "./objects.ts";

const MAX_THROTTLED_ATTEMPTS = 5;
const MAX_RETRY_AFTER_SECONDS = 10;

export interface Request {
  method?: "POST" | "PUT" | "PATCH" | "DELETE";
  namespace?: string;
  subpath?: string[];
  query?: Record<string, string | undefined>;
  body?: object;
  signal?: AbortSignal;
}

/** Gives the API server's answer, whatever its status, once waiting or new credentials cannot change it. */
export async function send(connection: Connection, kind: Kind, request: Request): Promise<Response> {
  const { method, signal } = request;
  const body = request.body && JSON.stringify(request.body);
  for (let attempt = 1; ; attempt++) {
    const { headers, tls, proxy, rejected } = await connection.credentials();
    headers.set("user-agent", `kubectl-epp/${VERSION}`);
    headers.set("accept", "application/json, */*");
    if (body)
      headers.set("content-type", method === "PATCH" ? "application/apply-patch+yaml" : "application/json");

    // Without `timeout: false`, Bun ends a watch that has been quiet for five minutes.
    const init = { method, headers, tls, proxy, signal, body, redirect: "manual" as const, timeout: false };
    const response = await fetch(connection.server + pathOf(kind, request), init).catch((error) => {
      throw unreachable(connection.server, error);
    });

    const retryAfter = Number(response.headers.get("retry-after"));
    const throttled = response.status === 429 && retryAfter > 0 && attempt < MAX_THROTTLED_ATTEMPTS;
    if (!throttled && !(response.status === 401 && attempt === 1 && rejected())) return response;
    await response.body?.cancel();
    if (throttled) await Bun.sleep(Math.min(retryAfter, MAX_RETRY_AFTER_SECONDS) * 1000);
  }
}

export function pathOf(
  { apiVersion, plural }: Kind,
  { namespace, subpath = [], query = {} }: Request,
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
