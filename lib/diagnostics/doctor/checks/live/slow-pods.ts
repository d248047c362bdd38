import { percent } from "../../../../core/words.ts";
import type { EndpointReport } from "../../../../picker/report/report.ts";
import { type Check, type Fault, PASS, SKIP, unknown } from "../../check.ts";
import { byHand, kubectl, sh } from "../../shell.ts";
import { peerMedian, podOf, whenReported } from "../signals.ts";

/** Lower limits find milder slowness, and more noise. Time to first token varies by prompt, so it gets more room. */
const LIMITS = [
  { figure: "interTokenMs", name: "between tokens", factor: 2, marginMs: 10 },
  { figure: "ttftMs", name: "to its first token", factor: 4, marginMs: 500 },
] as const;
const FULL_KV = 0.9;

export const slowPods: Check = {
  code: "EPP808",
  severity: "warning",
  claim: "No pod is much slower than its peers",
  explanation:
    "A throttled GPU, a different GPU or different flags make one pod slow while it stays Ready. This compares each pod's recent times with the median of its peers in the same role that serve the same model. It is a warning at twice their time between tokens, or four times their time to first token. The times come from streamed responses, or else from the engine's own histograms. Only this picker shows this.",
  causedBy: ["EPP805"],
  run: whenReported((report, snapshot) => {
    const pool = report.endpoints.filter(({ responses, ejection }) => responses && !ejection);
    if (pool.length < 2) return SKIP;
    const timed = pool.filter(
      ({ responses }) => (responses?.ttftMs ?? responses?.interTokenMs) !== undefined,
    );
    if (timed.length < 2) return unknown("fewer than two pods have answered enough requests to compare");

    const faults = timed.flatMap((endpoint): Fault | Fault[] => {
      const evidence = LIMITS.flatMap(({ figure, name, factor, marginMs }) => {
        const own = endpoint.responses?.[figure] ?? 0;
        const usual = peerMedian(endpoint, timed, (peer) => peer.responses?.[figure]) ?? own;
        const isSlow = own >= factor * usual && own - usual >= marginMs;
        return isSlow
          ? `${endpoint.name} takes ${Math.round(own)} ms ${name}, and its peers ${Math.round(usual)} ms`
          : [];
      });
      if (evidence.length === 0) return [];
      return {
        inferred: true,
        message: `${endpoint.name} is much slower than its peers, so its requests take longer`,
        evidence,
        cause: causeOf(endpoint, timed),
        fix: [
          byHand("compare its node, GPU and flags with those of a peer:"),
          sh`${kubectl(snapshot.namespace)} describe pod ${podOf(snapshot, endpoint)}`,
        ],
      };
    });
    return faults.length > 0 ? faults : PASS;
  }),
};

function causeOf(endpoint: EndpointReport, pool: readonly EndpointReport[]): string {
  const { kvUsage = 0, running = 0, waiting = 0, inFlight } = endpoint;
  if (kvUsage >= FULL_KV)
    return `Its KV cache is ${percent(kvUsage)} full, so requests wait or are preempted`;
  const others = running + waiting - inFlight;
  if (others > 4 + 2 * (peerMedian(endpoint, pool, (peer) => peer.running) ?? 0))
    return `It has ${others} requests that did not come through this picker`;
  return "Probably a throttled or weaker GPU, too little CPU, or other engine flags";
}
