// What each kind's table needs to read besides the objects themselves.
import pLimit from "p-limit";
import type { StoredF5EPP } from "../lib/cluster/api/kinds.ts";
import { PORTS } from "../lib/cluster/api/names.ts";
import type { KubeClient } from "../lib/cluster/kube/client.ts";
import { controllerOf, SERVICE } from "../lib/cluster/kube/objects.ts";
import {
  NETWORK_FUNCTION,
  type NetworkFunctionReplicaSet,
} from "../lib/controller/network-functions/kinds.ts";
import { messageOf } from "../lib/core/failure.ts";
import { API_PATHS, pickerReport } from "../lib/picker/report/report.ts";
import { type LiveReport, pickerRow, type Row, type StatusView, setRow } from "../lib/ui/print/status.ts";

/** More at once and shorter timeouts print sooner, but load the API server and show slow pickers as Unknown. */
const CONCURRENCY = 16;
const PICKER_TIMEOUT_MS = 3000;
/** However many pickers are silent, the table comes soon after this. */
const ALL_PICKERS_MS = 10_000;

export interface StatusTable<T> {
  ifEmpty: string;
  rows(objects: T[]): Promise<(Row & { object: T })[]>;
}

/** Only the wide table asks the pickers, so the plain one costs a single request. */
export function pickerTable(client: KubeClient, view: StatusView): StatusTable<StoredF5EPP> {
  return {
    ifEmpty: ' Make one with "kubectl epp create".',
    rows(epps) {
      const deadline = performance.now() + ALL_PICKERS_MS;
      return pLimit(CONCURRENCY).map(epps, async (object) => {
        const live = view.wide ? await askPicker(client, object, deadline) : undefined;
        return { object, ...pickerRow(object, live, view, new Date()) };
      });
    },
  };
}

async function askPicker(
  client: KubeClient,
  { metadata, status }: StoredF5EPP,
  deadline: number,
): Promise<LiveReport | undefined> {
  const name = status?.refs?.service;
  if (!name || !status.readyReplicas) return undefined;
  if (performance.now() > deadline)
    return { state: "unreadable", reason: "too many pickers are slow to answer; name this one" };
  try {
    const service = { namespace: metadata.namespace, name };
    const answer = await client
      .withTimeout(PICKER_TIMEOUT_MS)
      .proxyGet(SERVICE, service, PORTS.metrics, API_PATHS.state);
    const report = answer.status === 200 ? pickerReport.safeParse(JSON.parse(answer.body)).data : undefined;
    return report
      ? { state: "found", object: report }
      : { state: "unreadable", reason: "it has no report to read, and F5's never does" };
  } catch (error) {
    return { state: "unreadable", reason: messageOf(error) };
  }
}

export function setTable(client: KubeClient, view: StatusView): StatusTable<NetworkFunctionReplicaSet> {
  return {
    ifEmpty: "",
    async rows(sets) {
      const namespaces = [...new Set(sets.map(({ metadata }) => metadata.namespace))];
      if (namespaces.length === 0) return [];
      const { items } = await client.list(NETWORK_FUNCTION, {
        namespace: namespaces.length > 1 ? undefined : namespaces[0],
      });
      const owned = Map.groupBy(items, (nf) => controllerOf(nf)?.uid);
      return sets.map((set) => ({
        object: set,
        ...setRow({ set, functions: owned.get(set.metadata.uid) ?? [] }, view, new Date()),
      }));
    },
  };
}
