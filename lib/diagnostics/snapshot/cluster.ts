import { F5EPP_KIND } from "../../cluster/api/kinds.ts";
import type { KubeClient } from "../../cluster/kube/client.ts";
import { hasCode } from "../../cluster/kube/errors.ts";
import { CONFIG_MAP, CRD, crdNameOf, EVENT, type Kind, type KubeObject } from "../../cluster/kube/objects.ts";
import { Failure } from "../../core/failure.ts";
import type { Inventory, Listing } from "./inventory.ts";
import { CLUSTER_WIDE_KINDS, DEFINED_KINDS, GATEWAY_CLASS, LOCAL_KINDS } from "./kinds.ts";

type Lister = Pick<KubeClient, "list" | "find">;

/** One list for each kind, however many pickers there are. Without a namespace, of all namespaces. */
export async function readInventory(client: Lister, namespace: string | undefined): Promise<Inventory> {
  const reads: [Kind, Promise<Listing>][] = [
    ...LOCAL_KINDS.map((kind): [Kind, Promise<Listing>] => [kind, list(client, kind, namespace)]),
    ...CLUSTER_WIDE_KINDS.map((kind): [Kind, Promise<Listing>] => [
      kind,
      listWidest(client, kind, namespace),
    ]),
    [CRD, getDefinitions(client)],
  ];
  const listings = await Promise.all(reads.map(async ([{ kind }, listing]) => [kind, await listing]));
  return { source: "cluster", listings: Object.fromEntries(listings) };
}

/** Why a read failed, in words that are the same for every object that it failed for. */
export function reasonOf(error: unknown, action: string): string {
  if (!(error instanceof Failure)) throw error;
  return hasCode(error, 403) ? `no permission to ${action}` : `could not ${action}: ${error.message}`;
}

export async function list(client: Lister, kind: Kind, namespace: string | undefined): Promise<Listing> {
  try {
    const fieldSelector = kind === EVENT ? "type=Warning" : undefined;
    const { items } = await client.list(kind, { namespace, fieldSelector }, lighter);
    return { items };
  } catch (error) {
    if (hasCode(error, 404)) return { items: [], kindMissing: true };
    // Without the F5EPPs there is nothing to report on.
    if (kind === F5EPP_KIND) throw error;
    return {
      items: [],
      gap: reasonOf(error, `list ${kind.plural}${namespace ? "" : " across the cluster"}`),
    };
  }
}

async function listWidest(client: Lister, kind: Kind, namespace: string | undefined): Promise<Listing> {
  const wide = await list(client, kind, undefined);
  if (!wide.gap || !namespace || kind === GATEWAY_CLASS) return wide;
  const near = await list(client, kind, namespace);
  // Permission is checked before existence, so only now may the kind turn out to be missing.
  return near.gap || near.kindMissing ? near : { items: near.items, gap: wide.gap, complete: [namespace] };
}

async function getDefinitions(client: Lister): Promise<Listing> {
  let gap: string | undefined;
  const definitions = await Promise.all(
    DEFINED_KINDS.map((kind) =>
      client.find(CRD, { name: crdNameOf(kind) }).catch((error) => {
        gap = reasonOf(error, `get ${CRD.plural}`);
      }),
    ),
  );
  return { items: definitions.flatMap((definition) => (definition ? [lighter(definition)] : [])), gap };
}

/** Field ownership is often most of an object. It tells who writes an F5EPP, and when a ConfigMap changed. */
function lighter<T extends KubeObject>(object: T): T {
  if (object.kind !== F5EPP_KIND.kind && object.kind !== CONFIG_MAP.kind)
    object.metadata.managedFields = undefined;
  return object;
}
