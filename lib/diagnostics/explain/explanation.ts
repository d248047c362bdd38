import type { StoredF5EPP } from "../../cluster/api/kinds.ts";
import { CONDITION_TYPES } from "../../cluster/api/status.ts";
import { keyOf } from "../../cluster/kube/objects.ts";
import { summarize } from "../../controller/reconcile/status.ts";
import type { Diagnosis, Finding, NotChecked } from "../doctor/finding.ts";
import { redact } from "../snapshot/redact.ts";
import type { PickerSnapshot } from "../snapshot/snapshot.ts";
import type { NodeState, TreeNode } from "./node.ts";
import { type RoutingExplanation, routingOf } from "./routing.ts";
import { type ResolvedSetting, settingsOf } from "./settings.ts";
import { objectTree } from "./tree.ts";

export interface Link {
  type: string;
  status: "True" | "False" | "Unknown";
  reason?: string;
  message?: string;
  since?: string;
  /** On the first condition that is not True: what doctor found behind it. */
  cause?: { code: string; message: string };
}

/** These fields are those of `explain NAME -o json`. */
export interface Explanation {
  name: string;
  namespace: string;
  /** Where the picker was asked, if not through a cluster. */
  url?: string;
  verdict: string;
  health: NodeState;
  conditions: Link[];
  tree: TreeNode[];
  settings: ResolvedSetting[];
  routing: RoutingExplanation;
  findings: Finding[];
  notChecked: NotChecked[];
}

export function explainPicker(snapshot: PickerSnapshot, { findings, notChecked }: Diagnosis): Explanation {
  const { epp, namespace } = snapshot;
  const conditions = conditionChain(epp, findings);
  return {
    name: epp.metadata.name,
    namespace,
    ...verdictOf(epp, conditions, findings, notChecked.length),
    conditions,
    tree: objectTree(snapshot, findings),
    settings: settingsOf(snapshot),
    routing: routingOf(snapshot),
    findings,
    notChecked,
  };
}

export function conditionChain({ status }: StoredF5EPP, findings: readonly Finding[] = []): Link[] {
  const chain = CONDITION_TYPES.map((type): Link => {
    const stored = status?.conditions?.find((condition) => condition.type === type);
    if (!stored) return { type, status: "Unknown" };
    const { reason, message, lastTransitionTime: since } = stored;
    return { type, status: stored.status, reason, message: message && redact(message), since };
  });
  const unmet = chain.find((link) => link.status !== "True");
  const cause = causeOfFailure(findings);
  if (unmet && cause) unmet.cause = { code: cause.code, message: cause.cause ?? cause.message };
  return chain;
}

/** Checks of the controller and the conditions are numbered from 100, and may be folded into a deeper cause. */
function causeOfFailure(findings: readonly Finding[]): Finding | undefined {
  return findings.find(
    ({ severity, code, explains }) =>
      severity !== "info" && [code, ...explains].some((each) => each.startsWith("EPP1")),
  );
}

function verdictOf(
  epp: StoredF5EPP,
  conditions: readonly Link[],
  findings: readonly Finding[],
  unchecked: number,
): Pick<Explanation, "verdict" | "health"> {
  const subject = `F5EPP ${keyOf(epp.metadata)}`;
  const unmet = conditions.find(({ status }) => status !== "True");
  if (unmet) {
    const state = unmet.reason ? `is not ${unmet.type}` : "has not been reconciled";
    const why = causeOfFailure(findings)?.message ?? (unmet.message || summarize(epp).why || unmet.reason);
    return { health: "error", verdict: `${subject} ${state}: ${asClause(why ?? "it has no status")}.` };
  }
  const [worst] = findings;
  if (worst && worst.severity !== "info")
    return { health: worst.severity, verdict: `${subject} is Available, but ${asClause(worst.message)}.` };
  const proviso = unchecked > 0 ? " in what could be checked" : "";
  return { health: "ok", verdict: `${subject} is Available, and nothing is wrong${proviso}.` };
}

const NAMES =
  /^(Secret|Service|Deployment|Gateway|Role|Istio|Envoy|Dynamo|Hugging|Kubernetes|Accepted|Programmed)$/;

/** A sentence as part of another. A name that starts it keeps its capital. */
export function asClause(sentence: string): string {
  return sentence
    .replace(/^[A-Z][a-z]*\b/, (word) => (NAMES.test(word) ? word : word.toLowerCase()))
    .replace(/\.$/, "");
}
