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
  const entry = async ({ kind }: Kind, listing: Promise<Listing>) => [kind, await listing];
  const listings = await Promise.all([
    ...LOCAL_KINDS.map((kind) => entry(kind, list(client, kind, namespace))),
    ...CLUSTER_WIDE_KINDS.map((kind) => entry(kind, listWidest(client, kind, namespace))),
    entry(CRD, getDefinitions(client)),
  ]);
  return { source: "cluster", namespace, listings: Object.fromEntries(listings) };
}

/** Why a read failed, in words that are the same for every object that it failed for. */
export function reasonOf(error: unknown, action: string): string {
  if (!(error instanceof Failure)) throw error;
  return hasCode(error, 403) ? `no permission to ${action}` : `could not ${action}: ${error.message}`;
}

export async function list(client: Lister, kind: Kind, namespace: string | undefined): Promise<Listing> {
  try {
    const fieldSelector = kind === EVENT ? "type=Warning" : undefined;
    const { items } = await client.list(kind, { namespace, fieldSelector }, trimManagedFields);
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

export async function listWidest(
  client: Lister,
  kind: Kind,
  namespace: string | undefined,
): Promise<Listing> {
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
  return {
    items: definitions.flatMap((definition) => (definition ? [trimManagedFields(definition)] : [])),
    gap,
  };
}

/** Field ownership is often most of an object. It tells who writes an F5EPP, and when a ConfigMap changed. */
function trimManagedFields<T extends KubeObject>(object: T): T {
  if (object.kind !== F5EPP_KIND.kind && object.kind !== CONFIG_MAP.kind)
    object.metadata.managedFields = undefined;
  return object;
}
