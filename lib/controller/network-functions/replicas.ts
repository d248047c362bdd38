// The arithmetic of a NetworkFunctionReplicaSet. No I/O, and no clock.
import { controllerOf, isTrue, typeMeta } from "../../cluster/kube/objects.ts";
import { selects } from "../../core/labels.ts";
import { stamped } from "../reconcile/task.ts";
import { NETWORK_FUNCTION, type NetworkFunction, type NetworkFunctionReplicaSet } from "./kinds.ts";
import type { SetStatus } from "./schema.ts";

export const REPLICA_FAILURE = "ReplicaFailure";

/** More keeps more failed functions to debug with, and more dead objects in the cluster. */
const MIN_FAILURES_KEPT = 20;

export interface ReplicaFailure {
  reason: "FailedCreate" | "FailedDelete" | "InvalidSelector";
  message: string;
}

export function desiredOf({ spec }: NetworkFunctionReplicaSet): number {
  return Math.max(0, spec.replicas ?? 1);
}

export function ownedBy(
  { metadata }: NetworkFunctionReplicaSet,
  functions: readonly NetworkFunction[],
): NetworkFunction[] {
  return functions.filter((nf) => controllerOf(nf)?.uid === metadata.uid);
}

/** The functions that count towards `replicas`. A set neither adopts nor releases any. */
export function activeOf(
  set: NetworkFunctionReplicaSet,
  functions: readonly NetworkFunction[],
): NetworkFunction[] {
  return ownedBy(set, functions).filter(
    ({ metadata, status }) =>
      !metadata.deletionTimestamp &&
      status?.phase !== "Failed" &&
      selects(set.spec.selector, metadata.labels),
  );
}

/** Failed functions are kept as evidence, but a program that always fails must not fill the cluster with them. */
export function oldFailures(
  set: NetworkFunctionReplicaSet,
  functions: readonly NetworkFunction[],
): NetworkFunction[] {
  return ownedBy(set, functions)
    .filter(({ metadata, status }) => status?.phase === "Failed" && !metadata.deletionTimestamp)
    .sort((a, b) => (b.metadata.creationTimestamp ?? "").localeCompare(a.metadata.creationTimestamp ?? ""))
    .slice(Math.max(desiredOf(set), MIN_FAILURES_KEPT));
}

export function isFunctionReady({ status }: NetworkFunction): boolean {
  return isTrue(status?.conditions, "Ready");
}

/** In milliseconds since 1970. Infinity for a function that is not Ready, or does not say since when. */
function readySince(nf: NetworkFunction): number {
  const since =
    isFunctionReady(nf) && nf.status?.conditions?.find(({ type }) => type === "Ready")?.lastTransitionTime;
  return since ? Date.parse(since) : Number.POSITIVE_INFINITY;
}

/** Milliseconds until a function is available: 0 if it is, and Infinity if time alone will not make it so. */
export function untilAvailable({ spec }: NetworkFunctionReplicaSet, nf: NetworkFunction, now: Date): number {
  // Without a wait, a driver's clock that runs ahead must not matter.
  if (!spec.minReadySeconds && isFunctionReady(nf)) return 0;
  return Math.max(0, readySince(nf) + (spec.minReadySeconds ?? 0) * 1000 - now.getTime());
}

export function functionFor({
  apiVersion,
  kind,
  metadata,
  spec,
}: NetworkFunctionReplicaSet): NetworkFunction {
  const { namespace, name, uid = "" } = metadata;
  const { labels, annotations, finalizers } = spec.template.metadata ?? {};
  const ownerReferences = [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
  return {
    ...typeMeta(NETWORK_FUNCTION),
    metadata: {
      namespace,
      name: "",
      generateName: `${name}-`,
      labels,
      annotations,
      finalizers,
      ownerReferences,
    },
    spec: spec.template.spec,
  };
}

/** The `count` functions whose loss costs least, in the order that they should go. */
export function pickForDeletion(active: readonly NetworkFunction[], count: number): NetworkFunction[] {
  const byRank = (a: Ranked, b: Ranked): number => {
    const differs = a.rank.findIndex((value, index) => value !== b.rank[index]);
    return differs < 0 ? 0 : (a.rank[differs] as number) - (b.rank[differs] as number);
  };
  // Each removal leaves a target less crowded, so a function counts only the neighbours that outlast it.
  const targets = Map.groupBy(active, ({ spec }) => spec.targetName);
  return [...targets.values()]
    .flatMap((together) =>
      together
        .map((nf) => ranked(nf, 0))
        .sort(byRank)
        .map(({ nf }, index) => ranked(nf, together.length - index)),
    )
    .sort(byRank)
    .slice(0, count)
    .map(({ nf }) => nf);
}

interface Ranked {
  nf: NetworkFunction;
  /** Compared from the left; less goes first. */
  rank: number[];
}

function ranked(nf: NetworkFunction, colocated: number): Ranked {
  const { spec, status, metadata } = nf;
  const created = Date.parse(metadata.creationTimestamp ?? "") || 0;
  const health = [Boolean(spec.targetName), status?.phase === "Running", isFunctionReady(nf)].map(Number);
  return { nf, rank: [...health, -colocated, -readySince(nf), -created] };
}

/** The specification counts only ready functions in every field, where Loom's code counts unready ones in two. */
export function replicaSetStatusOf(
  set: NetworkFunctionReplicaSet,
  active: readonly NetworkFunction[],
  failure: ReplicaFailure | undefined,
  now: Date,
): SetStatus {
  const ready = active.filter(isFunctionReady);
  const matchLabels = set.spec.template.metadata?.labels;
  const earlier = set.status?.conditions ?? [];
  const conditions = [
    ...earlier.filter(({ type }) => type !== REPLICA_FAILURE),
    ...(failure ? [stamped({ type: REPLICA_FAILURE, status: "True", ...failure }, earlier, now)] : []),
  ];
  return {
    replicas: ready.filter(({ status }) => status?.phase !== "Pending").length,
    fullyLabeledReplicas: ready.filter(({ metadata }) => selects({ matchLabels }, metadata.labels)).length,
    readyReplicas: ready.length,
    availableReplicas: ready.filter((nf) => untilAvailable(set, nf, now) === 0).length,
    observedGeneration: set.metadata.generation,
    conditions: conditions.length > 0 ? conditions : undefined,
  };
}
