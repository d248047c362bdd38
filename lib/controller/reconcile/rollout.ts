import type { F5EPPStatus } from "../../cluster/api/status.ts";
import type { Deployment } from "../../cluster/kube/objects.ts";

/** Undefined once no pod of an earlier template is left. */
export function rolloutOf({ metadata, status }: Deployment): F5EPPStatus["rollout"] {
  const { replicas = 0, updatedReplicas = 0, observedGeneration, conditions = [] } = status ?? {};
  if (observedGeneration === undefined) return undefined;
  const isSeen = observedGeneration >= (metadata.generation ?? 0);
  const earlier = isSeen ? replicas - updatedReplicas : replicas;
  if (earlier <= 0) return undefined;

  const isStalled =
    isSeen &&
    conditions.some(({ type, reason }) => type === "ReplicaFailure" || reason === "ProgressDeadlineExceeded");
  return isStalled
    ? {
        state: "Stalled",
        message: `the new pods do not become ready, so earlier ones still run; run "kubectl epp doctor"`,
      }
    : { state: "Progressing", message: "pods of an earlier spec or image still run" };
}
