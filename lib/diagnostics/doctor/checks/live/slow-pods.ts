import { percent } from "../../../../core/words.ts";
import type { EndpointReport } from "../../../../picker/report/report.ts";
import { type Check, type Fault, PASS, SKIP, unknown } from "../../check.ts";
import { byHand, kubectl, sh } from "../../shell.ts";
import { peerMedian, podOf, whenReported } from "../signals.ts";

/** Lower finds milder slowness, and more noise. In replays, equal pods seldom measure more than a tenth apart. */
const MAX_SLOWNESS = 1.5;
/** Long prompts alone pass these limits, so they count only where the pod is seen to be overloaded. */
const LATE = [
  { figure: "interTokenMs", name: "between tokens", factor: 2, marginMs: 10 },
  { figure: "ttftMs", name: "to its first token", factor: 4, marginMs: 500 },
] as const;
const FULL_KV = 0.9;

export const slowPods: Check = {
  code: "EPP808",
  severity: "warning",
  claim: "No pod is much slower than its peers",
  explanation: `A throttled GPU, a different GPU or different flags make one pod slow while it stays Ready. The picker then sends it less, so its times can look normal while the pool loses capacity. It is a warning when a pod takes ${MAX_SLOWNESS} times as long over the same work as the median pod of its role and model. A pod with a full KV cache, or with many requests from elsewhere, is also named at twice its peers' time between tokens, or four times their time to first token. Only this picker shows this.`,
  run: whenReported((report, snapshot) => {
    const pool = report.endpoints.filter(({ responses, ejection }) => responses && !ejection);
    if (pool.length < 2) return SKIP;

    const faults = pool.flatMap((endpoint): Fault | Fault[] => {
      const overload = overloadOf(endpoint, pool);
      const evidence = [...slownessOf(endpoint), ...(overload ? latenessOf(endpoint, pool) : [])];
      if (evidence.length === 0) return [];
      return {
        inferred: true,
        message: `${endpoint.name} is much slower than its peers, so the pool serves less`,
        evidence,
        cause: overload ?? "Probably a throttled or weaker GPU, too little CPU, or other engine flags",
        causedBy: [
          ...(overload ? ["EPP805"] : []),
          // It computes what the picker takes for cached.
          ...(endpoint.audit?.trouble?.reason === "fewer-hits" ? ["EPP809"] : []),
        ],
        fix: [
          byHand("compare its node, GPU and flags with those of a peer:"),
          sh`${kubectl(snapshot.namespace)} describe pod ${podOf(snapshot, endpoint)}`,
        ],
      };
    });
    if (faults.length > 0) return faults;
    return pool.some(({ speed }) => speed?.slowness !== undefined)
      ? PASS
      : unknown("no two pods of one role and model have answered enough requests to compare");
  }),
};

function slownessOf({ name, speed, share }: EndpointReport): string[] {
  const slowness = speed?.slowness ?? 1;
  if (slowness < MAX_SLOWNESS) return [];
  return [
    `${name} takes ${slowness.toFixed(1)} times as long as its peers over the same work, and has ${percent(share)} of the recent picks`,
  ];
}

function latenessOf(endpoint: EndpointReport, pool: readonly EndpointReport[]): string[] {
  return LATE.flatMap(({ figure, name, factor, marginMs }) => {
    const own = endpoint.responses?.[figure] ?? 0;
    const usual = peerMedian(endpoint, pool, (peer) => peer.responses?.[figure]) ?? own;
    const isLate = own >= factor * usual && own - usual >= marginMs;
    return isLate
      ? `${endpoint.name} takes ${Math.round(own)} ms ${name}, and its peers ${Math.round(usual)} ms`
      : [];
  });
}

function overloadOf(endpoint: EndpointReport, pool: readonly EndpointReport[]): string | undefined {
  const { kvUsage = 0, running = 0, waiting = 0, inFlight } = endpoint;
  if (kvUsage >= FULL_KV)
    return `Its KV cache is ${percent(kvUsage)} full, so requests wait or are preempted`;
  const others = running + waiting - inFlight;
  if (others > 4 + 2 * (peerMedian(endpoint, pool, (peer) => peer.running) ?? 0))
    return `It has ${others} requests that did not come through this picker`;
  return undefined;
}
