import type { NetworkFunctionReplicaSet } from "../../../../controller/network-functions/kinds.ts";
import type { Shortfall } from "../../../../controller/network-functions/shortfall.ts";
import { excerpt, some } from "../../../../core/words.ts";
import type { Check, Severity } from "../../check.ts";
import { byHand, kubectl, on, sh } from "../../shell.ts";

interface JudgedSet {
  set: NetworkFunctionReplicaSet;
  shortfalls: readonly Shortfall[];
}

type Entry = [code: string, severity: Severity, claim: string, explanation: string];

const BY_REASON: Record<Shortfall["reason"], Entry> = {
  InvalidSelector: [
    "EPP901",
    "error",
    "The set's selector matches its template",
    "A set whose selector is empty, or does not match its template's labels, would create functions without end. It is refused, and does not scale.",
  ],
  FailedCreate: [
    "EPP902",
    "error",
    "The set may create functions",
    "A quota, an admission policy or RBAC refuses new NetworkFunctions. The set has the condition ReplicaFailure, which clears when the cause goes.",
  ],
  FailedDelete: [
    "EPP903",
    "error",
    "The set may delete functions",
    "An admission policy or RBAC keeps the set from scaling down. The set has the condition ReplicaFailure, which clears when the cause goes.",
  ],
  NotReconciled: [
    "EPP904",
    "error",
    "A controller keeps the set",
    "The number of functions is wrong, or the status is of an earlier spec. This reconciler is opt-in: the controller needs `--controllers networkfunctionreplicaset`.",
  ],
  Unschedulable: [
    "EPP905",
    "error",
    "A P4Target fits each function",
    "Loom's scheduler found no P4Target that matches the targetSelector and has room. A change to the template reaches only new functions.",
  ],
  NotScheduled: [
    "EPP906",
    "warning",
    "Each function has been given a P4Target",
    "The functions exist, and nothing has assigned them a target. That is the job of Loom's scheduler; kubectl-epp only keeps their number.",
  ],
  NoDriver: [
    "EPP907",
    "warning",
    "A driver has taken up each function",
    "The functions have a target, whose driver has not reported on them. Only that driver runs the P4 program and sets Ready.",
  ],
  NotReady: [
    "EPP908",
    "error",
    "Each function is Ready",
    "The target's driver reports that a function is not Ready. The finding quotes its reason.",
  ],
  FunctionsFailed: [
    "EPP909",
    "warning",
    "No function has failed",
    "A function in phase Failed no longer counts, and is replaced. It is kept so that its cause can be read.",
  ],
  Relabelled: [
    "EPP910",
    "warning",
    "The set selects all of its functions",
    "A function that the set owns has lost a label of the selector. It no longer counts and was replaced, but it still takes room on its target.",
  ],
  WarmingUp: [
    "EPP911",
    "info",
    "Each Ready function is available",
    "A function counts as available once it has been Ready for minReadySeconds.",
  ],
};

export const FUNCTION_CHECKS: readonly Check<JudgedSet>[] = Object.entries(BY_REASON).map(
  ([reason, [code, severity, claim, explanation]]) => ({
    code,
    severity,
    claim,
    explanation,
    run: ({ set, shortfalls }) =>
      shortfalls
        .filter((shortfall) => shortfall.reason === reason)
        .map(({ severity, message, advice, functions: [first, ...others], evidence }) => ({
          severity,
          message: `NetworkFunctionReplicaSet ${set.metadata.name}: ${message}`,
          evidence: [
            first ? `${reason}: ${some([first, ...others])}` : reason,
            ...evidence.slice(0, 3).map((said) => excerpt(said)),
          ],
          fix: [
            byHand(advice),
            first
              ? sh`${kubectl(set.metadata.namespace)} describe networkfunctions.core.loom.io ${first}`
              : on(set, "describe"),
          ],
        })),
  }),
);
