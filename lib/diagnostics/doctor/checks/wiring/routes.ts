import { INFERENCE_POOL } from "../../../../cluster/api/kinds.ts";
import { groupOf, keyOf, typeMeta } from "../../../../cluster/kube/objects.ts";
import { nearest } from "../../../../core/schema/problem.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { AI_GATEWAY_ROUTE, HTTP_ROUTE, type HttpRoute, REFERENCE_GRANT } from "../../../snapshot/kinds.ts";
import { backendsOf } from "../../../snapshot/routes.ts";
import { hasF5EPP } from "../../../snapshot/snapshot.ts";
import { type Fault, PASS, type ServingCheck, SKIP, unknown } from "../../check.ts";
import {
  apply,
  byHand,
  editByHand,
  kubectl,
  kubectlEpp,
  patch,
  pointerTo,
  setField,
  sh,
} from "../../shell.ts";
import {
  backendsNamedLikePool,
  isPool,
  POOL_GROUP,
  poolRoutesOf,
  whenBehind,
  whenRouted,
} from "./gateways.ts";
import { requestsSeen } from "./traffic.ts";

const POOL_KIND = { group: POOL_GROUP, kind: INFERENCE_POOL.kind };

export const routeExists: ServingCheck = {
  code: "EPP201",
  severity: "warning",
  claim: "A route leads to the pool",
  explanation:
    "Requests reach a picker only through an HTTPRoute whose backend is its InferencePool. A route that names a pool that does not exist, with nearly this one's name, is reported as the cause. A picker that is getting requests some other way is left alone.",
  causedBy: ["EPP202"],
  run(snapshot) {
    const { routes, strayRoutes, poolName: name, source, pool, poolNamed } = snapshot;
    if (poolRoutesOf(snapshot).length > 0) return PASS;
    if (pool.state === "missing" || (hasF5EPP(snapshot) && requestsSeen(snapshot))) return SKIP;
    for (const route of strayRoutes) {
      const slip = backendsOf(route).find(
        (backend) =>
          isPool(backend) && poolNamed(backend.name).state !== "found" && nearest(backend.name, [name]),
      );
      if (!slip) continue;
      return {
        object: route,
        path: [...slip.path, "name"],
        severity: source === "cluster" ? "error" : "warning",
        message: `The route names InferencePool ${slip.name}, and probably means ${name}`,
        evidence: [`there is no pool ${slip.name}, and no route leads to ${name}`],
        fix: [setField(route, [...slip.path, "name"], name)],
      };
    }
    if (routes.state === "unreadable") return unknown(routes);
    if (source === "files") return SKIP;
    if (routes.state === "missing")
      return unknown("the cluster has no HTTPRoute CRD, so any gateway is configured some other way");
    return {
      object: objectOf(pool),
      // Other pickers often run beside a proxy of their own.
      severity: snapshot.epp ? "warning" : "info",
      message: `No route leads to InferencePool ${name}, so the picker gets no requests`,
      evidence: ["no HTTPRoute has it as a backend"],
      fix: [
        byHand("Set GATEWAY to one of these, as NAMESPACE/NAME:"),
        sh`${kubectl()} get gateways.gateway.networking.k8s.io -A`,
        sh`${kubectlEpp(snapshot.namespace)} create --pool ${name} --gateway "$GATEWAY"`,
      ],
    };
  },
};

export const backendIsPool: ServingCheck = {
  code: "EPP202",
  severity: "error",
  claim: "Routes give the pool's group and kind",
  explanation: `A backendRef is to a Service unless it says group ${POOL_GROUP} and kind InferencePool. With one of them wrong the route does not resolve. With both left out it goes to a Service of the same name, if there is one, and never meets the picker; that is only reported when no other route leads to the pool.`,
  run(snapshot) {
    const { routes, serviceNamed, poolName } = snapshot;
    if (routes.state === "unreadable") return unknown(routes);
    const hops = backendsNamedLikePool(snapshot);
    if (hops.length === 0) return SKIP;
    const service = serviceNamed(poolName);
    const isReached = poolRoutesOf(snapshot).length > 0;
    return hops.flatMap(({ route, backends }): Fault | Fault[] => {
      const wrong = backends.filter(
        (backend) => !isPool(backend) && (backend.group === POOL_GROUP || backend.kind === POOL_KIND.kind),
      );
      const plain = backends.filter(
        ({ group, kind }) =>
          group === "" && kind === "Service" && (service.state === "missing" || !isReached),
      );
      const [first] = [...wrong, ...plain];
      if (!first) return [];
      const goesAround = wrong.length === 0 && service.state !== "missing";
      const changes = [...wrong, ...plain].flatMap(({ path }) =>
        Object.entries(POOL_KIND).map(([field, value]) => ({
          op: "add",
          path: pointerTo([...path, field]),
          value,
        })),
      );
      return {
        object: route,
        path: first.path,
        severity: goesAround ? "warning" : "error",
        message: goesAround
          ? "The route goes to a Service of the pool's name, and so around the picker"
          : "The route's backend is not the pool, so its requests fail",
        evidence: [`backend ${first.name} has kind ${first.kind} and group "${first.group}"`],
        fix: [patch(route, changes, "json")],
      };
    });
  },
};

export const referenceGranted: ServingCheck = {
  code: "EPP203",
  severity: "error",
  claim: "Routes in other namespaces may use the pool",
  explanation:
    "A route may use a backend in another namespace only where a ReferenceGrant beside the pool allows it. Without one its requests get 500.",
  run: whenRouted((hops, { namespace, grants, poolName: name, source }) => {
    const foreign = hops.filter(({ route }) => route.metadata.namespace !== namespace);
    if (foreign.length === 0) return SKIP;
    // The grant may be in other files. An AIGatewayRoute is reported all the same, since it may not work even then.
    const isUnread = grants.state === "unreadable";
    const judged = foreign.filter(
      ({ route }) => !isUnread || (source === "files" && route.kind === AI_GATEWAY_ROUTE.kind),
    );
    if (judged.length === 0) return unknown(grants);
    const isGranted = ({ kind, metadata }: HttpRoute): boolean =>
      itemsOf(grants).some(
        ({ spec: grant }) =>
          grant?.from?.some((from) => from.kind === kind && from.namespace === metadata.namespace) &&
          grant.to?.some(
            (to) => to.group === POOL_GROUP && to.kind === POOL_KIND.kind && (to.name ?? name) === name,
          ),
      );
    return judged
      .filter(({ route }) => !isGranted(route))
      .map(({ route, backends }): Fault => {
        const isAiRoute = route.kind === AI_GATEWAY_ROUTE.kind;
        // Envoy AI Gateway makes an HTTPRoute of it, which needs the grant too.
        const from = (isAiRoute ? [AI_GATEWAY_ROUTE, HTTP_ROUTE] : [HTTP_ROUTE]).map((kind) => ({
          group: groupOf(kind),
          kind: kind.kind,
          namespace: route.metadata.namespace,
        }));
        const metadata = { name: `${name}-from-${route.metadata.namespace}`, namespace };
        return {
          object: route,
          path: backends[0]?.path,
          severity: isUnread ? "warning" : "error",
          message: `The ${isAiRoute ? route.kind : "route"} may not use a pool in namespace ${namespace}, so its requests fail`,
          consequence: isAiRoute
            ? "Older releases of Envoy AI Gateway look only in the route's own namespace, whatever is granted."
            : undefined,
          evidence: [
            `no ReferenceGrant in ${isUnread ? "the files" : namespace} lets ${keyOf(route.metadata)} refer to InferencePool ${name}`,
          ],
          fix: [
            apply({ ...typeMeta(REFERENCE_GRANT), metadata, spec: { from, to: [{ ...POOL_KIND, name }] } }),
          ],
        };
      });
  }),
};

export const routeWaits: ServingCheck = {
  code: "EPP206",
  severity: "warning",
  claim: "Routes leave time for long answers",
  explanation:
    "Envoy ends a request after 15 s unless the route sets a timeout, and so cuts long generations off. This is raised for kgateway and Envoy Gateway, which keep that default; Istio turns it off. A timeout set by the gateway's own policy resources is not seen.",
  run: whenBehind(["kgateway", "envoyGateway"], (hops) =>
    hops.flatMap(({ route, backends }): Fault | Fault[] => {
      const rules = [...new Set(backends.map(({ rule }) => rule))].filter(
        (rule) => !route.spec?.rules?.[rule]?.timeouts,
      );
      const paths = rules.map((rule) => ["spec", "rules", rule]);
      if (!paths[0]) return [];
      return {
        object: route,
        path: paths[0],
        message: `The route sets no timeout, so answers are cut off after ${route.kind === AI_GATEWAY_ROUTE.kind ? 60 : 15} s`,
        evidence: ["the rule has no timeouts, and its gateway is built on Envoy"],
        inferred: true,
        fix: paths.map((path) => setField(route, [...path, "timeouts"], { request: "0s" })),
      };
    }),
  ),
};

export const onePoolPerRule: ServingCheck = {
  code: "EPP207",
  severity: "warning",
  claim: "No rule splits between pools under Istio",
  explanation:
    "Istio has been reported to consult one pool's picker for every pool in a rule, which leaves the other pools on round robin. To split traffic between versions of a model, use an InferenceModelRewrite within one pool.",
  run: whenBehind(["istio"], (hops) =>
    hops.flatMap(({ route, backends }): Fault | Fault[] => {
      const poolsOf = (rule: number): Set<string> =>
        new Set(
          backendsOf(route)
            .filter((each) => each.rule === rule && isPool(each) && each.weight > 0)
            .map(({ name }) => name),
        );
      const shared = backends.find(({ rule, weight }) => weight > 0 && poolsOf(rule).size > 1);
      if (!shared) return [];
      return {
        object: route,
        path: shared.path.slice(0, -1),
        message: "One rule has several pools, and Istio may ask only one of their pickers",
        evidence: [`the rule splits between ${[...poolsOf(shared.rule)].join(" and ")}`],
        inferred: true,
        fix: editByHand(route, "Give each pool a rule of its own."),
      };
    }),
  ),
};

export const backendPort: ServingCheck = {
  code: "EPP208",
  severity: "info",
  claim: "A route's port is one of the pool's",
  explanation:
    "For an InferencePool, requests go to the pool's targetPorts. Most gateways ignore the port of the backendRef, so a different one there only misleads, but not every gateway says what it does.",
  run: whenRouted((hops, { pool }) => {
    if (pool.state !== "found") return unknown(pool);
    const ports = pool.object.spec.targetPorts.map(({ number }) => number);
    return hops.flatMap(({ route, backends }) =>
      backends
        .filter(({ port }) => port !== undefined && !ports.includes(port))
        .map(({ path, port }) => ({
          object: route,
          path: [...path, "port"],
          message: `The route names port ${port}, which the pool does not use`,
          evidence: [`the pool's targetPorts are ${ports.join(", ")}`],
          fix: [setField(route, [...path, "port"], ports[0])],
        })),
    );
  }),
};
