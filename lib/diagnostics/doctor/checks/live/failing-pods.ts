import { splitAddress } from "../../../../core/address.ts";
import { percent, some } from "../../../../core/words.ts";
import type { EndpointReport } from "../../../../picker/report/report.ts";
import { type Check, type Fault, SKIP } from "../../check.ts";
import { byHand, kubectl, sh } from "../../shell.ts";
import { firstFew, MIN_REQUESTS, peerMedian, podOf, whenReported } from "../signals.ts";

/** Lower limits find a failing pod sooner, but also report stray failures and a client's bad requests. */
const MAX_ERROR_RATE = 0.2;
const MAX_REJECTION_GAP = 0.5;

const CAUSES: Record<string, string> = {
  "server-error":
    "The engine has probably crashed behind its HTTP server, as after a CUDA error or a lack of GPU memory",
  unavailable: "The engine is restarting or overloaded, or a NetworkPolicy keeps the gateway from the pod",
  "connection-refused":
    "The engine has exited or is still starting, and the pod's readiness probe does not notice",
  "not-found": "The pod lacks the route that clients use, or its model was unloaded",
  "stream-error": "The engine fails while it generates, as with a faulty GPU or a failed KV transfer",
  "no-response": "The engine is stuck, as when one of its GPUs or workers hangs",
  cancelled: "The pod breaks off its responses, or is so slow that clients leave",
  asleep: "Something called the engine's /sleep, and not its /wake_up",
  rejected:
    "It was probably started with other flags than its peers: an API key, --max-model-len or a chat template",
  "missing-model": "It serves another model than its peers, or lacks an adapter or an alias",
};

interface Failing {
  endpoint: EndpointReport;
  reason: string;
  seen: string;
}

export const failingPods: Check = {
  code: "EPP807",
  severity: "error",
  claim: "Every pod answers the requests that it gets",
  explanation: `A pod can be Ready and still fail, hang or sleep. The picker ejects such a pod and tries it again now and then, so clients may hardly notice, but its GPUs serve nothing. This reports each pod that is ejected, fails ${percent(MAX_ERROR_RATE)} of its recent requests, or refuses many more than its peers do. A sleeping pod, and one that only refuses requests, is a warning. Only this picker shows this.`,
  run: whenReported((report, snapshot) => {
    const { endpoints } = report;
    if (!endpoints.some(({ responses }) => responses)) return SKIP;
    const failing = endpoints.flatMap((endpoint) => failureOf(endpoint, endpoints) ?? []);
    return [...Map.groupBy(failing, ({ reason }) => reason)].map(([reason, alike]): Fault => {
      const names = alike.map(({ endpoint }) => endpoint.name);
      const isAll = alike.length === endpoints.length;
      const isEjected = alike.every(({ endpoint }) => endpoint.ejection);
      const isMild = ["asleep", "rejected", "missing-model"].includes(reason) && !isAll;
      const who = isAll ? "Every pod is" : `${some(names)} ${names.length > 1 ? "are" : "is"}`;
      const effect = isEjected && !isAll ? "the pool has less capacity" : "clients get errors";
      const { endpoint } = alike[0] as Failing;
      const pod = podOf(snapshot, endpoint);
      const wakeUp = `/api/v1/namespaces/${snapshot.namespace}/pods/${pod}:${splitAddress(endpoint.address)?.port}/proxy/wake_up`;
      return {
        severity: isMild ? "warning" : "error",
        inferred: reason !== "asleep",
        message: `${who} ${reason === "asleep" ? "asleep" : "failing requests"}, so ${effect}`,
        evidence: firstFew(alike.map(({ seen }) => seen)),
        cause:
          isAll && endpoints.length > 1 && !isEjected
            ? "The requests themselves, or something that all pods share, such as the gateway's way to them"
            : CAUSES[reason],
        fix:
          reason === "asleep"
            ? [
                byHand("Unless it is meant to sleep, and should leave the pool:"),
                sh`${kubectl()} create --raw ${wakeUp} -f /dev/null`,
              ]
            : [sh`${kubectl(snapshot.namespace)} logs ${pod} --all-containers --tail=100`],
      };
    });
  }),
};

function failureOf(endpoint: EndpointReport, pool: readonly EndpointReport[]): Failing | undefined {
  const { name, ejection, missingModels = [], responses } = endpoint;
  const { total = 0, errors = {}, errorRate = 0, rejectionRate = 0 } = responses ?? {};
  const failing = (reason: string, seen: string): Failing => ({ endpoint, reason, seen: `${name} ${seen}` });
  if (ejection)
    return failing(
      ejection.reason,
      `was ejected ${Math.round(ejection.ageMs / 1000)}s ago: ${ejection.message}`,
    );
  if (missingModels.length > 0)
    return failing("missing-model", `answers 404 for ${some(missingModels)}, which its peers serve`);
  if (total < MIN_REQUESTS) return undefined;
  if (errorRate >= MAX_ERROR_RATE) {
    const [[reason] = ["server-error"]] = Object.entries(errors)
      .filter(([reason]) => reason !== "cancelled" && reason !== "rejected")
      .sort((a, b) => b[1] - a[1]);
    return failing(reason, `failed ${percent(errorRate)} of its recent requests, mostly with ${reason}`);
  }
  const usual = peerMedian(endpoint, pool, (peer) => peer.responses?.rejectionRate);
  if (usual === undefined || rejectionRate - usual < MAX_REJECTION_GAP) return undefined;
  return failing(
    "rejected",
    `answered ${percent(rejectionRate)} of its recent requests with a 4xx, and its peers ${percent(usual)}`,
  );
}
