import { F5EPP_KIND } from "../cluster/api/kinds.ts";
import { readManifests } from "../cluster/manifest/files.ts";
import { diagnoseAll } from "./doctor/diagnose.ts";
import type { Diagnosis } from "./doctor/finding.ts";
import { Assembler } from "./snapshot/assemble.ts";
import { fromManifests } from "./snapshot/files.ts";
import { itemsOf } from "./snapshot/inventory.ts";
import { clusterSnapshotOf } from "./snapshot/survey.ts";

/** What `doctor -f` finds in manifests, with the warnings that it would print. Throws if a file cannot be read. */
export async function diagnoseFiles(
  paths: readonly string[],
  { recursive, namespace }: { recursive?: boolean; namespace?: string } = {},
): Promise<Diagnosis & { warnings: string[] }> {
  const { inventory, observations, warnings } = fromManifests(
    await readManifests(paths, recursive),
    namespace,
  );
  const assembler = new Assembler(inventory, new Date());
  const pickers = itemsOf(assembler.catalog.all(F5EPP_KIND)).map((epp) =>
    assembler.gather(epp, observations),
  );
  return { ...diagnoseAll(clusterSnapshotOf(assembler), pickers), warnings };
}
