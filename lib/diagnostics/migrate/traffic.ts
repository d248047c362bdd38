// The route patches that move traffic between the old pool and the new one.
import { INFERENCE_POOL } from "../../cluster/api/kinds.ts";
import type { Ref } from "../../cluster/kube/client.ts";
import { groupOf } from "../../cluster/kube/objects.ts";
import { patch, type Shell } from "../doctor/shell.ts";
import type { HttpRoute } from "../snapshot/kinds.ts";

type Rule = NonNullable<NonNullable<HttpRoute["spec"]>["rules"]>[number];
type Backend = NonNullable<Rule["backendRefs"]>[number];

const MAX_WEIGHT = 1_000_000;

function namesPool(backend: Backend, route: HttpRoute, pool: Ref): boolean {
  const namespace = backend.namespace ?? route.metadata.namespace ?? pool.namespace;
  const isPool = backend.kind === INFERENCE_POOL.kind && backend.group === groupOf(INFERENCE_POOL);
  return isPool && backend.name === pool.name && namespace === (pool.namespace ?? namespace);
}

export function routesTo(routes: readonly HttpRoute[], pool: Ref): HttpRoute[] {
  return routes.filter((route) =>
    route.spec?.rules?.some((rule) => rule.backendRefs?.some((backend) => namesPool(backend, route, pool))),
  );
}

/**
 * Gives the new pool `percent` of what the two pools get together, and every other backend the share that it had.
 * Both pools stay in the rule, because a gateway may cut the open requests of a backend that is removed.
 */
function shared(
  backends: readonly Backend[],
  isOld: (backend: Backend) => boolean,
  isNew: typeof isOld,
  name: string,
  percent: number,
): Backend[] {
  const weightOf = ({ weight = 1 }: Backend): number => weight;
  const pair = backends.filter((backend) => isOld(backend) || isNew(backend));
  const total = pair.reduce((sum, backend) => sum + weightOf(backend), 0);
  const fits = 100 * Math.max(total, ...backends.map(weightOf)) <= MAX_WEIGHT;
  const scale = total % 100 !== 0 && fits ? 100 : 1;
  const moved = Math.round((scale * total * percent) / 100);
  const old = backends.find(isOld) as Backend;
  const kept = backends
    .filter((backend) => backend === old || !pair.includes(backend))
    .map((backend) => ({
      ...backend,
      weight: backend === old ? scale * total - moved : scale * weightOf(backend),
    }));
  return [...kept, { ...old, name, weight: moved }];
}

/** One patch, so that the gateway sees all of a route's rules change at once. It fails if the rules have moved. */
export function shiftTraffic(route: HttpRoute, from: Ref, to: string, percent: number): Shell {
  const isOld = (backend: Backend): boolean => namesPool(backend, route, from);
  const isNew = (backend: Backend): boolean => namesPool(backend, route, { ...from, name: to });
  const operations = (route.spec?.rules ?? []).flatMap(({ backendRefs = [] }, index) => {
    if (!backendRefs.some(isOld)) return [];
    const path = `/spec/rules/${index}/backendRefs`;
    const position = backendRefs.findIndex(isOld);
    return [
      { op: "test", path: `${path}/${position}/name`, value: from.name },
      { op: "replace", path, value: shared(backendRefs, isOld, isNew, to, percent) },
    ];
  });
  return patch(route, operations, "json");
}
