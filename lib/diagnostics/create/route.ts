// The route to a pool, and what each gateway needs beside it for long prompts and long answers.
import { INFERENCE_POOL, type InferencePool } from "../../cluster/api/kinds.ts";
import type { Ref } from "../../cluster/kube/client.ts";
import { groupOf, type KubeObject, keyOf, typeMeta } from "../../cluster/kube/objects.ts";
import { Invalid } from "../../core/failure.ts";
import type { GatewayImplementation } from "../snapshot/gateway-implementations.ts";
import { HTTP_ROUTE, type HttpRoute } from "../snapshot/kinds.ts";
import { matchesOf, overlap, type RouteMatch, stripPrefix } from "../snapshot/routes.ts";
import type { Planned } from "./write.ts";

export interface RouteChoices {
  gateway: Ref;
  hostname?: string[];
  pathPrefix?: string;
}

export interface GatewayFacts {
  implementation?: GatewayImplementation;
  /** Those that exist, on any Gateway. */
  routes: readonly HttpRoute[];
  warnings: string[];
}

interface PlannedRoute {
  route: Planned;
  policies: Planned[];
  notes: string[];
}

interface Policy {
  apiVersion: string;
  kind: string;
  spec(pool: InferencePool): object;
}

const ROUTE_KIND = { ...HTTP_ROUTE, installAdvice: "install the Gateway API's CRDs, or drop --gateway" };

const poolTarget = ({ metadata: { name } }: InferencePool) => ({
  group: groupOf(INFERENCE_POOL),
  kind: INFERENCE_POOL.kind,
  name,
});
const routeTarget = ({ metadata: { name } }: InferencePool) => ({
  group: groupOf(HTTP_ROUTE),
  kind: HTTP_ROUTE.kind,
  name,
});

/** These gateways take their limits from policies. GKE rejects a route's own timeouts, and NGINX ignores them. */
const POLICIES: Partial<Record<GatewayImplementation, readonly Policy[]>> = {
  gke: [
    {
      // By default the load balancer probes "/", for which an engine answers 404.
      apiVersion: "networking.gke.io/v1",
      kind: "HealthCheckPolicy",
      spec: (pool) => ({
        targetRef: poolTarget(pool),
        default: {
          config: {
            type: "HTTP",
            httpHealthCheck: { requestPath: "/health", port: pool.spec.targetPorts[0]?.number },
          },
        },
      }),
    },
    {
      apiVersion: "networking.gke.io/v1",
      kind: "GCPBackendPolicy",
      spec: (pool) => ({ targetRef: poolTarget(pool), default: { timeoutSec: 3600 } }),
    },
  ],
  nginx: [
    {
      apiVersion: "gateway.nginx.org/v1alpha1",
      kind: "ProxySettingsPolicy",
      spec: (pool) => ({
        targetRefs: [routeTarget(pool)],
        buffering: { disable: true },
        timeout: { read: "1h" },
      }),
    },
    {
      apiVersion: "gateway.nginx.org/v1alpha1",
      kind: "ClientSettingsPolicy",
      spec: (pool) => ({ targetRef: routeTarget(pool), body: { maxSize: "64m" } }),
    },
  ],
};

/** The first model on a Gateway takes every path. A later one gets a prefix, since an equal route would get nothing. */
export function planRoute(
  pool: InferencePool,
  choices: RouteChoices,
  { implementation, routes }: GatewayFacts,
): PlannedRoute {
  const policies = (implementation && POLICIES[implementation]) ?? [];
  const others = routes.filter(({ metadata }) => keyOf(metadata) !== keyOf(pool.metadata)).flatMap(matchesOf);
  const rivalOf = (route: HttpRoute): RouteMatch | undefined => {
    const own = matchesOf(route);
    return others.find((other) => own.some((match) => overlap(match, other)));
  };
  const taken = ({ route, described }: RouteMatch): string =>
    `${route.kind} ${keyOf(route.metadata)} already takes ${described}`;
  const routeAt = (pathPrefix: string | undefined): HttpRoute =>
    routeFor(pool, { ...choices, pathPrefix }, policies.length === 0);

  const first = choices.pathPrefix ? undefined : rivalOf(routeAt(undefined));
  const prefix = first ? `/${pool.metadata.name}` : choices.pathPrefix;
  const route = routeAt(prefix);
  const rival = rivalOf(route);
  if (rival) throw new Invalid(`${taken(rival)}; choose another --path-prefix or --hostname`);

  const { name, namespace } = pool.metadata;
  return {
    route: [ROUTE_KIND, route],
    policies: policies.map(({ spec, ...type }): Planned => {
      const object: KubeObject & { spec: object } = {
        ...type,
        metadata: { name, namespace },
        spec: spec(pool),
      };
      return [{ ...type, plural: type.kind.toLowerCase().replace(/y$/, "ies") }, object];
    }),
    notes: first
      ? [
          `${taken(first)}, so this model is served at ${prefix}/v1; --hostname or --path-prefix chooses otherwise`,
        ]
      : [],
  };
}

export function routeFor(
  pool: InferencePool,
  { gateway, hostname, pathPrefix = "/" }: RouteChoices,
  hasTimeouts = true,
): HttpRoute {
  const { name, namespace } = pool.metadata;
  const rule = {
    ...(pathPrefix !== "/" && {
      matches: [{ path: { type: "PathPrefix", value: pathPrefix } }],
      filters: [stripPrefix()],
    }),
    backendRefs: [{ ...poolTarget(pool), port: pool.spec.targetPorts[0]?.number }],
    // Without "0s", an Envoy gateway cuts every answer off after 15 seconds.
    ...(hasTimeouts && { timeouts: { request: "0s" } }),
  };
  return {
    ...typeMeta(HTTP_ROUTE),
    metadata: { name, namespace },
    spec: { parentRefs: [gateway], hostnames: hostname, rules: [rule] },
  };
}
