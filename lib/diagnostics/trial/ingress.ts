// What a request must look like for a Gateway's routes to take it to a pool.
import { poolRoutesOf } from "../doctor/checks/wiring/gateways.ts";
import { objectOf } from "../snapshot/inventory.ts";
import type { Gateway, RouteRule } from "../snapshot/kinds.ts";
import type { ServingSnapshot } from "../snapshot/snapshot.ts";

type Match = NonNullable<RouteRule["matches"]>[number];

export interface Ingress {
  gateway: Gateway;
  scheme: string;
  port: number;
  host: string | undefined;
  /** What precedes `/v1` in the path. */
  prefix: string;
  headers: Record<string, string>;
  /** The one that the route is for, if it matches by model. */
  model: string | undefined;
}

/** Gateways copy the body's model into these, over whatever the client sent. */
const MODEL_HEADERS = ["x-gateway-model-name", "x-ai-eg-model"];

/** Plain HTTP comes first, as it needs no trust. */
export function ingressesOf(snapshot: ServingSnapshot): Ingress[] {
  const ingresses = poolRoutesOf(snapshot).flatMap(({ route: { spec }, parents, backends }) => {
    const match = backends
      .flatMap(({ rule, weight }) => (weight > 0 ? matchesIn(spec?.rules?.[rule]) : []))
      .find(takesChat);
    if (!match) return [];
    const prefix = (match.path?.value ?? "").replace(/(\/v1(\/.*)?|\/)$/, "");
    const headers = Object.fromEntries(
      (match.headers ?? []).map(({ name, value }) => [name.toLowerCase(), value]),
    );
    const model = MODEL_HEADERS.map((name) => headers[name]).find(Boolean);

    return parents.flatMap(({ ref, gateway: read }) => {
      const gateway = objectOf(read);
      if (!gateway) return [];
      return (gateway.spec?.listeners ?? []).flatMap(({ name, port = 80, protocol = "", hostname }) => {
        const isAttached = (ref.sectionName ?? name) === name && (ref.port ?? port) === port;
        if (!isAttached || !protocol.startsWith("HTTP")) return [];
        const scheme = protocol.toLowerCase();
        return hostsFor(spec?.hostnames ?? [], hostname).map(
          (host): Ingress => ({ gateway, scheme, port, host, prefix, headers, model }),
        );
      });
    });
  });
  return ingresses.sort((a, b) => a.scheme.localeCompare(b.scheme));
}

/** A rule with no match takes every request. */
function matchesIn(rule: RouteRule | undefined): Match[] {
  return rule?.matches?.length ? rule.matches : [{}];
}

function takesChat({ path, method = "POST", queryParams, headers = [] }: Match): boolean {
  const isLiteral = [path, ...headers].every((each) => each?.type !== "RegularExpression");
  const endpoint = /\/v1\/.*/.exec(path?.value ?? "")?.[0] ?? "";
  return (
    method === "POST" && !queryParams?.length && isLiteral && "/v1/chat/completions".startsWith(endpoint)
  );
}

/** Names that both the route and the listener take. Undefined stands for any name. */
function hostsFor(ofRoute: readonly string[], ofListener: string | undefined): (string | undefined)[] {
  const covers = (pattern: string, host: string): boolean =>
    pattern === host || (pattern.startsWith("*") && host.endsWith(pattern.slice(1)));
  const narrower = (host: string): string[] => {
    if (!ofListener || covers(ofListener, host)) return [host];
    return covers(host, ofListener) ? [ofListener] : [];
  };
  const hosts = ofRoute.length > 0 ? ofRoute.flatMap(narrower) : [ofListener];
  return hosts.map((host) => host?.replace("*", "test"));
}
