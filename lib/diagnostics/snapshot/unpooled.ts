// Model servers that no pool selects, in the groups whose members must agree with each other.
import { INFERENCE_POOL } from "../../cluster/api/kinds.ts";
import { controllerOf, displayName, POD } from "../../cluster/kube/objects.ts";
import { halfOf } from "../workload/half.ts";
import { topLevel, WORKLOAD_KINDS, workloadsOf } from "../workload/kinds.ts";
import { type ModelServer, readModelServer } from "../workload/model-server.ts";
import { labelsOf, nameOfWorkload, type Workload } from "../workload/workload.ts";
import { type Catalog, configMapsIn, itemsOf } from "./inventory.ts";
import { podsMatching, workloadsMatching } from "./servers.ts";

const HOLDS_ALL_ROLES = new Set(["DisaggregatedSet", "StormService"]);

/** Deployments are listed across the cluster, so `namespace` says which of them were asked about. */
export function unpooledServers(catalog: Catalog, namespace: string | undefined): Workload[][] {
  const pooled = new Set(
    itemsOf(catalog.all(INFERENCE_POOL)).flatMap(({ metadata: { namespace: where = "" }, spec }) => [
      ...itemsOf(workloadsMatching(catalog, where, spec.selector.matchLabels)).map(idOf),
      ...itemsOf(podsMatching(catalog, where, spec.selector.matchLabels)).map((object) => idOf({ object })),
    ]),
  );
  const barePods = itemsOf(catalog.all(POD))
    .filter((pod) => !controllerOf(pod))
    .map(
      (pod): Workload => ({
        object: pod,
        template: { metadata: { labels: pod.metadata.labels }, spec: pod.spec },
        path: [],
        replicas: 1,
      }),
    );
  const all = [
    ...WORKLOAD_KINDS.flatMap((kind) => itemsOf(catalog.all(kind))).flatMap(workloadsOf),
    ...barePods,
  ];

  const groups = new Map<string, Workload[]>();
  const withEngine = new Set<string>();
  for (const [where = "", workloads] of Map.groupBy(all, ({ object }) => object.metadata.namespace)) {
    if ((namespace ?? where) !== where) continue;
    for (const workload of topLevel(workloads)) {
      const pod = !pooled.has(idOf(workload)) && workload.template.spec;
      const server = pod && readModelServer(pod, configMapsIn(catalog, where));
      if (!server) continue;
      const key = `${where}/${groupKey(workload, server)}`;
      groups.getOrInsert(key, []).push(workload);
      if (server.program !== "dynamo.frontend") withEngine.add(key);
    }
  }
  // No check applies to a frontend alone, so it must not count as something that was checked.
  return [...groups].flatMap(([key, workloads]) => (withEngine.has(key) ? [workloads] : []));
}

function idOf(workload: Pick<Workload, "object" | "part">): string {
  return `${workload.object.metadata.namespace}/${nameOfWorkload(workload)}`;
}

/** Separate objects belong together if they share Dynamo's namespace, or prefill and decode one model. */
function groupKey(workload: Workload, server: ModelServer): string {
  const { engine, line, servedNames } = server;
  const own = displayName(workload.object);
  if (workload.isPredicted || HOLDS_ALL_ROLES.has(workload.object.kind)) return own;
  if (engine === "dynamo") return `dynamo ${line.text("namespace", "DYN_NAMESPACE")?.value ?? "dynamo"}`;
  const [model] = servedNames.value ?? [];
  return halfOf(server, labelsOf(workload)) && model ? `${engine} ${model}` : own;
}
