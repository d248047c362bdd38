import { F5EPP_KIND, type StoredF5EPP } from "../lib/api/kinds.ts";
import { CannotRun, Invalid } from "../lib/failure.ts";
import type { KubeClient, Scope } from "../lib/kube/client.ts";
import { nearest } from "../lib/schema/problem.ts";
import { describeScope, scopeFor } from "./cluster.ts";

export interface SelectFlags {
  allNamespaces: boolean;
  selector?: string;
}

/** The F5EPPs that NAME, -n, -A and -l choose, and the scope that lists them. */
export async function select(
  client: KubeClient,
  name: string | undefined,
  flags: SelectFlags,
): Promise<{ epps: StoredF5EPP[]; scope: Scope }> {
  if (name && (flags.allNamespaces || flags.selector))
    throw new CannotRun("give either a name, or -A and -l; not both");
  const scope = { ...scopeFor(client, flags), labelSelector: flags.selector };
  if (!name) return { epps: (await client.list(F5EPP_KIND, scope)).items, scope };

  const epp = await client.find(F5EPP_KIND, { namespace: scope.namespace, name });
  if (epp) return { epps: [epp], scope: { ...scope, fieldSelector: `metadata.name=${name}` } };
  const others = (await client.list(F5EPP_KIND, scope)).items.map(({ metadata }) => metadata.name);
  const guess = nearest(name, others);
  const advice = guess ? `did you mean "${guess}"?` : 'list them with "kubectl epp status -A"';
  throw new Invalid(`no F5EPP "${name}" in ${describeScope(scope)}; ${advice}`);
}
