import { F5EPP_KIND } from "../lib/cluster/api/kinds.ts";
import type { KubeClient, ListScope } from "../lib/cluster/kube/client.ts";
import { crdNameOf, groupOf, type Kind, type KubeObject } from "../lib/cluster/kube/objects.ts";
import { NETWORK_FUNCTION_SET } from "../lib/controller/network-functions/kinds.ts";
import { CannotRun, Invalid } from "../lib/core/failure.ts";
import { nearest, suggest } from "../lib/core/schema/problem.ts";
import { describeScope, scopeFor } from "./cluster.ts";

const KINDS: readonly Kind[] = [F5EPP_KIND, NETWORK_FUNCTION_SET];

export interface SelectFlags {
  allNamespaces: boolean;
  selector?: string;
}

/** Reads `NAME` (an F5EPP's), `KIND/NAME`, or the word for every NetworkFunctionReplicaSet. */
export function targetOf(argument: string | undefined): { kind: Kind; name: string | undefined } {
  const spellings = (of: Kind): string[] => {
    const singular = of.kind.toLowerCase();
    return [singular, `${singular}s`, `${singular}.${groupOf(of)}`, of.plural, crdNameOf(of)];
  };
  const [word = "", ...rest] = argument?.split("/") ?? [];
  const kind = KINDS.find((candidate) => spellings(candidate).includes(word.toLowerCase()));
  if (rest.length === 0 && kind !== NETWORK_FUNCTION_SET) return { kind: F5EPP_KIND, name: argument };
  if (kind) return { kind, name: rest.join("/") || undefined };
  throw new CannotRun(
    `"${word}" is not a kind that this command takes; ${suggest(
      word,
      KINDS.map((known) => known.kind.toLowerCase()),
    )}`,
  );
}

/** The objects that NAME, -n, -A and -l choose, and the scope that lists them. */
export async function selectObjects<T extends KubeObject>(
  client: KubeClient,
  kind: Kind<T>,
  name: string | undefined,
  flags: SelectFlags,
): Promise<{ objects: T[]; scope: ListScope }> {
  if (name && (flags.allNamespaces || flags.selector))
    throw new CannotRun("give either a name, or -A and -l; not both");
  const scope = { ...scopeFor(client, flags), labelSelector: flags.selector };
  if (!name) return { objects: (await client.list(kind, scope)).items, scope };

  // Any other name would be read as a different URL.
  const object = /^\w[-.\w]*$/.test(name) && (await client.find(kind, { namespace: scope.namespace, name }));
  if (object) return { objects: [object], scope: { ...scope, fieldSelector: `metadata.name=${name}` } };
  const others = (await client.list(kind, scope)).items.map(({ metadata }) => metadata.name);
  const guess = nearest(name, others);
  const listing = kind.kind === F5EPP_KIND.kind ? "status" : `status ${kind.plural}`;
  const advice = guess ? `did you mean "${guess}"?` : `list them with "kubectl epp ${listing} -A"`;
  throw new Invalid(`no ${kind.kind} "${name}" in ${describeScope(scope)}; ${advice}`);
}
