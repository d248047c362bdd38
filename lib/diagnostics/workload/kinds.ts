// The kinds that run pods, and the labels that Kubernetes and LeaderWorkerSet's controllers add to those pods.
import { controllerOf, DEPLOYMENT, type KubeObject, type PodTemplate } from "../../cluster/kube/objects.ts";
import { type Labels, selects } from "../../core/labels.ts";
import type { Path } from "../../core/schema/problem.ts";
import { STORM_SERVICE } from "./aibrix.ts";
import { DYNAMO_GRAPH } from "./dynamo-graph.ts";
import { LLM_INFERENCE_SERVICE } from "./kserve.ts";
import { RAY_CLUSTER, RAY_CLUSTER_FLEET } from "./ray.ts";
import { VLLM_RUNTIME } from "./vllm-runtime.ts";
import {
  LEADER_LABELS,
  labelsOf,
  POD_INDEX_LABEL,
  WORKER_INDEX_LABEL,
  type Workload,
  type WorkloadKind,
  withLabels,
} from "./workload.ts";

const LWS = "leaderworkerset.sigs.k8s.io";
const DISAGGREGATED = "disaggregatedset.x-k8s.io";

interface Templated extends KubeObject {
  spec?: { replicas?: number; template?: PodTemplate };
}

interface GroupSpec {
  replicas?: number;
  leaderWorkerTemplate?: { size?: number; leaderTemplate?: PodTemplate; workerTemplate?: PodTemplate };
}

function templated(
  mayHave: (key: string, value: string, name: string) => boolean,
): WorkloadKind["workloadsOf"] {
  return (object: Templated) => [
    {
      object,
      template: object.spec?.template ?? {},
      path: ["spec", "template"],
      replicas: object.spec?.replicas,
      mayHave: (key, value) => mayHave(key, value, object.metadata.name),
    },
  ];
}

function isStatefulLabel(key: string, value: string, name: string): boolean {
  if (key === "statefulset.kubernetes.io/pod-name") return value.startsWith(`${name}-`);
  return key === POD_INDEX_LABEL || key === "controller-revision-hash";
}

/** The leaders, and the workers if a group has any. Without a template of their own, leaders take the workers'. */
function groupOfPods(
  object: KubeObject,
  spec: GroupSpec,
  at: Path,
  identity: Labels,
  role?: string,
): Workload[] {
  const { size = 1, leaderTemplate, workerTemplate } = spec.leaderWorkerTemplate ?? {};
  const set = (rank: "leader" | "worker", field: string, template: PodTemplate | undefined): Workload => ({
    object,
    part: [role, size > 1 && rank].filter(Boolean).join(" ") || undefined,
    rank: size > 1 ? rank : undefined,
    template: withLabels(template, { ...identity, ...(rank === "leader" && { [WORKER_INDEX_LABEL]: "0" }) }),
    path: [...at, "leaderWorkerTemplate", field],
    replicas: spec.replicas,
    identity,
    mayHave: (key, value) =>
      key === WORKER_INDEX_LABEL
        ? value !== "0"
        : key.startsWith(`${LWS}/`) ||
          (role !== undefined && key.startsWith(`${DISAGGREGATED}/`)) ||
          isStatefulLabel(key, value, object.metadata.name),
  });
  return [
    set("leader", leaderTemplate ? "leaderTemplate" : "workerTemplate", leaderTemplate ?? workerTemplate),
    ...(size > 1 ? [set("worker", "workerTemplate", workerTemplate)] : []),
  ];
}

export const JOB: WorkloadKind = {
  apiVersion: "batch/v1",
  kind: "Job",
  plural: "jobs",
  workloadsOf: templated((key, value, name) => key.endsWith("job-name") && value === name),
};

export const DEPLOYMENT_WORKLOAD: WorkloadKind = {
  ...DEPLOYMENT,
  shortName: "deploy",
  workloadsOf: templated((key) => key === "pod-template-hash"),
};

/** Each kind comes after those that its controller creates. */
export const WORKLOAD_KINDS: readonly WorkloadKind[] = [
  JOB,
  DEPLOYMENT_WORKLOAD,
  {
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    plural: "statefulsets",
    shortName: "sts",
    workloadsOf: templated(isStatefulLabel),
  },
  {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    plural: "daemonsets",
    shortName: "ds",
    workloadsOf: templated((key) => key === "controller-revision-hash" || key === "pod-template-generation"),
  },
  {
    apiVersion: "leaderworkerset.x-k8s.io/v1",
    kind: "LeaderWorkerSet",
    plural: "leaderworkersets",
    shortName: "lws",
    workloadsOf: (object: KubeObject & { spec?: GroupSpec }) =>
      groupOfPods(object, object.spec ?? {}, ["spec"], { [`${LWS}/name`]: object.metadata.name }),
  },
  {
    apiVersion: `${DISAGGREGATED}/v1`,
    kind: "DisaggregatedSet",
    plural: "disaggregatedsets",
    workloadsOf: (
      object: KubeObject & { spec?: { roles?: ({ name: string; spec?: GroupSpec } & GroupSpec)[] } },
    ) =>
      (object.spec?.roles ?? []).flatMap((role, index) => {
        const identity = {
          [`${DISAGGREGATED}/name`]: object.metadata.name,
          [`${DISAGGREGATED}/role`]: role.name,
        };
        const at = ["spec", "roles", index, ...(role.spec ? ["spec"] : [])];
        return groupOfPods(object, role.spec ?? role, at, identity, role.name);
      }),
  },
  RAY_CLUSTER,
  RAY_CLUSTER_FLEET,
  STORM_SERVICE,
  VLLM_RUNTIME,
  DYNAMO_GRAPH,
  LLM_INFERENCE_SERVICE,
];

export function workloadsOf(object: KubeObject): Workload[] {
  return WORKLOAD_KINDS[levelOf(object)]?.workloadsOf(object) ?? [];
}

function levelOf(object: KubeObject): number {
  return WORKLOAD_KINDS.findIndex(({ kind }) => kind === object.kind);
}

function marks({ identity }: Workload, labels: Labels | undefined): boolean {
  return identity !== undefined && selects({ matchLabels: identity }, labels);
}

/** Leaves out what an operator made from another of them, such as a LeaderWorkerSet's StatefulSets. */
export function topLevel(workloads: readonly Workload[]): Workload[] {
  const operated = workloads.filter(({ identity }) => identity);
  return workloads.filter(
    (made) =>
      !controllerOf(made.object) ||
      !operated.some((maker) => levelOf(maker.object) > levelOf(made.object) && marks(maker, labelsOf(made))),
  );
}

/** A Deployment's pods belong to a ReplicaSet, which is named after it and the template's hash. */
export function workloadOf(pod: KubeObject, workloads: readonly Workload[]): Workload | undefined {
  const { labels = {} } = pod.metadata;
  const owner = controllerOf(pod)?.name.replace(`-${labels["pod-template-hash"]}`, "");
  const follows = Object.entries(LEADER_LABELS).some(([key, value]) => (labels[key] ?? value) !== value);
  const rank = follows ? "worker" : "leader";
  return workloads.find((workload) =>
    workload.identity
      ? marks(workload, labels) && (workload.rank ?? rank) === rank
      : workload.object.metadata.name === owner && selects({ matchLabels: labelsOf(workload) }, labels),
  );
}
