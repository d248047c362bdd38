import type { StoredF5EPP } from "../../cluster/api/kinds.ts";
import {
  CONDITION_TYPES,
  type ConditionType,
  type F5EPPCondition,
  type F5EPPStatus,
} from "../../cluster/api/status.ts";
import { controllerOf, type Deployment, isTrue } from "../../cluster/kube/objects.ts";
import { formatProblem } from "../../core/schema/problem.ts";
import type { Rendered } from "../render/children.ts";
import type { Blocker } from "./plan.ts";
import { rolloutOf } from "./rollout.ts";
import { stamped } from "./task.ts";

/** How far a pass got: every child is in place, or something stopped it. */
export type Progress = { rendered: Rendered } | { blocker: Blocker };

export function nextStatus(
  epp: StoredF5EPP,
  progress: Progress,
  deployment: Deployment | undefined,
  now: Date,
): F5EPPStatus {
  const rendered = "rendered" in progress ? progress.rendered : undefined;
  const own = deployment && controllerOf(deployment)?.uid === epp.metadata.uid ? deployment : undefined;
  const { replicas = 0, readyReplicas = 0 } = own?.status ?? {};
  const blocker = "blocker" in progress ? progress.blocker : unavailable(own);
  const observedGeneration = epp.metadata.generation;

  const messages: Record<ConditionType, string> = {
    Accepted: ["The spec is valid", ...(rendered?.warnings.map(formatProblem) ?? [])].join("; "),
    ResolvedRefs: `Bound to InferencePool ${epp.spec?.poolRef?.name}`,
    Programmed: "Every child is up to date",
    Available: `${readyReplicas} of ${own?.spec.replicas} picker pods ready`,
  };
  const conditions = CONDITION_TYPES.map((type, index): F5EPPCondition => {
    const holds = !blocker || index < CONDITION_TYPES.indexOf(blocker.type);
    const status = holds ? "True" : "False";
    const message = holds
      ? messages[type]
      : type === blocker.type
        ? blocker.message
        : `${blocker.type} is False`;
    const reason = holds ? type : blocker.reason;
    return stamped({ type, status, reason, message, observedGeneration }, epp.status?.conditions, now);
  });

  // A blocked pass leaves the picker running as it was, so what was last programmed still describes it.
  const { resolved, refs } = rendered ?? (own && epp.status) ?? {};
  const rollout = own && rolloutOf(own, now);
  return { observedGeneration, conditions, resolved, refs, rollout, replicas, readyReplicas };
}

function unavailable(deployment: Deployment | undefined): Blocker | undefined {
  if (deployment?.status?.readyReplicas) return undefined;
  const refusal = deployment?.status?.conditions?.find(({ type }) => type === "ReplicaFailure")?.message;
  return {
    type: "Available",
    reason: refusal ? "PodsRefused" : "NoReadyPods",
    message: refusal ?? `no pod of Deployment ${deployment?.metadata.name} is ready`,
  };
}

/** The first condition that is not True, if the controller has written any. */
export function firstUnmet(status: F5EPPStatus | undefined): F5EPPCondition | undefined {
  return CONDITION_TYPES.map((type) => status?.conditions?.find((condition) => condition.type === type)).find(
    (condition) => condition && condition.status !== "True",
  );
}

/** One word for the state of a picker and, unless it is Available, why. */
export function summarize({ metadata, status }: StoredF5EPP): { word: string; why?: string } {
  if (metadata.deletionTimestamp) return { word: "Terminating" };
  if (!status?.conditions?.length)
    return { word: "NotReconciled", why: 'no controller has seen it; run "kubectl epp watch"' };
  if ((status.observedGeneration ?? Number.POSITIVE_INFINITY) < (metadata.generation ?? 0)) {
    return {
      word: "Stale",
      why: "the spec changed after this status was written; check that a controller is running",
    };
  }
  const unmet = firstUnmet(status);
  if (unmet) return { word: unmet.reason, why: unmet.message };
  const { rollout } = status;
  if (rollout)
    return { word: rollout.state === "Stalled" ? "RolloutStalled" : "RollingOut", why: rollout.message };
  return { word: isTrue(status.conditions, "Available") ? "Available" : "Unknown" };
}
