// Who else saw a request: the picker by its decisions, and the model servers by their counters.
import pLimit from "p-limit";
import type { KubeClient } from "../../cluster/kube/client.ts";
import { splitAddress } from "../../core/address.ts";
import type { Read } from "../../core/read.ts";
import { readAtMost } from "../../core/streams.ts";
import { ENGINES } from "../../picker/engines/engines.ts";
import { readLoad, readTotals } from "../../picker/engines/load.ts";
import { API_PATHS, decisionList } from "../../picker/report/report.ts";
import { recentRequests } from "../explain/ask.ts";
import { explainRequest, type RequestExplanation } from "../explain/request.ts";
import { found, itemsOf, objectOf, unreadable } from "../snapshot/inventory.ts";
import { PodReader } from "../snapshot/pod-reader.ts";
import { isReady } from "../snapshot/servers.ts";
import { hasF5EPP, type ServingSnapshot } from "../snapshot/snapshot.ts";
import { tryParse } from "../try-parse.ts";
import { request, type TrialTarget } from "./send.ts";

export interface Counters {
  tokens: number;
  cachedTokens: number | undefined;
}

export interface Witnesses {
  decisions(): Promise<Read<readonly RequestExplanation[], never>>;
  /** By the pod's name. A pod that could not be read is left out. */
  counters(): Promise<ReadonlyMap<string, Counters>>;
  podAt(address: string): string | undefined;
  /** The picker sends the request itself, so its choice is what answers. */
  isProxy?: boolean;
}

/** More finds a request on a busier picker, and costs more to read. */
const RECENT_DECISIONS = 500;
/** Each pod's metrics are read for each request, so a larger pool is not asked. */
const MAX_PODS = 64;
const CONCURRENCY = 16;

export function inCluster(client: KubeClient, snapshot: ServingSnapshot): Witnesses {
  const reader = new PodReader(client);
  const pods = itemsOf(snapshot.serverPods).flatMap(({ pod }) => (isReady(pod) ? [pod] : []));
  const port = snapshot.scrapePort ?? objectOf(snapshot.pool)?.spec.targetPorts[0]?.number ?? 0;
  return {
    async decisions() {
      if (!hasF5EPP(snapshot) || snapshot.vendor === "f5")
        return unreadable("only kubectl-epp's picker keeps its decisions");
      if (snapshot.pickerPods.state === "unreadable") return snapshot.pickerPods;
      const pickers = itemsOf(snapshot.pickerPods).flatMap(({ pod }) => (isReady(pod) ? [pod] : []));
      const { requests, unanswered } = await recentRequests(client, pickers, RECENT_DECISIONS);
      return unanswered[0]
        ? unreadable(`cannot ask the picker ${unanswered[0].pod}: ${unanswered[0].reason}`)
        : found(requests);
    },
    async counters() {
      const entries = await pLimit(CONCURRENCY).map(pods.length > MAX_PODS ? [] : pods, async (pod) => {
        const counters = countersIn(Buffer.from(objectOf(await reader.metrics(pod, port)) ?? ""));
        return counters ? [[pod.metadata.name, counters] as const] : [];
      });
      return new Map(entries.flat());
    },
    podAt: (address) => pods.find(({ status }) => status?.podIP === splitAddress(address)?.ip)?.metadata.name,
  };
}

/** `kubectl epp proxy` serves its decisions beside the models, to its own machine. */
export function atUrl(target: TrialTarget): Witnesses {
  return {
    async decisions() {
      const body = await request(target, `${API_PATHS.decisions}?limit=${RECENT_DECISIONS}`)
        .then((response) => readAtMost(response.body ?? [], 64 << 20))
        .catch(() => undefined);
      const { data } = decisionList.safeParse(tryParse(() => JSON.parse(String(body))));
      return data
        ? found(data.decisions.map((decision) => explainRequest(decision, "")))
        : unreadable("the URL serves no decisions; in a cluster, name the F5EPP too");
    },
    counters: async () => new Map(),
    podAt: () => undefined,
    isProxy: true,
  };
}

function countersIn(page: Buffer): Counters | undefined {
  for (const { series } of Object.values(ENGINES)) {
    const { promptTokens, generatedTokens = 0 } = readLoad(page, series);
    if (promptTokens !== undefined)
      return {
        tokens: promptTokens + generatedTokens,
        cachedTokens: readTotals(page, series).cacheHitTokens,
      };
  }
  return undefined;
}
