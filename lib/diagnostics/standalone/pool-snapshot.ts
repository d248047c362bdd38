// Checks and screens read a picker through an F5EPP. A pool with no cluster gets one that says what it reports.
import { ENGINE_NAMES } from "../../cluster/api/choices.ts";
import { F5EPP_KIND, type StoredF5EPP } from "../../cluster/api/kinds.ts";
import { typeMeta } from "../../cluster/kube/objects.ts";
import { Invalid } from "../../core/failure.ts";
import { suggest } from "../../core/schema/problem.ts";
import type { ProxyReport } from "../../picker/report/proxy-report.ts";
import { Assembler } from "../snapshot/assemble.ts";
import { inventoryOf } from "../snapshot/inventory.ts";
import { ALL_KINDS } from "../snapshot/kinds.ts";
import type { PickerSnapshot } from "../snapshot/snapshot.ts";

export type PoolReport = ProxyReport["pools"][number];

/** Stands where a namespace would. */
export const POOLS_SCOPE = "pools";

export function standInFor({ pool: name, engine, mode, blockSize, endpoints }: PoolReport): StoredF5EPP {
  const spec = { poolRef: { name: "pool" }, engine, mode, blockSize, replicas: endpoints.length };
  const status = { readyReplicas: endpoints.filter(({ ejection }) => !ejection).length };
  return { ...typeMeta(F5EPP_KIND), metadata: { namespace: POOLS_SCOPE, name }, spec, status } as StoredF5EPP;
}

export function snapshotOfPool(pool: PoolReport): PickerSnapshot {
  const engine = ENGINE_NAMES.find((name) => name === pool.engine) ?? "vllm";
  const epp = standInFor({ ...pool, engine });
  const snapshot = new Assembler(inventoryOf("cluster", ALL_KINDS, [epp]), new Date()).gather(epp);
  return { ...snapshot, vendor: "kubectl-epp", report: { state: "found", object: pool } };
}

/** All pools, or the one of this name or model. */
export function poolsNamed({ pools }: ProxyReport, name: string | undefined): PoolReport[] {
  if (name === undefined) return pools;
  const named = pools.find(({ pool }) => pool === name) ?? pools.find(({ models }) => models.includes(name));
  if (named) return [named];
  throw new Invalid(
    `no pool serves "${name}"; ${suggest(
      name,
      pools.map(({ pool }) => pool),
    )}`,
  );
}
