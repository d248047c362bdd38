import { INFERENCE_POOL } from "../../../api/kinds.ts";
import { groupOf } from "../../../kube/objects.ts";
import type { Gathered, Parent, Route } from "../../../snapshot/gathered.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { type Backend, backendsOf } from "../../../snapshot/routes.ts";
import { SKIP, unknown, type Verdict } from "../../check.ts";

export const POOL_GROUP: string = groupOf(INFERENCE_POOL);

/** Gateways by the controllerName of their class. */
const MAKES = {
  istio: /^istio\.io\/|^openshift\.io\/gateway-controller/,
  nginx: /^gateway\.nginx\.org\//,
  kgateway: /^kgateway\.dev\/kgateway$/,
  envoyGateway: /^gateway\.envoyproxy\.io\//,
} as const;

export type Make = keyof typeof MAKES;

interface Hop extends Route {
  /** Those that name this pool. */
  backends: Backend[];
}

export function isPool({ group, kind }: Backend): boolean {
  return group === POOL_GROUP && kind === INFERENCE_POOL.kind;
}

/** Each route with its backends of the pool's name, whatever their kind. */
export function namesakes({ routes, namespace, spec }: Gathered): Hop[] {
  return itemsOf(routes).map((each) => ({
    ...each,
    backends: backendsOf(each.route).filter(
      (backend) => backend.name === spec.poolRef.name && backend.namespace === namespace,
    ),
  }));
}

/** The routes that really lead to the pool. */
export function hopsOf(gathered: Gathered): Hop[] {
  return namesakes(gathered)
    .map((hop) => ({ ...hop, backends: hop.backends.filter(isPool) }))
    .filter(({ backends }) => backends.length > 0);
}

export function controllerOfClass({ gatewayClass }: Parent): string {
  return objectOf(gatewayClass)?.spec?.controllerName ?? "";
}

/** Where the class cannot be read, its usual name stands in. */
export function isMake(parent: Parent, ...makes: Make[]): boolean {
  const controller = controllerOfClass(parent);
  const className = objectOf(parent.gateway)?.spec?.gatewayClassName;
  // kgateway's controller also runs this other proxy, which is not Envoy.
  if (className?.includes("agentgateway")) return false;
  return makes.some((make) => (controller ? MAKES[make].test(controller) : className === make));
}

/** A check's `run` for pools that some route leads to. */
export function whenRouted(
  run: (hops: Hop[], gathered: Gathered) => Verdict,
): (gathered: Gathered) => Verdict {
  return (gathered) => {
    if (gathered.routes.state === "unreadable") return unknown(gathered.routes);
    const hops = hopsOf(gathered);
    return hops.length > 0 ? run(hops, gathered) : SKIP;
  };
}

/** As `whenRouted`, with only the routes and parents that are of these makes. */
export function whenBehind(
  makes: Make[],
  run: (hops: Hop[], gathered: Gathered) => Verdict,
): (gathered: Gathered) => Verdict {
  return whenRouted((all, gathered) => {
    const hops = all
      .map((hop) => ({ ...hop, parents: hop.parents.filter((parent) => isMake(parent, ...makes)) }))
      .filter(({ parents }) => parents.length > 0);
    if (hops.length > 0) return run(hops, gathered);
    const unread = all
      .flatMap(({ parents }) => parents)
      .find(({ gatewayClass }) => gatewayClass.state === "unreadable");
    return unread ? unknown(unread.gatewayClass) : SKIP;
  });
}
