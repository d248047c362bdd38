import { parseDuration } from "../../../../core/duration.ts";
import { staleAfterMs } from "../../../../picker/config/generate.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, SKIP, type Verdict } from "../../check.ts";
import { byHand, kubectl, sh } from "../../shell.ts";
import { firstFew, noEvidence } from "../signals.ts";

export const scrapes: Check = {
  code: "EPP801",
  severity: "warning",
  claim: "The picker has fresh metrics from every pod",
  explanation:
    "A pod whose metrics are late or unreadable is scored without its load. This picker reports each pod's latest scrape. For F5's, a few pods are asked through the API server on the same port. It is an error when no pod can be read.",
  causedBy: ["EPP401", "EPP402", "EPP403", "EPP404", "EPP405", "EPP411", "EPP420", "EPP241"],
  run(snapshot) {
    const report = objectOf(snapshot.report);
    if (!report) return fromOutside(snapshot);
    if (report.endpoints.length === 0) return SKIP;
    const limit = staleAfterMs(parseDuration(snapshot.spec.server.refreshMetricsInterval));
    // One failed scrape between good ones is no fault, and a pod that has just joined has had none.
    const stale = report.endpoints.flatMap(({ name, scrape: { ageMs, trouble } }) => {
      if (ageMs === undefined ? !trouble : ageMs <= limit) return [];
      const age = ageMs === undefined ? "was never read" : `was last read ${Math.round(ageMs / 1000)}s ago`;
      return [{ name, seen: `${name} ${age}${trouble ? `: ${trouble.message}` : ""}` }];
    });
    return verdict(snapshot, stale, report.endpoints.length, false);
  },
};

function fromOutside(snapshot: PickerSnapshot): Verdict {
  const asked = itemsOf(snapshot.serverPods).filter(
    ({ metrics }) => metrics && metrics.state !== "unreadable",
  );
  const failed = asked.flatMap(({ pod: { metadata }, metrics }) =>
    metrics?.state === "failed" ? [{ name: metadata.name, seen: `${metadata.name}: ${metrics.reason}` }] : [],
  );
  if (failed.length === 0 && (asked.length === 0 || snapshot.vendor !== "f5")) return noEvidence(snapshot);
  return verdict(snapshot, failed, asked.length, true);
}

function verdict(
  { namespace, scrapePort }: PickerSnapshot,
  stale: { name: string; seen: string }[],
  total: number,
  inferred: boolean,
): Verdict {
  const [first] = stale;
  if (!first) return PASS;
  const isAll = stale.length === total;
  const path = `/api/v1/namespaces/${namespace}/pods/${first.name}:${scrapePort}/proxy/metrics`;
  return {
    severity: isAll ? "error" : "warning",
    inferred,
    message: isAll
      ? "The picker can read no pod's metrics, so it routes without knowing the load"
      : `The picker has no fresh metrics from ${stale.length} of ${total} pods, so it does not know their load`,
    evidence: firstFew(stale.map(({ seen }) => seen)),
    fix: [
      byHand(
        "see what the pod answers; if the metrics are on another port, set spec.server.modelServerMetricsPort:",
      ),
      sh`${kubectl()} get --raw ${path}`,
    ],
  };
}
