import { F5EPP_KIND, type StoredF5EPP } from "../lib/cluster/api/kinds.ts";
import { keyOf } from "../lib/cluster/kube/objects.ts";
import { readManifests } from "../lib/cluster/manifest/files.ts";
import { CannotRun, Invalid } from "../lib/core/failure.ts";
import { suggest } from "../lib/core/schema/problem.ts";
import { Assembler } from "../lib/diagnostics/snapshot/assemble.ts";
import { type Evidence, fromBundle, isBundle } from "../lib/diagnostics/snapshot/bundle.ts";
import { readBundle } from "../lib/diagnostics/snapshot/bundle-file.ts";
import { readInventory } from "../lib/diagnostics/snapshot/cluster.ts";
import { fromManifests } from "../lib/diagnostics/snapshot/files.ts";
import { itemsOf } from "../lib/diagnostics/snapshot/inventory.ts";
import { observe } from "../lib/diagnostics/snapshot/observe.ts";
import type { PickerSnapshot } from "../lib/diagnostics/snapshot/snapshot.ts";
import { type ClusterFlags, clientFor, scopeFor } from "./cluster.ts";
import { note } from "./output.ts";
import { runProbes } from "./probe.ts";
import { type SelectFlags, selectObjects } from "./select.ts";

export interface SourceFlags extends ClusterFlags, SelectFlags {
  filename?: string[];
  recursive?: boolean;
  probe?: boolean;
  hub?: string;
}

interface Examined {
  evidence: Evidence;
  assembler: Assembler;
  pickers: PickerSnapshot[];
}

/** The flags that aim a fix at this cluster. A fix runs with the user's own permissions, so --as is left out. */
export function connectionOf({ kubeconfig, context }: ClusterFlags): string[] {
  return [...(kubeconfig ? ["--kubeconfig", kubeconfig] : []), ...(context ? ["--context", context] : [])];
}

export async function examineCluster(name: string | undefined, flags: SourceFlags): Promise<Examined> {
  const client = await clientFor(flags);
  const scope = scopeFor(client, flags);
  const inventory = await readInventory(client, scope.namespace);
  const now = new Date();
  const assembler = new Assembler(inventory, now);

  const all = assembler.catalog.all(F5EPP_KIND);
  const isNarrowed = all.state === "found" && (name || flags.selector);
  const chosen = isNarrowed
    ? (await selectObjects(client, F5EPP_KIND, name, flags)).objects.map(({ metadata }) => keyOf(metadata))
    : undefined;
  const epps = among(itemsOf(all), chosen);

  const observations = await observe(
    client,
    epps.map((epp) => assembler.gather(epp)),
  );
  const gather = (): PickerSnapshot[] => epps.map((epp) => assembler.gather(epp, observations));
  if (flags.probe) observations.probes = await runProbes(client, gather(), flags.hub || undefined);
  const pickers = gather();
  return { evidence: { inventory, observations, now, chosen }, assembler, pickers };
}

export async function examineFiles(
  name: string | undefined,
  paths: readonly string[],
  flags: SourceFlags,
): Promise<Examined> {
  if (flags.selector) throw new CannotRun("-l needs a cluster; with -f, name one F5EPP or check them all");
  const evidence = await readEvidence(paths, flags);
  const assembler = new Assembler(evidence.inventory, evidence.now);
  const all = among(itemsOf(assembler.catalog.all(F5EPP_KIND)), evidence.chosen);
  const epps = name ? all.filter(({ metadata }) => metadata.name === name) : all;
  if (name && epps.length === 0)
    throw new Invalid(
      `no F5EPP "${name}" in the files; ${suggest(
        name,
        all.slice(0, 20).map(({ metadata }) => metadata.name),
      )}`,
    );

  const chosen = name ? epps.map(({ metadata }) => keyOf(metadata)) : evidence.chosen;
  const pickers = epps.map((epp) => assembler.gather(epp, evidence.observations));
  return { evidence: { ...evidence, chosen }, assembler, pickers };
}

async function readEvidence(
  paths: readonly string[],
  { recursive, namespace }: SourceFlags,
): Promise<Evidence> {
  const [first = ""] = paths;
  const saved = paths.length === 1 && (await readBundle(first));
  if (saved) return saved;

  const documents = await readManifests(paths, recursive);
  // Empty input is an error, or a pipeline whose first command failed would pass.
  if (documents.length === 0) {
    const advice = paths.includes("-")
      ? "check the command that feeds it"
      : "folders inside a folder are read only with -R";
    throw new Invalid(`no manifest in ${paths.join(", ").replace(/^-$/, "stdin")}; ${advice}`);
  }
  const bundle = documents.find(({ value }) => isBundle(value));
  if (bundle && isBundle(bundle.value) && documents.length === 1)
    return fromBundle(bundle.value, bundle.locate([]));
  if (bundle)
    note(`warning: ${bundle.locate([])}: a bundle among manifests is left out; give it to -f alone`);

  const { warnings, ...manifests } = fromManifests(documents, namespace);
  for (const warning of warnings) note(`warning: ${warning}`);
  return { ...manifests, now: new Date() };
}

function among(epps: readonly StoredF5EPP[], chosen: readonly string[] | undefined): readonly StoredF5EPP[] {
  const keys = chosen && new Set(chosen);
  return keys ? epps.filter(({ metadata }) => keys.has(keyOf(metadata))) : epps;
}
