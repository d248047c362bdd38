import { F5EPP_KIND, type StoredF5EPP } from "../lib/cluster/api/kinds.ts";
import type { KubeClient } from "../lib/cluster/kube/client.ts";
import type { Kind, KubeObject, Pod } from "../lib/cluster/kube/objects.ts";
import { NETWORK_FUNCTION_SET } from "../lib/controller/network-functions/kinds.ts";
import { readSet } from "../lib/controller/network-functions/shortfall.ts";
import { poolOf } from "../lib/controller/reconcile/snapshot.ts";
import { CannotRun, Invalid } from "../lib/core/failure.ts";
import { diagnose } from "../lib/diagnostics/doctor/diagnose.ts";
import {
  findRequest,
  type RecentDecisions,
  recentRequests,
  runningPickerPods,
} from "../lib/diagnostics/explain/ask.ts";
import { explainPicker } from "../lib/diagnostics/explain/explanation.ts";
import { explainSet } from "../lib/diagnostics/explain/replica-set.ts";
import { Assembler } from "../lib/diagnostics/snapshot/assemble.ts";
import { readInventory } from "../lib/diagnostics/snapshot/cluster.ts";
import { observe } from "../lib/diagnostics/snapshot/observe.ts";
import { DECISIONS_KEPT } from "../lib/picker/report/report.ts";
import { explanationLines } from "../lib/ui/print/explanation.ts";
import { setLines } from "../lib/ui/print/replica-set-explanation.ts";
import { requestLines, requestListLines } from "../lib/ui/print/request.ts";
import { clientFor } from "./cluster.ts";
import { connectionOf } from "./doctor-sources.ts";
import type { Answer, ExplainFlags } from "./explain.ts";
import { note } from "./output.ts";
import { selectObjects, targetOf } from "./select.ts";

export async function explainLive(subject: string, flags: ExplainFlags): Promise<Answer> {
  const { kind, name } = targetOf(subject);
  const aboutRequests = flags.requests || flags.request !== undefined;
  if (!name) throw new CannotRun(`explain takes one object; write ${kind.kind.toLowerCase()}/NAME`);
  if (aboutRequests && kind !== F5EPP_KIND) throw new CannotRun("--request and --requests need an F5EPP");
  const client = await clientFor(flags);
  const find = async <T extends KubeObject>(of: Kind<T>): Promise<T> =>
    (await selectObjects(client, of, name, { allNamespaces: false })).objects[0] as T;
  const now = new Date();

  if (kind === NETWORK_FUNCTION_SET) {
    const value = explainSet(await readSet(client, (await find(NETWORK_FUNCTION_SET)).metadata), now);
    return { value, lines: (width) => setLines(value, now, width) };
  }
  const epp = await find(F5EPP_KIND);
  if (flags.request !== undefined) return oneRequest(client, epp, flags.request.trim());
  if (flags.requests) return someRequests(client, epp, flags.limit);

  const assembler = new Assembler(await readInventory(client, epp.metadata.namespace), now);
  const snapshot = assembler.gather(epp, await observe(client, [assembler.gather(epp)]));
  const value = explainPicker(snapshot, diagnose(snapshot, connectionOf(flags)));
  return { value, lines: (width) => explanationLines(value, now, width) };
}

async function oneRequest(client: KubeClient, epp: StoredF5EPP, id: string): Promise<Answer> {
  if (/^\.*$/.test(id)) throw new CannotRun("--request needs a request's id; list them with --requests");
  const [value] = (await ask(client, epp, (pods) => findRequest(client, pods, id))).requests;
  if (value) return { value, lines: (width) => requestLines(value, width) };
  throw new Invalid(
    `the picker knows no request "${id}" among its latest ${DECISIONS_KEPT}; list them with --requests`,
  );
}

async function someRequests(client: KubeClient, epp: StoredF5EPP, limit: number): Promise<Answer> {
  const value = await ask(client, epp, (pods) => recentRequests(client, pods, limit));
  if (value.requests.length === 0) note("The picker has had no request since it started.");
  return { value, lines: () => (value.requests.length > 0 ? requestListLines(value.requests) : []) };
}

async function ask(
  client: KubeClient,
  epp: StoredF5EPP,
  question: (pods: Pod[]) => Promise<RecentDecisions>,
): Promise<RecentDecisions> {
  const { name, namespace } = epp.metadata;
  const pods = await runningPickerPods(client, poolOf(epp));
  if (pods.length === 0)
    throw new Invalid(`no picker pod is running; "kubectl epp explain ${name} -n ${namespace}" says why`);
  const recent = await question(pods);
  const failures = recent.unanswered.map(({ pod, reason }) => `cannot ask the picker ${pod}: ${reason}`);
  if (failures.length === pods.length) throw new CannotRun(failures.join("\n"));
  for (const failure of failures) note(`warning: ${failure}`);
  return recent;
}
