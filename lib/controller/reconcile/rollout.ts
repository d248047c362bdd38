import { MANAGER } from "../../cluster/api/names.ts";
import type { F5EPPStatus } from "../../cluster/api/status.ts";
import type { Deployment } from "../../cluster/kube/objects.ts";

/** A Deployment keeps its last rollout's failure for a moment after it has seen the change that mends it. */
export const SETTLE_MS = 10_000;

export function isSettling({ metadata }: Deployment, now: Date): boolean {
  const appliedAt = metadata.managedFields?.find(({ manager }) => manager === MANAGER)?.time;
  return appliedAt !== undefined && now.getTime() - Date.parse(appliedAt) < SETTLE_MS;
}

export function hasEarlierPods(deployment: Deployment): boolean {
  const { replicas = 0, updatedReplicas = 0, observedGeneration } = deployment.status ?? {};
  return observedGeneration !== undefined && replicas > (isObserved(deployment) ? updatedReplicas : 0);
}

/** Undefined once no pod of an earlier template is left, unless the deadline has passed with no pod ready. */
export function rolloutOf(deployment: Deployment, now: Date): F5EPPStatus["rollout"] {
  const { readyReplicas, conditions = [] } = deployment.status ?? {};
  const current = isObserved(deployment) && !isSettling(deployment, now) ? conditions : [];
  const isOverdue = current.some(({ reason }) => reason === "ProgressDeadlineExceeded");
  if (!hasEarlierPods(deployment))
    return isOverdue && !readyReplicas ? stalled("no pod becomes ready") : undefined;

  return isOverdue || current.some(({ type }) => type === "ReplicaFailure")
    ? stalled("the new pods do not become ready, so earlier ones still run")
    : { state: "Progressing", message: "pods of an earlier spec or image still run" };
}

function isObserved({ metadata, status }: Deployment): boolean {
  return (status?.observedGeneration ?? 0) >= (metadata.generation ?? 0);
}

function stalled(why: string): F5EPPStatus["rollout"] {
  return { state: "Stalled", message: `${why}; run "kubectl epp doctor"` };
}
