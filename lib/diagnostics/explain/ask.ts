// Asks a picker's pods what they decided. Any of them may be a standby, or may have led earlier, so all are asked.
import { PORTS, pickerName } from "../../cluster/api/names.ts";
import type { KubeClient, Ref } from "../../cluster/kube/client.ts";
import { DEPLOYMENT, labelSelector, POD, type Pod } from "../../cluster/kube/objects.ts";
import { messageOf } from "../../core/failure.ts";
import {
  API_PATHS,
  DECISIONS_KEPT,
  type DecisionReport,
  decisionList,
  decisionReport,
} from "../../picker/report/report.ts";
import { explainRequest, type RequestExplanation } from "./request.ts";

export interface RecentDecisions {
  /** Newest first. */
  requests: RequestExplanation[];
  /** The pods that did not answer. */
  unanswered: { pod: string; reason: string }[];
}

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
  // The API server's proxy turns an escaped slash back into a separator.
  if (id.includes("/")) {
    const { requests, unanswered } = await recentRequests(client, pods, DECISIONS_KEPT);
    return { requests: requests.filter((request) => request.id === id), unanswered };
  }
  return askAll(client, pods, `${API_PATHS.decisions}/${encodeURIComponent(id)}`, (json, status) => {
    if (status === 404) return [];
    const { data } = decisionReport.safeParse(json);
    return data && [data];
  });
}

async function askAll(
  client: KubeClient,
  pods: readonly Pod[],
  path: string,
  read: (json: unknown, status: number) => DecisionReport[] | undefined,
): Promise<RecentDecisions> {
  const { requests, unanswered }: RecentDecisions = { requests: [], unanswered: [] };
  async function ask({ metadata }: Pod): Promise<void> {
    const { status, body } = await client.proxyGet(POD, metadata, PORTS.metrics, path);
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
