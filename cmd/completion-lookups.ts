import { F5EPP_KIND, INFERENCE_POOL } from "../lib/cluster/api/kinds.ts";
import { type Field, rootFields } from "../lib/cluster/api/reference.ts";
import type { KubeClient } from "../lib/cluster/kube/client.ts";
import { contextNames } from "../lib/cluster/kube/kubeconfig.ts";
import { DEPLOYMENT, type Kind, NAMESPACE } from "../lib/cluster/kube/objects.ts";
import { NETWORK_FUNCTION_SET } from "../lib/controller/network-functions/kinds.ts";
import { poolOf } from "../lib/controller/reconcile/snapshot.ts";
import { summarize } from "../lib/controller/reconcile/status.ts";
import { recentRequests, runningPickerPods } from "../lib/diagnostics/explain/ask.ts";
import type { Candidate, Lookup, Wanted } from "../lib/ui/completion/command-line.ts";
import { clientFor } from "./cluster.ts";

/** Short, because the shell blocks meanwhile. A slower cluster gives no completions. */
const TIMEOUT_MS = 3000;

export async function lookUp(
  lookup: Exclude<Lookup, "files">,
  { flags, operands, typed }: Wanted,
): Promise<Candidate[]> {
  const flag = (name: string): string | undefined => flags[name]?.at(-1);
  const connect = (): Promise<KubeClient> =>
    clientFor({
      kubeconfig: flag("kubeconfig"),
      context: flag("context"),
      namespace: flag("poolNamespace") ?? flag("namespace"),
      as: flag("as"),
      asGroup: flags.asGroup,
      requestTimeout: TIMEOUT_MS,
    });
  async function names(kind: Kind, prefix = ""): Promise<Candidate[]> {
    const client = await connect();
    const namespace = kind === NAMESPACE ? undefined : client.defaultNamespace;
    const { items } = await client.list(kind, { namespace });
    return items.map(({ metadata }) => ({ value: prefix + metadata.name }));
  }

  switch (lookup) {
    case "namespaces":
      return names(NAMESPACE);
    case "pools":
      return names(INFERENCE_POOL);
    case "workloads":
      return names(DEPLOYMENT, "deployment/");
    case "pickers": {
      const client = await connect();
      const { items } = await client.list(F5EPP_KIND, { namespace: client.defaultNamespace });
      return items.map((epp) => ({ value: epp.metadata.name, description: summarize(epp).word }));
    }
    case "replicaSets":
      return names(NETWORK_FUNCTION_SET, `${NETWORK_FUNCTION_SET.kind.toLowerCase()}/`);
    case "requests":
      return requestIds(await connect(), operands[0]);
    case "contexts":
      return (await contextNames({ kubeconfig: flag("kubeconfig") })).map((value) => ({ value }));
    case "codes": {
      const { CODES } = await import("../lib/diagnostics/doctor/catalogue.ts");
      return CODES.map(({ code, claim }) => ({ value: code, description: claim }));
    }
    case "fields":
      return fieldsAround(typed, rootFields()).map(({ path, description }) => ({ value: path, description }));
  }
}

async function requestIds(client: KubeClient, name: string | undefined): Promise<Candidate[]> {
  if (!name) return [];
  const epp = await client.get(F5EPP_KIND, { namespace: client.defaultNamespace, name });
  const { requests } = await recentRequests(client, await runningPickerPods(client, poolOf(epp)), 20);
  return requests.map(({ id, targetModel }) => ({ value: id, description: targetModel }));
}

/** One level at a time. A lone match brings its own fields, which keeps the shell from ending the word. */
function fieldsAround(typed: string, fields: readonly Field[]): Field[] {
  const parent = fields.find(({ path }) => typed.startsWith(`${path}.`));
  if (parent) return fieldsAround(typed, parent.fields);
  const matches = fields.filter(({ path }) => path.startsWith(typed));
  return matches.length === 1 ? matches.flatMap((field) => [field, ...field.fields]) : matches;
}
