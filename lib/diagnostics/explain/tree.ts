import { configMapName, pickerName } from "../../cluster/api/names.ts";
import type { Condition, Pod } from "../../cluster/kube/objects.ts";
import { keyOf, ROLE, ROLE_BINDING, SERVICE_ACCOUNT } from "../../cluster/kube/objects.ts";
import { summarize } from "../../controller/reconcile/status.ts";
import { count } from "../../core/words.ts";
import type { Finding } from "../doctor/finding.ts";
import { itemsOf } from "../snapshot/inventory.ts";
import { statusesOf } from "../snapshot/picker-pods.ts";
import { isReady } from "../snapshot/servers.ts";
import type { AttachedRoute, Parent, PickerPod, PickerSnapshot, ServerPod } from "../snapshot/snapshot.ts";
import { type NodeSummary, nodeFor, nodeOf, ok, readiness, type TreeNode } from "./node.ts";

/** The way of a request: gateways, their routes, the pool, and under it the picker and the model servers. */
export function objectTree(snapshot: PickerSnapshot, findings: readonly Finding[]): TreeNode[] {
  const pool = poolNode(snapshot);
  const routes = itemsOf(snapshot.routes);
  const roots = routes.length > 0 ? routeNodes(routes, pool) : [noRoute(snapshot, pool)];
  return roots.map((root) => withFindings(root, findings));
}

function named(kind: string, name: string, namespace: string | undefined): Parameters<typeof nodeOf>[0] {
  return { kind, metadata: { name, namespace } };
}

function noRoute({ routes, namespace }: PickerSnapshot, pool: TreeNode): TreeNode {
  const identity = named("HTTPRoute", "", namespace);
  return routes.state === "unreadable"
    ? nodeFor(identity, routes, () => ok(), [pool])
    : nodeOf(identity, { health: "unknown", summary: "none names this pool" }, [pool]);
}

function routeNodes(routes: readonly AttachedRoute[], pool: TreeNode): TreeNode[] {
  const roots = new Map<string, TreeNode>();
  let below = pool;
  for (const { route, parents } of routes) {
    for (const parent of parents.length > 0 ? parents : [undefined]) {
      const status = route.status?.parents?.find(({ parentRef }) => parentRef.name === parent?.ref.name);
      const node = nodeOf(route, fromConditions(status?.conditions, route.spec?.hostnames?.join(" ")), [
        below,
      ]);
      below = { ...pool, summary: "as above", children: [] };
      const gateway = parent && gatewayNode(parent, route.metadata.namespace);
      if (gateway) roots.getOrInsert(keyOf(gateway), gateway).children.push(node);
      else roots.set(`route ${keyOf(node)}`, node);
    }
  }
  return [...roots.values()];
}

function gatewayNode({ ref, gateway }: Parent, namespace: string | undefined): TreeNode {
  return nodeFor(named("Gateway", ref.name, ref.namespace ?? namespace), gateway, ({ spec, status }) =>
    fromConditions(status?.conditions, `class ${spec?.gatewayClassName}`),
  );
}

function fromConditions(conditions: readonly Condition[] = [], detail: string | undefined): NodeSummary {
  const needed = conditions.filter(({ type }) => ["Accepted", "ResolvedRefs", "Programmed"].includes(type));
  const unmet = needed.find(({ status }) => status !== "True");
  if (needed.length === 0) return { ...ok("no status", detail), health: "unknown" };
  if (!unmet) return ok(needed.some(({ type }) => type === "Programmed") ? "Programmed" : "Accepted", detail);
  const health = unmet.status === "False" ? "error" : "unknown";
  return { ...ok(`not ${unmet.type} (${unmet.reason})`, detail), health };
}

function poolNode(snapshot: PickerSnapshot): TreeNode {
  const { pool, spec, namespace, serverPods } = snapshot;
  const pods = itemsOf(serverPods);
  return nodeFor(
    named("InferencePool", spec.poolRef.name, namespace),
    pool,
    ({ spec: { targetPorts, endpointPickerRef } }) => {
      const facts = [
        `port ${targetPorts.map(({ number }) => number).join(" ")}`,
        endpointPickerRef?.failureMode ?? "FailClose",
      ];
      if (serverPods.state !== "found") return ok(...facts);
      return readiness(pods.filter(({ pod }) => isReady(pod)).length, pods.length, ...facts);
    },
    [pickerNode(snapshot), ...(pool.state === "found" ? serverNodes(snapshot) : [])],
  );
}

function pickerNode(snapshot: PickerSnapshot): TreeNode {
  const { epp, spec, namespace, service, config, deployment, pickerPods, children, vendor } = snapshot;
  const name = pickerName(spec.poolRef.name);
  const configName = spec.eppConfig?.configMapRef?.name ?? configMapName(spec.poolRef.name);
  const { word, why } = summarize(epp);
  // The ServiceAccount, Role and RoleBinding are shown only when they are missing.
  const lacking = [SERVICE_ACCOUNT, ROLE, ROLE_BINDING].flatMap((kind) => {
    const read = children.get(kind);
    return read?.state === "missing" ? nodeFor(named(kind.kind, name, namespace), read, () => ok()) : [];
  });
  return nodeOf(
    epp,
    { ...ok(word, spec.engine, vendor === "f5" && "F5's picker"), health: why ? "error" : "ok" },
    [
      nodeFor(named("Service", name, namespace), service, ({ spec: { ports = [] } }) =>
        ok(`ports ${ports.map(({ port }) => port).join(" ")}`),
      ),
      nodeFor(named("ConfigMap", configName, namespace), config, ({ data = {} }) => ok(...Object.keys(data))),
      ...lacking,
      nodeFor(
        named("Deployment", name, namespace),
        deployment,
        ({ spec: { replicas = 1 }, status }) => readiness(status?.readyReplicas ?? 0, replicas),
        [...itemsOf(pickerPods).map(pickerPodNode), ...mountedNodes(snapshot)],
      ),
    ],
  );
}

function pickerPodNode({ pod, report }: PickerPod): TreeNode {
  return nodeOf(pod, describePod(pod, report.state === "found" && report.object.role));
}

function mountedNodes({
  spec: { tokenizer, fluentBit },
  namespace,
  secret,
  claim,
}: PickerSnapshot): TreeNode[] {
  const secrets = [tokenizer.hfTokenSecret?.name, fluentBit?.output?.fluentd?.tls?.secretName];
  const nodes = secrets.flatMap((name) =>
    name
      ? nodeFor(named("Secret", name, namespace), secret(name), ({ keys }) =>
          ok(`keys: ${Object.keys(keys).join(" ") || "none"}`),
        )
      : [],
  );
  const { cacheClaim } = tokenizer;
  if (!cacheClaim) return nodes;
  const claimNode = nodeFor(
    named("PersistentVolumeClaim", cacheClaim, namespace),
    claim(cacheClaim),
    ({ status }) => ({
      health: status?.phase === "Bound" ? "ok" : "warning",
      summary: status?.phase ?? "Pending",
    }),
  );
  return [...nodes, claimNode];
}

function serverNodes({ serverPods, workloads, namespace }: PickerSnapshot): TreeNode[] {
  const podNodes = (pods: readonly ServerPod[] = []): TreeNode[] =>
    pods.map(({ pod }) => nodeOf(pod, describePod(pod)));
  const byOwner = Map.groupBy(itemsOf(serverPods), ({ workload }) => workload?.object);
  const owners = [...new Set(itemsOf(workloads).map(({ object }) => object))].map((object) => {
    const pods = byOwner.get(object) ?? [];
    const described =
      serverPods.state === "found"
        ? readiness(pods.filter(({ pod }) => isReady(pod)).length, pods.length)
        : ok();
    return nodeOf(object, described, podNodes(pods));
  });
  const nodes = [...owners, ...podNodes(byOwner.get(undefined))];
  if (nodes.length > 0 && serverPods.state === "found") return nodes;
  const none = (): NodeSummary => ({ health: "error", summary: "the pool's selector matches none" });
  return [...nodes, nodeFor(named("Pod", "", namespace), serverPods, none)];
}

export function describePod(pod: Pod, role?: string | false): NodeSummary {
  const statuses = statusesOf(pod);
  const restarts = statuses.reduce((sum, { restartCount = 0 }) => sum + restartCount, 0);
  const facts = [role, pod.status?.podIP, restarts > 0 && count(restarts, "restart")];
  if (isReady(pod)) return ok("Ready", ...facts);
  const waiting = statuses.map(({ state }) => state?.waiting?.reason).find(Boolean);
  const unscheduled = pod.status?.conditions?.find(({ type }) => type === "PodScheduled")?.reason;
  const phase = pod.status?.phase === "Running" ? "not ready" : (pod.status?.phase ?? "Pending");
  return { ...ok(waiting ?? unscheduled ?? phase, ...facts), health: "warning" };
}

function withFindings(node: TreeNode, findings: readonly Finding[]): TreeNode {
  const own = findings.filter(({ object }) => object.kind === node.kind && keyOf(object) === keyOf(node));
  const severity = own[0]?.severity ?? "info";
  return {
    ...node,
    health: severity === "info" || node.health === "error" ? node.health : severity,
    codes: [...new Set(own.map(({ code }) => code))],
    children: node.children.map((child) => withFindings(child, findings)),
  };
}
