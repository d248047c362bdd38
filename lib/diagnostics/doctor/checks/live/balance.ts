import { percent } from "../../../../core/words.ts";
import { ENGINES } from "../../../../picker/engines/engines.ts";
import { readLoad } from "../../../../picker/engines/load.ts";
import { roleOf } from "../../../../picker/engines/roles.ts";
import type { PickerReport } from "../../../../picker/report/report.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, SKIP } from "../../check.ts";
import { byHand, kubectlEpp, sh } from "../../shell.ts";
import { serversOf } from "../engine/servers.ts";
import { MIN_REQUESTS, noEvidence } from "../signals.ts";

const MAX_SHARE = 0.9;
/** Lower finds a hot pod sooner, but takes the queue of an ordinary burst for one. */
const LONG_QUEUE = 8;

interface PodLoad {
  name: string;
  waiting?: number;
  share?: number;
}

export const balance: Check = {
  code: "EPP805",
  severity: "warning",
  claim: "No pod takes the load while others are free",
  explanation: `A shared system prompt can draw every request to the pod that first cached it. It is a warning when ${LONG_QUEUE} or more requests wait at one pod while no other has a queue. A pod with ${percent(MAX_SHARE)} of the recent picks and no queue is only noted: under light load that is what cache routing is for.`,
  causedBy: ["EPP401", "EPP404", "EPP405", "EPP411", "EPP801"],
  run(snapshot) {
    const report = objectOf(snapshot.report);
    const pods = report?.endpoints.filter(({ role }) => !isPrefill(role, snapshot)) ?? sampled(snapshot);
    if (pods.length < 2) return report || pods.length === 1 ? SKIP : noEvidence(snapshot);
    const [busiest, next] = pods.toSorted((a, b) => (b.waiting ?? 0) - (a.waiting ?? 0));
    const isQueued = (busiest?.waiting ?? 0) >= LONG_QUEUE && next?.waiting === 0;
    const favoured = pods.find(
      ({ share = 0 }) => share >= MAX_SHARE && (report?.requests.routed ?? 0) >= 5 * MIN_REQUESTS,
    );
    const pod = isQueued ? busiest : favoured;
    if (!pod) return PASS;

    const { namespace, epp } = snapshot;
    const share = pod.share === undefined ? "" : `${percent(pod.share)} of the recent picks and `;
    return {
      severity: isQueued ? "warning" : "info",
      inferred: !report,
      message: isQueued
        ? "Requests wait at one pod while the others have no queue"
        : "One pod takes nearly every request",
      evidence: [`${pod.name} has ${share}${pod.waiting ?? 0} requests waiting, among ${pods.length} pods`],
      fix: [
        byHand(`if the pod itself is not slow, ${weakerAffinity(report)} in spec.eppConfig.config`),
        sh`${kubectlEpp(namespace)} explain ${epp.metadata.name}`,
      ],
    };
  },
};

/** The setting that spreads a popular prefix sooner. Where `first-token-scorer` runs, the prefix's own weight only breaks ties. */
export function weakerAffinity(report: PickerReport | undefined): string {
  return report?.scorers.some(({ name }) => name === "first-token-scorer")
    ? "lower recomputeCost of first-token-scorer"
    : "lower the weight of the prefix scorer";
}

/** Prefill pods queue by another measure. */
function isPrefill(role: string | undefined, { spec }: PickerSnapshot): boolean {
  return spec.mode === "disaggregated" && !roleOf({ "llm-d.ai/role": role ?? "" }).decode;
}

/** The few pods whose metrics were fetched. */
export function sampled(snapshot: PickerSnapshot): (PodLoad & { kvUsage?: number })[] {
  return serversOf(snapshot)
    .filter(({ labels }) => !isPrefill(roleOf(labels).label, snapshot))
    .flatMap(({ pods }) => pods)
    .flatMap(({ pod, metrics }) => {
      const page = objectOf(metrics);
      return page
        ? [{ name: pod.metadata.name, ...readLoad(Buffer.from(page), ENGINES[snapshot.spec.engine].series) }]
        : [];
    });
}
