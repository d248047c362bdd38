import { F5EPP_KIND, type StoredF5EPP } from "../lib/api/kinds.ts";
import { Invalid } from "../lib/failure.ts";
import type { KubeClient } from "../lib/kube/client.ts";
import { hasCode } from "../lib/kube/errors.ts";
import { displayName, type KubeObject, keyOf } from "../lib/kube/objects.ts";
import { formatDiff, withoutManagedFields } from "../lib/print/objects.ts";
import { type Outcome, type ReconcileOptions, reconcile, requireOurCrd } from "../lib/reconcile/reconcile.ts";
import { firstUnmet } from "../lib/reconcile/status.ts";
import { gather, liveReader, poolOf } from "../lib/snapshot/snapshot.ts";
import { type ClusterFlags, clientFor, describeScope } from "./cluster.ts";
import { note, print } from "./output.ts";
import { type SelectFlags, select } from "./select.ts";

const ATTEMPTS = 3;

type ReconcileFlags = ClusterFlags & SelectFlags & ReconcileOptions;
type Namer = (object: KubeObject) => string;
type Done = Exclude<Outcome, { skipped: string }>;

export async function reconcileOnce(name: string | undefined, flags: ReconcileFlags): Promise<void> {
  const client = clientFor(flags);
  const { epps, scope } = await select(client, name, flags);
  await requireOurCrd(client, flags);
  if (epps.length === 0) return note(`No F5EPP in ${describeScope(scope)}.`);

  // An F5EPP that was not chosen may still be the one that holds the pool.
  const all =
    name || flags.selector ? (await client.list(F5EPP_KIND, { namespace: scope.namespace })).items : epps;
  const claimants = Map.groupBy(all, (epp) => keyOf(poolOf(epp)));

  const nameOf: Namer = (object) =>
    flags.allNamespaces ? `${object.metadata.namespace}/${displayName(object)}` : displayName(object);
  const errors: string[] = [];
  for (const epp of epps.filter(({ metadata }) => !metadata.deletionTimestamp)) {
    const outcome = await pass(client, epp, claimants.get(keyOf(poolOf(epp))) ?? [epp], flags);
    const subject = `F5EPP ${keyOf(epp.metadata)}`;
    if ("skipped" in outcome) {
      errors.push(`${subject} was left alone: ${outcome.skipped}`);
      continue;
    }
    if (flags.dryRun) printDiffs(epp, outcome, nameOf);
    else printChanges(epp, outcome, nameOf);
    // Pods take a moment to start, so a single pass is not expected to see them Available.
    const unmet = firstUnmet(outcome.status);
    if (unmet && unmet.type !== "Available")
      errors.push(`${subject} is not ${unmet.type} (${unmet.reason}): ${unmet.message}`);
  }
  if (errors.length > 0) throw new Invalid(errors.join("\n"));
}

/** Starts over if the F5EPP changes under the pass. */
async function pass(
  client: KubeClient,
  listed: StoredF5EPP,
  claimants: StoredF5EPP[],
  options: ReconcileOptions,
): Promise<Outcome> {
  for (let attempt = 1, epp = listed; ; attempt++, epp = await client.get(F5EPP_KIND, listed.metadata)) {
    try {
      return await reconcile(client, epp, await gather(liveReader(client), poolOf(epp), claimants), options);
    } catch (error) {
      if (!hasCode(error, 409) || attempt === ATTEMPTS) throw error;
    }
  }
}

function printChanges(epp: StoredF5EPP, { changes, statusChanged }: Done, nameOf: Namer): void {
  for (const { verb, object } of changes) print(`${nameOf(object)} ${verb}`);
  print(
    `${nameOf(epp)} ${statusChanged ? "status updated" : changes.length > 0 ? "reconciled" : "unchanged"}`,
  );
}

function printDiffs(epp: StoredF5EPP, { changes, status, statusChanged }: Done, nameOf: Namer): void {
  for (const { verb, object, before } of changes) {
    const after = verb === "deleted" ? undefined : withoutManagedFields(object);
    print(formatDiff(nameOf(object), before && withoutManagedFields(before), after));
  }
  if (statusChanged) print(formatDiff(nameOf(epp), { status: epp.status }, { status }));
  if (changes.length === 0 && !statusChanged) note(`${nameOf(epp)} unchanged`);
}
