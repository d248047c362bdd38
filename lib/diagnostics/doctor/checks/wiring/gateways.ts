import { INFERENCE_POOL } from "../../../../cluster/api/kinds.ts";
import { groupOf } from "../../../../cluster/kube/objects.ts";
import { type GatewayImplementation, implementationOf } from "../../../snapshot/gateway-implementations.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { type BackendRef, backendsOf } from "../../../snapshot/routes.ts";
import type { AttachedRoute, Parent, ServingSnapshot } from "../../../snapshot/snapshot.ts";
import { SKIP, unknown, type Verdict } from "../../check.ts";

export const POOL_GROUP: string = groupOf(INFERENCE_POOL);

interface PoolRoute extends AttachedRoute {
  /** Those that name this pool. */
  backends: BackendRef[];
}

export function isPool({ group, kind }: BackendRef): boolean {
  return group === POOL_GROUP && kind === INFERENCE_POOL.kind;
}

/** Each route with its backends of the pool's name, whatever their kind. */
export function backendsNamedLikePool({ routes, namespace, poolName }: ServingSnapshot): PoolRoute[] {
  return itemsOf(routes).map((each) => ({
    ...each,
    backends: backendsOf(each.route).filter(
      (backend) => backend.name === poolName && backend.namespace === namespace,
    ),
  }));
}

/** The routes that really lead to the pool. */
export function poolRoutesOf(snapshot: ServingSnapshot): PoolRoute[] {
  return backendsNamedLikePool(snapshot)
    .map((hop) => ({ ...hop, backends: hop.backends.filter(isPool) }))
    .filter(({ backends }) => backends.length > 0);
}

export function controllerOfClass({ gatewayClass }: Parent): string {
  return objectOf(gatewayClass)?.spec?.controllerName ?? "";
}

export function isImplementation(parent: Parent, ...makes: GatewayImplementation[]): boolean {
  const make = implementationOf(objectOf(parent.gateway)?.spec?.gatewayClassName, controllerOfClass(parent));
  return make !== undefined && makes.includes(make);
}

/** A check's `run` for pools that some route leads to. */
export function whenRouted<S extends ServingSnapshot>(
  run: (hops: PoolRoute[], snapshot: S) => Verdict,
): (snapshot: S) => Verdict {
  return (snapshot) => {
    if (snapshot.routes.state === "unreadable") return unknown(snapshot.routes);
    const hops = poolRoutesOf(snapshot);
    return hops.length > 0 ? run(hops, snapshot) : SKIP;
  };
}

/** As `whenRouted`, with only the routes and parents that are of these implementations. */
export function whenBehind<S extends ServingSnapshot>(
  makes: GatewayImplementation[],
  run: (hops: PoolRoute[], snapshot: S) => Verdict,
): (snapshot: S) => Verdict {
  return whenRouted<S>((all, snapshot) => {
    const hops = all
      .map((hop) => ({ ...hop, parents: hop.parents.filter((parent) => isImplementation(parent, ...makes)) }))
      .filter(({ parents }) => parents.length > 0);
    if (hops.length > 0) return run(hops, snapshot);
    const unread = all
      .flatMap(({ parents }) => parents)
      .find(({ gatewayClass }) => gatewayClass.state === "unreadable");
    return unread ? unknown(unread.gatewayClass) : SKIP;
  });
}
