import type { KubeObject } from "../../cluster/kube/objects.ts";
import type { ProxyReport } from "../../picker/report/proxy-report.ts";
import { type Check, type Fault, PASS, SKIP } from "../doctor/check.ts";
import { rendererAnswers, rendererNeeded } from "../doctor/checks/hugging-face/renderer.ts";
import { weakerAffinity } from "../doctor/checks/live/balance.ts";
import { LIVE_CHECKS } from "../doctor/checks/live/checks.ts";
import { endpointsIdentified, tokenizerLoaded } from "../doctor/checks/live/standalone.ts";
import { mergeDiagnoses } from "../doctor/diagnose.ts";
import type { Diagnosis } from "../doctor/finding.ts";
import { judge } from "../doctor/judge.ts";
import { byHand, type Shell, sh } from "../doctor/shell.ts";
import { type PoolReport, snapshotOfPool } from "./pool-snapshot.ts";

const TOKENIZER =
  "give the engine's own tokenizer with --tokenizer, and its block size with --block-size if that differs";

/** The live checks' own fixes are for a cluster. These replace them, by code; the other checks' hold as they are. */
const adviceFor = (pool: PoolReport): Record<string, string> => ({
  EPP361: "start vLLM with --enable-scale-out, and the proxy with --renderer pods",
  EPP801:
    "check that the server is up; SGLang needs --enable-metrics, and metrics on another port need HOST:PORT?metrics-port=PORT",
  EPP802: "start the engine with --kv-events-config, and name its port as HOST:PORT?events-port=PORT",
  EPP803: TOKENIZER,
  EPP805: `if the server itself is not slow, ${weakerAffinity(pool)} in a pool.yaml, given with --config-file`,
  EPP806:
    "add model servers, or raise the thresholds of utilization-detector in a pool.yaml, given with --config-file",
  EPP807: "read that server's own log; if it is asleep, send it POST /wake_up",
  EPP808: "compare its GPU and flags with those of a peer",
  EPP809: `${TOKENIZER}; turn on its prefix caching, and send all traffic through the proxy`,
});

/** `pools` are those of the report that are asked about. */
export function diagnosePools(url: string, report: ProxyReport, pools: readonly PoolReport[]): Diagnosis {
  const about = (kind: string, name: string): KubeObject => ({ apiVersion: "", kind, metadata: { name } });
  return mergeDiagnoses([
    judge([endpointsIdentified], report, { object: about("Proxy", url), pickers: [], connection: [] }),
    ...pools.map((pool) => {
      const advice = adviceFor(pool);
      const checks = [
        { ...tokenizerLoaded, run: () => tokenizerLoaded.run(pool) },
        ...[rendererNeeded, rendererAnswers, ...LIVE_CHECKS].map((check) =>
          withoutCluster(check, advice[check.code], url),
        ),
      ];
      return judge(checks, snapshotOfPool(pool), {
        object: about("Pool", pool.pool),
        pickers: [pool.pool],
        connection: [],
      });
    }),
  ]);
}

function withoutCluster(check: Check, advice: string | undefined, url: string): Check {
  const fix: Shell[] | undefined = advice ? [byHand(advice), sh`kubectl epp status --url ${url}`] : undefined;
  const adapt = ({ object: _, path: __, ...fault }: Fault): Fault => ({ ...fault, fix: fix ?? fault.fix });
  return {
    ...check,
    run(snapshot) {
      const verdict = check.run(snapshot);
      return verdict === PASS || verdict === SKIP || "unknown" in verdict
        ? verdict
        : [verdict].flat().map(adapt);
    },
  };
}
