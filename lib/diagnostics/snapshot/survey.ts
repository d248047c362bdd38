import { F5EPP_KIND, INFERENCE_POOL } from "../../cluster/api/kinds.ts";
import { ATTACHMENT_KINDS } from "../../cluster/api/objectives.ts";
import { type KubeObject, keyOf, SERVICE } from "../../cluster/kube/objects.ts";
import { nearest } from "../../core/schema/problem.ts";
import { type Assembler, CLAIMANTS } from "./assemble.ts";
import { found, itemsOf, objectOf } from "./inventory.ts";
import { salvageSpec } from "./salvage.ts";
import type { ClusterSnapshot } from "./snapshot.ts";
import { unpooledServers } from "./unpooled.ts";

/** `only` holds the pools, as `namespace/name`, of pickers that were chosen by name or label. */
export function clusterSnapshotOf(assembler: Assembler, only?: ReadonlySet<string>): ClusterSnapshot {
  const { catalog, platform, inventory } = assembler;
  const pools = itemsOf(catalog.all(INFERENCE_POOL));
  const poolsByNamespace = Map.groupBy(pools, ({ metadata }) => metadata.namespace);
  const isClaimed = (ref: KubeObject["metadata"]): boolean =>
    catalog.byIndex(CLAIMANTS, keyOf(ref)).length > 0;

  const attachments = ATTACHMENT_KINDS.map((kind) => catalog.all(kind));
  const orphans = attachments.flatMap(itemsOf).flatMap((object) => {
    const { namespace } = object.metadata;
    const ref = { namespace, name: object.spec?.poolRef?.name ?? "" };
    const { state } = catalog.get(INFERENCE_POOL, ref);
    if (state === "found" || isClaimed(ref)) return [];
    const epp = objectOf(catalog.get(F5EPP_KIND, ref));
    const meant = epp
      ? salvageSpec(epp).spec.poolRef.name
      : nearest(
          ref.name,
          (poolsByNamespace.get(namespace) ?? []).map(({ metadata }) => metadata.name),
        );
    // In files the pool may simply be elsewhere, unless a name that is there comes close.
    if (state === "unreadable" && !meant) return [];
    return !only || only.has(keyOf({ namespace, name: meant ?? "" })) ? [{ object, meant }] : [];
  });
  const unread = platform.source === "cluster" && attachments.find(({ state }) => state === "unreadable");

  const unclaimed = (only ? [] : pools).filter(({ metadata }) => !isClaimed(metadata));

  return {
    ...platform,
    epps: catalog.all(F5EPP_KIND),
    unclaimedPools: unclaimed.map((pool) => {
      const ref = { namespace: pool.metadata.namespace, name: pool.spec.endpointPickerRef?.name ?? "" };
      return { pool, service: catalog.get(SERVICE, ref) };
    }),
    orphans: orphans.length === 0 && unread && unread.state === "unreadable" ? unread : found(orphans),
    others: [
      ...unclaimed.map(({ metadata: { namespace = "", name } }) => assembler.gatherPool(namespace, name)),
      ...(only ? [] : unpooledServers(catalog, inventory.namespace)).map((group) =>
        assembler.gatherServers(group),
      ),
    ],
    rejected: inventory.rejected ?? [],
    standalone: inventory.standalone ?? [],
    namespace: inventory.namespace,
    isNarrowed: only !== undefined,
  };
}
