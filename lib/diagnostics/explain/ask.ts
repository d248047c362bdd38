// Asks a picker's pods what they decided. Any of them may be a standby, or may have led earlier, so all are asked.
import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { PORTS, pickerName } from "../../cluster/api/names.ts";
import type { KubeClient, Ref } from "../../cluster/kube/client.ts";
import { DEPLOYMENT, labelSelector, POD, type Pod } from "../../cluster/kube/objects.ts";
import { messageOf } from "../../core/failure.ts";
import { readAtMost } from "../../core/streams.ts";
import { API_PATHS, type DecisionReport, decisionList, decisionReport } from "../../picker/report/report.ts";
import { explainRequest, type RequestExplanation } from "./request.ts";

export interface RecentDecisions {
  /** Newest first. */
  requests: RequestExplanation[];
  /** The pods that did not answer. */
  unanswered: { pod: string; reason: string }[];
}

const TIMEOUT_MS = 10_000;
const MAX_BYTES = 16 << 20;
const NO_API = "it keeps no decisions: kubectl-epp's picker does, and F5's does not";

export async function runningPickerPods(client: KubeClient, { namespace, name: pool }: Ref): Promise<Pod[]> {
  const deployment = await client.find(DEPLOYMENT, { namespace, name: pickerName(pool) });
  const labels = deployment?.spec.selector.matchLabels;
  if (!labels) return [];
  const { items } = await client.list(POD, { namespace, labelSelector: labelSelector(labels) });
  return items.filter(({ status }) => status?.podIP);
}

export async function recentRequests(
  client: KubeClient,
  pods: readonly Pod[],
  limit: number,
): Promise<RecentDecisions> {
  const { requests, unanswered } = await askAll(
    client,
    pods,
    `${API_PATHS.decisions}?limit=${limit}`,
    (json) => decisionList.safeParse(json).data?.decisions,
  );
  return { requests: requests.slice(0, limit), unanswered };
}

export async function findRequest(
  client: KubeClient,
  pods: readonly Pod[],
  id: string,
): Promise<RecentDecisions> {
  return askAll(client, pods, `${API_PATHS.decisions}/${encodeURIComponent(id)}`, (json, status) => {
    if (status === 404) return [];
    const { data } = decisionReport.safeParse(json);
    return data && [data];
  });
}

/** A picker shows its decisions only on its loopback, which a port-forward reaches. */
async function getFromLoopback(
  client: KubeClient,
  pod: Ref,
  path: string,
): Promise<{ status: number; body: string }> {
  using tunnel = await client.portForward(pod, PORTS.metrics);
  // Unlike fetch, node:http is not sent through HTTP_PROXY.
  const request = get({
    host: "127.0.0.1",
    port: tunnel.port,
    path,
    agent: false,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  try {
    const [response] = (await once(request, "response")) as [IncomingMessage];
    return { status: response.statusCode ?? 0, body: String(await readAtMost(response, MAX_BYTES)) };
  } catch (error) {
    throw new Error(tunnel.failure ?? messageOf(error));
  }
}

async function askAll(
  client: KubeClient,
  pods: readonly Pod[],
  path: string,
  read: (json: unknown, status: number) => DecisionReport[] | undefined,
): Promise<RecentDecisions> {
  const { requests, unanswered }: RecentDecisions = { requests: [], unanswered: [] };
  async function ask({ metadata }: Pod): Promise<void> {
    const { status, body } = await getFromLoopback(client, metadata, path);
    const json = await new Response(body).json().catch(() => undefined);
    const decisions = json === undefined ? undefined : read(json, status);
    if (!decisions) throw new Error(status === 404 || status === 200 ? NO_API : `it answered HTTP ${status}`);
    requests.push(...decisions.map((decision) => explainRequest(decision, metadata.name)));
  }
  await Promise.all(
    pods.map((pod) =>
      ask(pod).catch((error) => unanswered.push({ pod: pod.metadata.name, reason: messageOf(error) })),
    ),
  );
  return { requests: requests.sort((a, b) => b.time.localeCompare(a.time)), unanswered };
}
