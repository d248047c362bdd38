import { keyOf } from "../../cluster/kube/objects.ts";
import type { Path } from "../../core/schema/problem.ts";
import type { HttpRoute, Reference, RouteFilter } from "./kinds.ts";

/** A backendRef with Gateway API's defaults filled in. */
export interface BackendRef extends Reference {
  group: string;
  kind: string;
  namespace: string;
  weight: number;
  rule: number;
  path: Path;
}

export function backendsOf({ metadata, spec }: HttpRoute): BackendRef[] {
  const defaults = { group: "", kind: "Service", namespace: metadata.namespace ?? "", weight: 1 };
  return (spec?.rules ?? []).flatMap(({ backendRefs = [] }, rule) =>
    backendRefs.map((ref, index) => ({
      ...defaults,
      ...ref,
      rule,
      path: ["spec", "rules", rule, "backendRefs", index],
    })),
  );
}

/** The requests that one match of a rule asks one Gateway for, on one host name. */
export interface RouteMatch {
  route: HttpRoute;
  rule: number;
  /** The same for matches that no request tells apart. */
  key: string;
  listener: string | undefined;
  /** In words: "every path". */
  described: string;
}

export function matchesOf(route: HttpRoute): RouteMatch[] {
  const { parentRefs = [], hostnames = [], rules = [] } = route.spec ?? {};
  const places = parentRefs.flatMap(({ namespace = route.metadata.namespace, name, sectionName, port }) =>
    (hostnames.length > 0 ? hostnames : [""]).map((host) => ({
      gateway: keyOf({ namespace, name }),
      host,
      listener: sectionName ?? port?.toString(),
    })),
  );
  return rules.flatMap(({ matches }, rule) =>
    (matches?.length ? matches : [{}]).flatMap(({ path, method, headers = [], queryParams = [] }) => {
      const { type = "PathPrefix", value = "/" } = path ?? {};
      const where = type === "PathPrefix" ? value.replace(/\/$/, "") : value;
      const conditions = [
        ...headers.map(({ name, value }) => `${name.toLowerCase()}: ${value}`).sort(),
        ...queryParams.map(({ name, value }) => `?${name}=${value}`).sort(),
      ];
      return places.map(({ gateway, host, listener }) => ({
        route,
        rule,
        listener,
        key: JSON.stringify([gateway, host, type, where, method, conditions]),
        described: `${where || "every path"}${host && ` of ${host}`}${conditions.length > 0 ? " with the same headers" : ""} on Gateway ${gateway}`,
      }));
    }),
  );
}

export function overlap(first: RouteMatch, second: RouteMatch): boolean {
  return (
    first.key === second.key && (first.listener ?? second.listener) === (second.listener ?? first.listener)
  );
}

/** Gateway API's order among equal matches: the oldest route, then by namespace and name, then its first rule. */
export function byPrecedence(a: RouteMatch, b: RouteMatch): number {
  const created = ({ route }: RouteMatch): string => route.metadata.creationTimestamp ?? "";
  return (
    created(a).localeCompare(created(b)) ||
    keyOf(a.route.metadata).localeCompare(keyOf(b.route.metadata)) ||
    a.rule - b.rule
  );
}

/** Replaces the rule's prefix before a model server sees the path. */
export function stripPrefix(replacement = "/"): RouteFilter {
  return {
    type: "URLRewrite",
    urlRewrite: { path: { type: "ReplacePrefixMatch", replacePrefixMatch: replacement } },
  };
}
