import { F5EPP_KIND, INFERENCE_POOL } from "../lib/api/kinds.ts";
import type { Candidate, Lookup, Wanted } from "../lib/completion/command-line.ts";
import type { KubeClient } from "../lib/kube/client.ts";
import { DEPLOYMENT, type Kind } from "../lib/kube/objects.ts";
import { summarize } from "../lib/print/status.ts";
import { clientFor } from "./cluster.ts";

/** Someone is waiting at a prompt. */
const TIMEOUT_MS = 3000;

const NAMESPACE: Kind = { apiVersion: "v1", kind: "Namespace", plural: "namespaces" };

export async function lookUp(lookup: Lookup, { flags }: Wanted): Promise<Candidate[]> {
  const flag = (name: string): string | undefined => flags[name]?.at(-1);
  const connect = (): KubeClient =>
    clientFor({
      kubeconfig: flag("kubeconfig"),
      context: flag("context"),
      namespace: flag("poolNamespace") ?? flag("namespace"),
      as: flag("as"),
      asGroup: flags.asGroup,
      requestTimeout: TIMEOUT_MS,
    });
  async function names(kind: Kind, prefix = ""): Promise<Candidate[]> {
    const client = connect();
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
      const client = connect();
      const { items } = await client.list(F5EPP_KIND, { namespace: client.defaultNamespace });
      return items.map((epp) => ({ value: epp.metadata.name, description: summarize(epp).word }));
    }
    default:
      return [];
  }
}
