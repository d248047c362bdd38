// Why a set's replicas are missing or unready. `status`, `explain` and `doctor` all show this one answer.
import type { KubeClient, Ref } from "../../cluster/kube/client.ts";
import { selects } from "../../core/labels.ts";
import {
  NETWORK_FUNCTION,
  NETWORK_FUNCTION_SET,
  type NetworkFunction,
  type NetworkFunctionReplicaSet,
} from "./kinds.ts";
import {
  activeOf,
  desiredOf,
  isFunctionReady,
  ownedBy,
  REPLICA_FAILURE,
  untilAvailable,
} from "./replicas.ts";
import { MISMATCH, selectsTemplate } from "./selector.ts";

/** A set with every function that it controls, failed and terminating ones included. */
export interface SetSnapshot {
  set: NetworkFunctionReplicaSet;
  functions: NetworkFunction[];
}

export interface Shortfall {
  reason:
    | "InvalidSelector"
    | "FailedCreate"
    | "FailedDelete"
    | "NotReconciled"
    | "FunctionsFailed"
    | "Unschedulable"
    | "NotScheduled"
    | "NoDriver"
    | "NotReady"
    | "Relabelled"
    | "WarmingUp";
  severity: "error" | "warning" | "info";
  message: string;
  /** The next step, in words. */
  advice: string;
  /** The names of the functions concerned, if it is about some. */
  functions: string[];
  /** What the set or its functions say, without repeats. */
  evidence: string[];
}

export async function readSet(client: KubeClient, ref: Ref): Promise<SetSnapshot> {
  const set = await client.get(NETWORK_FUNCTION_SET, ref);
  const { items } = await client.list(NETWORK_FUNCTION, { namespace: ref.namespace });
  return { set, functions: ownedBy(set, items) };
}

/** Causes come before their consequences. Empty when every replica is available and nothing is left over. */
export function shortfallsOf({ set, functions }: SetSnapshot, now: Date): Shortfall[] {
  const states = Map.groupBy(functions, (nf) => stateOf(set, nf, now));
  const missing = desiredOf(set) - activeOf(set, functions).length;
  const ofFunctions = Object.entries(FUNCTION_STATES).flatMap(
    ([reason, { condition, says, ...rest }]): Shortfall | Shortfall[] => {
      const alike = states.get(reason as FunctionState) ?? [];
      if (alike.length === 0) return [];
      const said = alike.map(({ status }) => {
        const { reason, message } = status?.conditions?.find(({ type }) => type === condition) ?? {};
        return message || reason || status?.reason || "";
      });
      return {
        ...rest,
        reason: reason as FunctionState,
        message: `${alike.length === 1 ? "1 function is" : `${alike.length} functions are`} ${says}`,
        functions: alike.map(({ metadata }) => metadata.name),
        evidence: [...new Set(said)].filter(Boolean),
      };
    },
  );
  return [...setShortfall(set, missing), ...ofFunctions];
}

function setShortfall(set: NetworkFunctionReplicaSet, missing: number): Shortfall[] {
  const one = (
    reason: Shortfall["reason"],
    message: string,
    advice: string,
    ...evidence: string[]
  ): Shortfall[] => [
    {
      reason,
      severity: reason === "NotReconciled" && set.status ? "warning" : "error",
      message,
      advice,
      functions: [],
      evidence,
    },
  ];
  if (!selectsTemplate(set.spec))
    return one(
      "InvalidSelector",
      "its selector is refused, so it does not scale",
      `spec.selector ${MISMATCH}`,
    );

  const counted = `it has ${desiredOf(set) - missing} of ${desiredOf(set)} functions`;
  const failure = set.status?.conditions?.find(
    ({ type, status }) => type === REPLICA_FAILURE && status === "True",
  );
  if (failure?.reason === "FailedCreate" || failure?.reason === "FailedDelete") {
    const verb = failure.reason === "FailedCreate" ? "create" : "delete";
    const advice = "lift the quota, policy or missing right that refuses it; the controller keeps trying";
    return one(
      failure.reason,
      `${counted}, and the API server refuses to ${verb} more`,
      advice,
      failure.message ?? "",
    );
  }
  if (missing === 0 && set.status?.observedGeneration === set.metadata.generation) return [];
  const advice = `unless it has only just changed, run "kubectl epp watch --controllers networkfunctionreplicaset -n ${set.metadata.namespace}"`;
  return one("NotReconciled", `${counted}, and no controller has caught up with it`, advice);
}

const FUNCTION_STATES = {
  Unschedulable: {
    severity: "error",
    condition: "Scheduled",
    says: "unschedulable: no P4Target fits",
    advice:
      "add a P4Target with room, or correct spec.template.spec.targetSelector and delete these functions",
  },
  NotScheduled: {
    severity: "warning",
    condition: "Scheduled",
    says: "waiting for a P4Target",
    advice: "check that Loom's scheduler runs; kubectl-epp only keeps the number of functions",
  },
  NoDriver: {
    severity: "warning",
    condition: "Ready",
    says: "waiting for the target's driver",
    advice: "check that the driver of the P4Target runs; it alone starts a function and sets Ready",
  },
  NotReady: {
    severity: "error",
    condition: "Ready",
    says: "not Ready, according to the target's driver",
    advice: "see the driver's log, and check that it can fetch and load spec.template.spec.p4File",
  },
  FunctionsFailed: {
    severity: "warning",
    condition: "Ready",
    says: "in phase Failed, and no longer counted",
    advice: "failed functions are replaced but kept; delete them once you know the cause",
  },
  Relabelled: {
    severity: "warning",
    condition: undefined,
    says: "no longer selected, and so not counted",
    advice: "restore their labels, or delete them",
  },
  WarmingUp: {
    severity: "info",
    condition: undefined,
    says: "Ready for less than minReadySeconds",
    advice: "nothing is needed but time",
  },
} as const;

type FunctionState = keyof typeof FUNCTION_STATES;

/** Undefined for a function that is available, or on its way out. */
export function stateOf(
  set: NetworkFunctionReplicaSet,
  nf: NetworkFunction,
  now: Date,
): FunctionState | undefined {
  const { metadata, spec, status } = nf;
  if (metadata.deletionTimestamp) return undefined;
  if (status?.phase === "Failed") return "FunctionsFailed";
  if (!selects(set.spec.selector, metadata.labels)) return "Relabelled";
  if (isFunctionReady(nf)) return untilAvailable(set, nf, now) > 0 ? "WarmingUp" : undefined;
  const conditions = status?.conditions ?? [];
  if (conditions.some(({ type }) => type === "Ready") && spec.targetName) return "NotReady";
  if (spec.targetName) return "NoDriver";
  const reasons = [status?.reason, ...conditions.map(({ reason }) => reason)];
  return reasons.includes("Unschedulable") ? "Unschedulable" : "NotScheduled";
}
