// What doctor would say once the planned objects exist.

import type { StoredF5EPP } from "../../cluster/api/kinds.ts";
import { CONFIG_MAP, type KubeObject, POD } from "../../cluster/kube/objects.ts";
import { Invalid } from "../../core/failure.ts";
import { diagnose } from "../doctor/diagnose.ts";
import type { Finding } from "../doctor/finding.ts";
import { Assembler } from "../snapshot/assemble.ts";
import { type Catalog, inventoryOf, itemsOf } from "../snapshot/inventory.ts";
import { ALL_KINDS } from "../snapshot/kinds.ts";
import { WORKLOAD_KINDS } from "../workload/kinds.ts";

/** With these, the pool would send requests to pods that cannot answer them. */
const MISDIRECTS = new Set(["EPP223", "EPP224", "EPP420", "EPP431", "EPP432"]);
/** Pods may still be starting, and `create` has its own words for a pool that names another picker. */
const BESIDE_THE_POINT = /^EPP(21\d|220|221)$/;

/** doctor's errors for the F5EPP and its pool, among the catalog's model servers. */
export function review(epp: StoredF5EPP, pool: KubeObject, catalog: Catalog): Finding[] {
  const servers = [...WORKLOAD_KINDS, POD, CONFIG_MAP].flatMap((kind): readonly KubeObject[] =>
    itemsOf(catalog.all(kind)),
  );
  const inventory = inventoryOf("files", ALL_KINDS, [epp, pool, ...servers]);
  return diagnose(new Assembler(inventory, new Date()).gather(epp)).findings.filter(
    ({ code, severity }) => severity === "error" && !BESIDE_THE_POINT.test(code),
  );
}

/** Throws if the pool would misdirect requests, or if an error lies in an object whose values were all `inferred`. */
export function refuseIfWrong(errors: readonly Finding[], inferred: readonly KubeObject[]): void {
  const isInferred = ({ object }: Finding): boolean => inferred.some(({ kind }) => kind === object.kind);
  const fatal = errors.find((error) => isInferred(error) || MISDIRECTS.has(error.code));
  if (!fatal) return;
  const next =
    fatal.object.kind === "InferencePool" || fatal.object.kind === "F5EPP"
      ? ["override a value above with its flag, or pass --force to create it all the same"]
      : ["fix the model server and create again, or pass --force:", fatal.fix];
  throw new Invalid([`${fatal.message} (${fatal.code})`, ...fatal.evidence.slice(0, 1), ...next].join("\n"));
}
