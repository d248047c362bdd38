// What doctor would say once the planned objects exist.

import type { StoredF5EPP } from "../../cluster/api/kinds.ts";
import type { KubeObject } from "../../cluster/kube/objects.ts";
import { Invalid } from "../../core/failure.ts";
import { diagnose } from "../doctor/diagnose.ts";
import { Assembler } from "../snapshot/assemble.ts";
import { inventoryOf } from "../snapshot/inventory.ts";
import { ALL_KINDS } from "../snapshot/kinds.ts";

/** With these, the new pool would send requests to pods that cannot answer them. */
const MISDIRECTS = new Set(["EPP223", "EPP224", "EPP420", "EPP431", "EPP432"]);

/** Throws if the pool would be wrong. Returns the other errors, which lie in the model servers or in a flag that was given. */
export function review(epp: StoredF5EPP, objects: readonly KubeObject[]): string[] {
  const snapshot = new Assembler(inventoryOf("files", ALL_KINDS, [epp, ...objects]), new Date()).gather(epp);
  const errors = diagnose(snapshot).findings.filter(({ severity }) => severity === "error");
  const fatal = errors.find(({ code }) => MISDIRECTS.has(code));
  if (!fatal) return errors.map(({ code, message }) => `${message} (${code})`);
  const next =
    fatal.object.kind === "InferencePool" || fatal.object.kind === "F5EPP"
      ? ["choose otherwise with --selector or --mode"]
      : ["fix the model server, and then create again:", fatal.fix];
  throw new Invalid([`${fatal.message} (${fatal.code})`, ...fatal.evidence.slice(0, 1), ...next].join("\n"));
}
