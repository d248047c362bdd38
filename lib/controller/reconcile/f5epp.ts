import type { F5EPPSpec } from "../../cluster/api/f5epp.ts";
import { F5EPP_KIND, type StoredF5EPP } from "../../cluster/api/kinds.ts";
import type { F5EPPStatus } from "../../cluster/api/status.ts";
import { hasCode } from "../../cluster/kube/errors.ts";
import { CONFIG_MAP, DEPLOYMENT, type Deployment } from "../../cluster/kube/objects.ts";
import type { RenderOptions } from "../render/options.ts";
import { plan } from "./plan.ts";
import { isSettling, SETTLE_MS } from "./rollout.ts";
import { deploymentOf, type ObjectReader, poolOf, readPoolSnapshot } from "./snapshot.ts";
import { firstUnmet, nextStatus, type Progress } from "./status.ts";
import { foreignManagerReason, type Health, type ObjectWriter, type Task, type TaskResult } from "./task.ts";

/** Retried, since no watch reports a granted permission, a new CRD or a conflicting object's deletion. */
const REASONS_TO_RETRY = [
  "PoolCRDMissing",
  "PoolUnreadable",
  "ConfigMapNotFound",
  "ConfigMapUnreadable",
  "ConfigMapInvalid",
  "ChildUnreadable",
  "NameConflict",
  "ApplyFailed",
];

/** A user's ConfigMap is not watched, so it is read again this often. */
const SUPPLIED_CONFIG_MS = 60_000;

export interface PassOptions {
  render: RenderOptions;
  /** Write even where another controller seems to be in charge. */
  takeOver: boolean;
}

/** One pass over one F5EPP. `reconcile` and `watch` differ only in the reader. */
export function f5eppTask(
  epp: StoredF5EPP,
  claimants: readonly StoredF5EPP[],
  read: ObjectReader,
  options: PassOptions,
): Task {
  async function run(writer: ObjectWriter): Promise<TaskResult> {
    const skipped = foreignManagerReason(epp, options.takeOver);
    if (skipped) return { skipped };

    const snapshot = await readPoolSnapshot(read, poolOf(epp), claimants);
    const name = (epp.spec as Partial<F5EPPSpec> | undefined)?.eppConfig?.configMapRef?.name;
    const supplied = name ? await read(CONFIG_MAP, { namespace: epp.metadata.namespace, name }) : undefined;
    const planned = plan(epp, snapshot, options.render, supplied);
    let progress: Progress = planned;
    let deployment = deploymentOf(snapshot);
    try {
      for (const write of "writes" in planned ? planned.writes : []) {
        if (write.verb === "delete") {
          await writer.delete(write.kind, write.live);
        } else {
          const applied = await writer.apply(write.kind, write.desired, write.live);
          if (write.kind === DEPLOYMENT) deployment = applied as Deployment;
        }
      }
    } catch (error) {
      // A refusal says something about this F5EPP. Any other failure is the cluster's, and is retried.
      if (!hasCode(error, 400, 403, 413, 422)) throw error;
      progress = { blocker: { type: "Programmed", reason: "ApplyFailed", message: error.message } };
    }

    const now = new Date();
    const status = nextStatus(epp, progress, deployment, now);
    await writer.setStatus(F5EPP_KIND, epp, status);
    const health = healthOf(status);
    const before = epp.status?.conditions && healthOf(epp.status);
    return {
      health,
      before,
      retry: REASONS_TO_RETRY.includes(health.reason),
      ...(supplied && { againInMs: SUPPLIED_CONFIG_MS }),
      // A failure that was too early to believe brings no second event.
      ...(deployment && isSettling(deployment, now) && { againInMs: SETTLE_MS }),
    };
  }
  return { subject: epp, run };
}

export function healthOf(status: F5EPPStatus): Health {
  const unmet = firstUnmet(status);
  if (!unmet && status.rollout?.state === "Stalled")
    return { level: "failed", reason: "RolloutStalled", message: status.rollout.message };
  if (!unmet) return { level: "ok", reason: "Available", message: "Its picker is ready" };
  // Pods take a moment to start, so a single pass is not expected to see them Available.
  const level = unmet.reason === "NoReadyPods" ? "waiting" : "failed";
  return { level, reason: unmet.reason, message: unmet.message };
}
