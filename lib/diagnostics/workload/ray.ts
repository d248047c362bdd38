// The pods of KubeRay's RayCluster, and of AIBrix's fleets of them. An engine runs in the head, on the workers' GPUs.
import type { KubeObject, PodTemplate } from "../../cluster/kube/objects.ts";
import type { Labels } from "../../core/labels.ts";
import type { Path } from "../../core/schema/problem.ts";
import { RAY_NODE_LABEL, type Workload, type WorkloadKind, withLabels } from "./workload.ts";

interface Group {
  groupName?: string;
  replicas?: number;
  template?: PodTemplate;
}

interface ClusterSpec {
  headGroupSpec?: Group;
  workerGroupSpecs?: Group[];
}

export const RAY_CLUSTER: WorkloadKind = {
  apiVersion: "ray.io/v1",
  kind: "RayCluster",
  plural: "rayclusters",
  workloadsOf: (object: KubeObject & { spec?: ClusterSpec }) =>
    groupsOf(object, object.spec, ["spec"], { "ray.io/cluster": object.metadata.name }),
};

export const RAY_CLUSTER_FLEET: WorkloadKind = {
  apiVersion: "orchestration.aibrix.ai/v1alpha1",
  kind: "RayClusterFleet",
  plural: "rayclusterfleets",
  workloadsOf: (object: KubeObject & { spec?: { template?: { spec?: ClusterSpec } } }) =>
    groupsOf(object, object.spec?.template?.spec, ["spec", "template", "spec"], {
      "orchestration.aibrix.ai/raycluster-fleet-name": object.metadata.name,
    }),
};

function groupsOf(object: KubeObject, spec: ClusterSpec | undefined, at: Path, cluster: Labels): Workload[] {
  const set = (node: "head" | "worker", group: Group, field: Path): Workload => {
    const identity = { ...cluster, "ray.io/group": group.groupName ?? "headgroup" };
    return {
      object,
      part: group.groupName ?? node,
      rank: node === "head" ? "leader" : "worker",
      template: withLabels(group.template, { [RAY_NODE_LABEL]: node, ...identity }),
      path: [...at, ...field, "template"],
      replicas: group.replicas,
      identity,
      mayHave: (key) => /^ray\.io\/(cluster|identifier|is-ray-node)$/.test(key),
    };
  };
  return [
    set("head", spec?.headGroupSpec ?? {}, ["headGroupSpec"]),
    ...(spec?.workerGroupSpecs ?? []).map((group, index) =>
      set("worker", group, ["workerGroupSpecs", index]),
    ),
  ];
}
