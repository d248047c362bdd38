import { CRD_NAME, isOurCrd } from "../api/crd.ts";
import { F5EPP_KIND, type StoredF5EPP } from "../api/kinds.ts";
import type { F5EPPStatus } from "../api/status.ts";
import { CannotRun } from "../failure.ts";
import type { KubeClient } from "../kube/client.ts";
import { hasCode, missingKindMessage } from "../kube/errors.ts";
import { CRD, DEPLOYMENT, type Deployment, type KubeObject } from "../kube/objects.ts";
import { deploymentOf, type Snapshot } from "../snapshot/snapshot.ts";
import { plan, rivalManager, type Write } from "./plan.ts";
import { nextStatus, type Progress } from "./status.ts";

export interface ReconcileOptions {
  pickerImage: string;
  /** Write even where another controller seems to be in charge. */
  takeOver: boolean;
  dryRun?: boolean;
}

export interface Change {
  verb: "created" | "configured" | "deleted";
  /** The child as the write left it or, if it was deleted, as it last was. */
  object: KubeObject;
  before: KubeObject | undefined;
}

export type Outcome =
  { changes: Change[]; status: F5EPPStatus; statusChanged: boolean } | { skipped: string };

export async function requireOurCrd(client: KubeClient, { takeOver }: ReconcileOptions): Promise<void> {
  if (takeOver) return;
  const crd = await client.find(CRD, { name: CRD_NAME });
  if (!crd) throw new CannotRun(missingKindMessage(F5EPP_KIND));
  if (isOurCrd(crd)) return;
  throw new CannotRun(
    "kubectl-epp did not install the F5EPP CRD, so F5's controller is probably in charge; nothing was written. Pass --take-over if it is not running",
  );
}

/** One pass over one F5EPP. `reconcile` and `watch` differ only in where the snapshot comes from. */
export async function reconcile(
  client: KubeClient,
  epp: StoredF5EPP,
  snapshot: Snapshot,
  options: ReconcileOptions,
): Promise<Outcome> {
  if (epp.metadata.deletionTimestamp) return { skipped: "it is being deleted" };
  const rival = options.takeOver ? undefined : rivalManager(epp);
  if (rival) return { skipped: `"${rival}" writes its status; stop that controller and pass --take-over` };

  const planned = plan(epp, snapshot, options);
  const changes: Change[] = [];
  let progress: Progress = planned;
  try {
    for (const write of "writes" in planned ? planned.writes : [])
      changes.push(await perform(client, write, options));
  } catch (error) {
    // A refusal says something about this F5EPP. Any other failure is the cluster's, and is retried.
    if (!hasCode(error, 400, 403, 422)) throw error;
    progress = { blocker: { type: "Programmed", reason: "ApplyFailed", message: error.message } };
  }

  const applied = changes.find(({ object }) => object.kind === DEPLOYMENT.kind)?.object as
    | Deployment
    | undefined;
  const status = nextStatus(epp, progress, applied ?? deploymentOf(snapshot), new Date());
  const statusChanged = !Bun.deepEquals(status, epp.status);
  if (statusChanged && !options.dryRun) await client.replaceStatus(F5EPP_KIND, { ...epp, status });
  return { changes, status, statusChanged };
}

async function perform(client: KubeClient, write: Write, { dryRun }: ReconcileOptions): Promise<Change> {
  const before = write.live;
  if (write.verb === "apply") {
    const object = await client.apply(write.kind, write.desired, { dryRun });
    return { verb: before ? "configured" : "created", object, before };
  }
  if (!dryRun) await client.delete(write.kind, write.live);
  return { verb: "deleted", object: write.live, before };
}
