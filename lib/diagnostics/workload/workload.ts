// One model of a workload, whatever its kind: the sets of like pods that applying it leads to.
import {
  type Container,
  displayName,
  type Kind,
  type KubeObject,
  type PodTemplate,
} from "../../cluster/kube/objects.ts";
import type { Labels } from "../../core/labels.ts";
import type { Path } from "../../core/schema/problem.ts";

export const WORKER_INDEX_LABEL = "leaderworkerset.sigs.k8s.io/worker-index";
export const POD_GROUP_INDEX_LABEL = "stormservice.orchestration.aibrix.ai/pod-group-index";
export const RAY_NODE_LABEL = "ray.io/node-type";
export const POD_INDEX_LABEL = "apps.kubernetes.io/pod-index";

/** How each operator labels the pod that leads a group. The group's other pods have other values. */
export const LEADER_LABELS: Readonly<Labels> = {
  [WORKER_INDEX_LABEL]: "0",
  [POD_GROUP_INDEX_LABEL]: "0",
  [RAY_NODE_LABEL]: "head",
};

/** A container as its object has it. */
export interface DeclaredContainer {
  path: Path;
  container: Partial<Container>;
}

/** A set of like pods. A LeaderWorkerSet has two, and a DynamoGraphDeployment one for each component. */
export interface Workload {
  object: KubeObject;
  /** Which of the object's sets this is, if it can have several: "prefill leader". */
  part?: string;
  /** With the labels that controllers add. */
  template: PodTemplate;
  /** Where the template is in the object. */
  path: Path;
  replicas: number | undefined;
  /** The labels by which an operator marks these pods. Without them, a pod's owner tells. */
  identity?: Labels;
  /** Whether some of the pods may have a label whose value is chosen at run time. */
  mayHave?(key: string, value: string): boolean;
  /** Its place in a group of pods that run one server together. */
  rank?: "leader" | "worker";
  /** An operator builds the pod spec, so the template is a prediction and its fields have no path. */
  isPredicted?: boolean;
  /** For a predicted template: the parts of its containers that the object does give, by name. */
  overrides?: Readonly<Record<string, DeclaredContainer>>;
}

export interface WorkloadKind extends Kind {
  /** What kubectl takes besides the kind's name. */
  shortName?: string;
  workloadsOf(object: KubeObject): Workload[];
}

/** The containers of the pod spec that is at `path`, by name. */
export function containersAt(
  spec: Partial<PodTemplate["spec"]>,
  path: Path,
): Record<string, DeclaredContainer> {
  return Object.fromEntries(
    (["containers", "initContainers"] as const).flatMap((list) =>
      (spec?.[list] ?? []).map((container, index) => [
        container.name,
        { path: [...path, list, index], container },
      ]),
    ),
  );
}

export function labelsOf({ template }: Workload): Labels {
  return template.metadata?.labels ?? {};
}

export function withLabels(template: PodTemplate | undefined, labels: Labels): PodTemplate {
  return {
    ...template,
    metadata: { ...template?.metadata, labels: { ...template?.metadata?.labels, ...labels } },
  };
}

export function nameOfWorkload({ object, part }: Pick<Workload, "object" | "part">): string {
  return part ? `${displayName(object)} (${part})` : displayName(object);
}

/** Whether a selector matches any of the pods. A hash or an index alone says nothing about whose pods are meant. */
export function selectsWorkload(selector: Labels, workload: Workload): boolean {
  const labels = labelsOf(workload);
  const wanted = Object.entries(selector);
  return (
    wanted.every(([key, value]) =>
      key in labels ? labels[key] === value : workload.mayHave?.(key, value),
    ) && wanted.some(([key]) => key in labels || key.endsWith("/pod-name"))
  );
}
