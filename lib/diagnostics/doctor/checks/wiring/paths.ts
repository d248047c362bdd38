// What a route does to a request on its way to the pool.
import { isTrue, keyOf } from "../../../../cluster/kube/objects.ts";
import type { HttpRoute, RouteRule } from "../../../snapshot/kinds.ts";
import { backendsOf, matchesOf, type RouteMatch, stripPrefix } from "../../../snapshot/routes.ts";
import { runningContainers } from "../../../workload/model-server.ts";
import type { Fault, ServingCheck } from "../../check.ts";
import { byHand, commentedOut, editByHand, patch, pointerTo, setField } from "../../shell.ts";
import { serversOf } from "../engine/servers.ts";
import { whenBehind, whenRouted } from "./gateways.ts";

/** How the paths of vLLM, SGLang and Dynamo's frontend begin. A gRPC path begins with a dotted name. */
const ENGINE_PATH =
  /^\/($|(v\d\w*|api|generate\w*|health\w*|metrics|ping|invocations|inference|(de)?tokenize\w*|rerank|score|pooling|classify|encode|version|load|docs|get_\w+|\w+_info|[\w.]+\.\w+)(\/|$))/;

function rulesOf(backends: readonly { rule: number }[]): number[] {
  return [...new Set(backends.map(({ rule }) => rule))];
}

/** The paths that the rule matches, and passes on as they are. */
function unchangedPaths({ matches = [], filters = [], backendRefs = [] }: RouteRule): string[] {
  const all = [...filters, ...backendRefs.flatMap((backend) => backend.filters ?? [])];
  if (all.some(({ type, urlRewrite }) => urlRewrite?.path || type === "ExtensionRef")) return [];
  return matches.flatMap(({ path }) => (path?.value && path.type !== "RegularExpression" ? path.value : []));
}

export const prefixStripped: ServingCheck = {
  code: "EPP260",
  severity: "error",
  claim: "Routes pass on paths that the model servers know",
  explanation:
    "A route that matches /team/model sends the engine /team/model/v1/chat/completions, and gets 404. It needs a URLRewrite filter that takes the prefix off, unless the engine has it as --root-path. It is a warning where the model servers are not all known, or a container that is not understood stands beside them.",
  run: whenRouted((hops, snapshot) => {
    const servers = serversOf(snapshot);
    const roots = servers.flatMap(
      ({ settings }) => settings?.line.text("root-path", "fastapi-root-path")?.value ?? [],
    );
    const isCertain =
      servers.length > 0 &&
      servers.every(
        ({ settings, pod }) =>
          settings?.isGuess === false && runningContainers(pod).length <= (settings.front ? 2 : 1),
      );
    return hops.flatMap(({ route, backends }) =>
      rulesOf(backends).flatMap((index): Fault | Fault[] => {
        const rule = route.spec?.rules?.[index] ?? {};
        const prefix = unchangedPaths(rule).find(
          (path) => !ENGINE_PATH.test(path) && !roots.some((root) => path.startsWith(root)),
        );
        if (!prefix) return [];
        const path = ["spec", "rules", index];
        const filter = stripPrefix(/\/v1(\/.*)?$/.exec(prefix)?.[0]);
        // Gateway API allows the filter only once, on a rule with one prefix.
        const canAdd =
          rule.matches?.length === 1 &&
          rule.matches[0]?.path?.type !== "Exact" &&
          !rule.filters?.some(({ urlRewrite }) => urlRewrite);
        return {
          object: route,
          path,
          severity: isCertain ? "error" : "warning",
          inferred: !isCertain,
          message: `The route passes ${prefix} on to the model servers, which answer 404`,
          evidence: [`the rule matches ${prefix}, and has no URLRewrite of the path`],
          fix: canAdd
            ? [
                setField(
                  route,
                  [...path, "filters", ...(rule.filters ? ["-"] : [])],
                  rule.filters ? filter : [filter],
                ),
              ]
            : editByHand(
                route,
                `Give ${prefix} a rule of its own, with a URLRewrite filter that takes the prefix off:`,
              ),
        };
      }),
    );
  }),
};

function leadsTo({ route, rule }: RouteMatch): string[] {
  return backendsOf(route).flatMap((backend) =>
    backend.rule === rule ? `${backend.kind} ${keyOf(backend)}` : [],
  );
}

function ownPrefix(route: HttpRoute, rule: number, name: string): Fault["fix"] {
  const { matches = [], filters } = route.spec?.rules?.[rule] ?? {};
  const advice = "Give each model a host name, a path prefix or a header of its own.";
  if (
    route.kind !== "HTTPRoute" ||
    filters ||
    matches.some((match) => Object.keys(match).length > 1 || match.path?.value !== "/")
  )
    return editByHand(route, advice);
  const changes = {
    matches: [{ path: { type: "PathPrefix", value: `/${name}` } }],
    filters: [stripPrefix()],
  };
  const operations = Object.entries(changes).map(([field, value]) => ({
    op: "add",
    path: pointerTo(["spec", "rules", rule, field]),
    value,
  }));
  return [byHand(`${advice} This serves it at /${name}/v1:`), patch(route, operations, "json")];
}

export const routeWins: ServingCheck = {
  code: "EPP261",
  severity: "error",
  claim: "No other route takes the pool's requests",
  explanation:
    "Where routes on one Gateway have the same host name and match, only the oldest gets requests, and every one of them is Accepted. The model in the request's body plays no part. It is a warning if the pool still gets requests by some other match.",
  run: whenRouted((hops, { poolName, namespace, winnerOf, source }) => {
    const pool = `InferencePool ${keyOf({ namespace, name: poolName })}`;
    const matches = hops.flatMap(({ route, backends }) =>
      matchesOf(route).filter(({ rule }) => rulesOf(backends).includes(rule)),
    );
    const lost = matches
      .map((match) => ({ match, winner: winnerOf(match) }))
      .filter(({ winner }) => !leadsTo(winner).includes(pool));
    if (!lost[0]) return [];
    const { match, winner } = lost[0];
    const getsNone = lost.length === matches.length;
    const fix = ownPrefix(match.route, match.rule, poolName);
    return {
      object: match.route,
      path: ["spec", "rules", match.rule],
      severity: getsNone ? "error" : "warning",
      message: `Another rule takes the same requests, so InferencePool ${poolName} gets ${getsNone ? "none" : "only some"}`,
      evidence: [
        `${winner.route.kind} ${keyOf(winner.route.metadata)} also matches ${match.described}, and leads to ${leadsTo(winner).join(", ") || "no backend"}`,
      ],
      cause:
        winner.route === match.route
          ? "of two equal rules, the first wins"
          : source === "files"
            ? "the route that is created first wins, and then the first by name"
            : "the older route wins",
      // Moving a rule that still gets requests would cut its clients off.
      fix: getsNone ? fix : fix.map(commentedOut),
    };
  }),
};

export const gkeTakesRoute: ServingCheck = {
  code: "EPP262",
  severity: "error",
  claim: "GKE supports every field of the route",
  explanation:
    "GKE's gateway rejects a route that has timeouts. There a GCPBackendPolicy on the pool sets the timeout, which is otherwise 30 s. A route that the gateway has accepted passes.",
  run: whenBehind(["gke"], (hops) =>
    hops.flatMap(({ route }): Fault | Fault[] => {
      const paths = (route.spec?.rules ?? []).flatMap(({ timeouts }, rule) =>
        timeouts ? [["spec", "rules", rule, "timeouts"]] : [],
      );
      if (!paths[0] || route.status?.parents?.some(({ conditions }) => isTrue(conditions, "Accepted")))
        return [];
      return {
        object: route,
        path: paths[0],
        inferred: true,
        message: "GKE rejects a route with timeouts, so nothing serves it",
        evidence: ["the route has timeouts, and its Gateway is GKE's"],
        fix: [
          byHand("Set the timeout in a GCPBackendPolicy instead."),
          patch(
            route,
            paths.map((path) => ({ op: "remove", path: pointerTo(path) })),
            "json",
          ),
        ],
      };
    }),
  ),
};
