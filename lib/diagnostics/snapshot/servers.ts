import { distance } from "fastest-levenshtein";
import {
  DEPLOYMENT,
  isTrue,
  type KubeObject,
  labelSelector,
  POD,
  type Pod,
} from "../../cluster/kube/objects.ts";
import { type Labels, selects } from "../../core/labels.ts";
import type { Read } from "../../core/read.ts";
import { topLevel, WORKLOAD_KINDS, workloadsOf } from "../workload/kinds.ts";
import { labelsOf, selectsWorkload, type Workload } from "../workload/workload.ts";
import type { Catalog, Index } from "./inventory.ts";
import type { PickerSnapshot } from "./snapshot.ts";

/** Comparing a selector with every pod is for the rare pool that matches none, and stays bounded. */
const MAX_NEAR_MISS_CANDIDATES = 500;

const PODS_BY_LABEL: Index<Pod> = {
  kind: POD,
  keys: ({ metadata: { namespace = "", labels } }) => [namespace, ...labelKeys(namespace, labels)],
};

const WORKLOADS_BY_LABEL: readonly Index<KubeObject>[] = WORKLOAD_KINDS.map((kind) => ({
  kind,
  keys: (object) => {
    const { namespace = "" } = object.metadata;
    return [
      namespace,
      ...workloadsOf(object).flatMap((workload) => labelKeys(namespace, labelsOf(workload))),
    ];
  },
}));

export function isReady(pod: Pod): boolean {
  return isTrue(pod.status?.conditions, "Ready");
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
  const workloads = WORKLOADS_BY_LABEL.flatMap((index) => {
    // A label that is set at run time is in no index, so the rarest of the others narrows the search.
    const indexed = Object.entries(selector).filter(
      ([key, value]) => catalog.byIndex(index, `${namespace}/${key}=${value}`).length > 0,
    );
    return indexed.length > 0 || !Object.keys(selector).some((key) => key.endsWith("/pod-name"))
      ? candidates(catalog, index, namespace, Object.fromEntries(indexed))
      : catalog.byIndex(index, namespace);
  })
    .flatMap(workloadsOf)
    .filter((workload) => selectsWorkload(selector, workload));
  return catalog.matches(DEPLOYMENT, topLevel(workloads), namespace);
}

export function nearMiss(catalog: Catalog, namespace: string, selector: Labels): PickerSnapshot["nearMiss"] {
  const some = <T extends KubeObject>(index: Index<T>): readonly T[] =>
    catalog.byIndex(index, namespace).slice(0, MAX_NEAR_MISS_CANDIDATES);
  const labelled = [
    ...WORKLOADS_BY_LABEL.flatMap(some)
      .flatMap(workloadsOf)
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
