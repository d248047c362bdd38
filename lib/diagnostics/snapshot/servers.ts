import { distance } from "fastest-levenshtein";
import type { F5EPPSpec } from "../../cluster/api/f5epp.ts";
import {
  controllerOf,
  DEPLOYMENT,
  isTrue,
  type KubeObject,
  labelSelector,
  POD,
  type Pod,
} from "../../cluster/kube/objects.ts";
import { type Labels, selects } from "../../core/labels.ts";
import type { Read } from "../../core/read.ts";
import { ENGINES } from "../../picker/engines/engines.ts";
import type { Catalog, Index } from "./inventory.ts";
import { type Templated, WORKLOAD_KINDS } from "./kinds.ts";
import type { PickerSnapshot, Workload } from "./snapshot.ts";

/** Comparing a selector with every pod is for the rare pool that matches none, and stays bounded. */
const MAX_NEAR_MISS_CANDIDATES = 500;

const PODS_BY_LABEL: Index<Pod> = {
  kind: POD,
  keys: ({ metadata: { namespace = "", labels } }) => [namespace, ...labelKeys(namespace, labels)],
};

const WORKLOADS_BY_LABEL: readonly Index<Templated>[] = WORKLOAD_KINDS.map((kind) => ({
  kind,
  keys: (object) => {
    const { namespace = "" } = object.metadata;
    return [
      namespace,
      ...templatesOf(object).flatMap(({ template }) => labelKeys(namespace, template.metadata?.labels)),
    ];
  },
}));

export function isReady(pod: Pod): boolean {
  return isTrue(pod.status?.conditions, "Ready");
}

export function scrapePort({ server, engine }: F5EPPSpec): number {
  return server.modelServerMetricsPort ?? ENGINES[engine].metricsPort;
}

/** Leaves out pods that are terminating or have ended. */
export function podsMatching(catalog: Catalog, namespace: string, selector: Labels): Read<readonly Pod[]> {
  const pods = candidates(catalog, PODS_BY_LABEL, namespace, selector).filter(
    ({ metadata, status }) =>
      selects({ matchLabels: selector }, metadata.labels) &&
      !metadata.deletionTimestamp &&
      status?.phase !== "Failed" &&
      status?.phase !== "Succeeded",
  );
  return catalog.matches(POD, pods, namespace);
}

export function workloadsMatching(
  catalog: Catalog,
  namespace: string,
  selector: Labels,
): Read<readonly Workload[]> {
  const workloads = WORKLOADS_BY_LABEL.flatMap((index) => candidates(catalog, index, namespace, selector))
    .flatMap(templatesOf)
    .filter(({ template }) => selects({ matchLabels: selector }, template.metadata?.labels));
  return catalog.matches(DEPLOYMENT, workloads, namespace);
}

/** A Deployment's pods belong to a ReplicaSet, which is named after it and the template's hash. */
export function workloadOf(pod: Pod, workloads: readonly Workload[]): Workload | undefined {
  const { labels = {} } = pod.metadata;
  const owner =
    labels["leaderworkerset.sigs.k8s.io/name"] ??
    controllerOf(pod)?.name.replace(`-${labels["pod-template-hash"]}`, "");
  return workloads.find(
    ({ object, template }) =>
      object.metadata.name === owner && selects({ matchLabels: template.metadata?.labels }, labels),
  );
}

export function nearMiss(catalog: Catalog, namespace: string, selector: Labels): PickerSnapshot["nearMiss"] {
  const some = <T extends KubeObject>(index: Index<T>): readonly T[] =>
    catalog.byIndex(index, namespace).slice(0, MAX_NEAR_MISS_CANDIDATES);
  const labelled = [
    ...WORKLOADS_BY_LABEL.flatMap(some)
      .flatMap(templatesOf)
      .map(({ object, template }) => ({ object, labels: template.metadata?.labels ?? {} })),
    ...some(PODS_BY_LABEL).map((object) => ({ object, labels: object.metadata.labels ?? {} })),
  ].filter(({ labels }) => !labels.app?.endsWith("-epp"));
  const edits = (labels: Labels): number =>
    Object.entries(selector).reduce((sum, [key, value]) => {
      const pairs = Object.entries(labels).map((pair) => distance(`${key}=${value}`, pair.join("=")));
      return sum + Math.min(key.length + value.length, ...pairs);
    }, 0);
  const [best] = labelled
    .map((each) => ({ each, edits: edits(each.labels) }))
    .sort((a, b) => a.edits - b.edits);
  return best && best.edits <= labelSelector(selector).length / 2 ? best.each : undefined;
}

function templatesOf(object: Templated): Workload[] {
  const { replicas, template, leaderWorkerTemplate: group } = object.spec ?? {};
  const places = [
    { template, path: ["spec", "template"] },
    { template: group?.leaderTemplate, path: ["spec", "leaderWorkerTemplate", "leaderTemplate"] },
    { template: group?.workerTemplate, path: ["spec", "leaderWorkerTemplate", "workerTemplate"] },
  ];
  return places.flatMap(({ template, path }) => (template ? [{ object, template, path, replicas }] : []));
}

/** Objects with the selector's rarest label. */
function candidates<T extends KubeObject>(
  catalog: Catalog,
  index: Index<T>,
  namespace: string,
  selector: Labels,
): readonly T[] {
  const buckets = labelKeys(namespace, selector).map((key) => catalog.byIndex(index, key));
  return buckets.sort((a, b) => a.length - b.length)[0] ?? [];
}

function labelKeys(namespace: string, labels: Labels = {}): string[] {
  return Object.entries(labels).map(([key, value]) => `${namespace}/${key}=${value}`);
}
