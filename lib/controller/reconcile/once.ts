// One pass without caches: the same tasks as the controller's, from what the API server says now.
import { CRD_NAME } from "../../cluster/api/crd.ts";
import {
  CNE_INSTANCE,
  type CNEInstance,
  F5EPP_KIND,
  INFERENCE_POOL,
  type StoredF5EPP,
} from "../../cluster/api/kinds.ts";
import { keepsStatusOf, RECONCILED_ATTACHMENT_KINDS } from "../../cluster/api/objectives.ts";
import type { KubeClient, ListScope } from "../../cluster/kube/client.ts";
import { hasCode } from "../../cluster/kube/errors.ts";
import { CRD, type Kind, type KubeObject, keyOf } from "../../cluster/kube/objects.ts";
import { CannotRun } from "../../core/failure.ts";
import { attachmentTask } from "./attachment.ts";
import type { ControllerName } from "./choices.ts";
import { f5eppTask, type PassOptions } from "./f5epp.ts";
import { foreignCrdReason } from "./scope.ts";
import { liveReader, poolOf } from "./snapshot.ts";
import type { Task } from "./task.ts";

const ATTEMPTS = 3;

/** Drops `f5epp` where its CRD is missing or F5's, which is an error if no controller is left. */
export async function usableControllers(
  client: KubeClient,
  { controllers, takeOver }: { controllers: readonly ControllerName[]; takeOver: boolean },
  warn: (message: string) => void,
): Promise<readonly ControllerName[]> {
  if (!controllers.includes("f5epp") || (takeOver && controllers.length === 1)) return controllers;
  const crd = await client.find(CRD, { name: CRD_NAME });
  const objection = crd && takeOver ? undefined : foreignCrdReason(crd);
  if (!objection) return controllers;
  if (controllers.length === 1) throw new CannotRun(objection);
  warn(`F5EPPs are not reconciled: ${objection}`);
  return controllers.filter((name) => name !== "f5epp");
}

export async function listInstances(
  client: KubeClient,
  warn: (message: string) => void,
): Promise<CNEInstance[]> {
  return (await listOptional(client, CNE_INSTANCE, {}, warn)) ?? [];
}

/** One list of tasks for each pool. `all` has every F5EPP, since one that was not chosen may hold the pool. */
export function f5eppTasks(
  client: KubeClient,
  chosen: StoredF5EPP[],
  all: StoredF5EPP[],
  options: PassOptions,
): Task[][] {
  const byPool = (epps: StoredF5EPP[]): Map<string, StoredF5EPP[]> =>
    Map.groupBy(epps, (epp) => keyOf(poolOf(epp)));
  const claimants = byPool(all);
  return [...byPool(chosen)].map(([pool, epps]) =>
    epps.map((listed) =>
      retryOnConflict(client, F5EPP_KIND, listed, (epp) =>
        f5eppTask(epp, claimants.get(pool) ?? epps, liveReader(client), options),
      ),
    ),
  );
}

export async function attachmentTasks(
  client: KubeClient,
  scope: ListScope,
  takeOver: boolean,
  warn: (message: string) => void,
): Promise<Task[]> {
  const tasks: Task[] = [];
  for (const kind of RECONCILED_ATTACHMENT_KINDS) {
    const objects = (await listOptional(client, kind, scope, warn)) ?? [];
    const pools = objects.length > 0 ? await listOptional(client, INFERENCE_POOL, scope, warn) : undefined;
    if (!pools) continue;
    const keys = new Set(pools.map(({ metadata }) => keyOf(metadata)));
    const served = new Set(
      (await listOptional(client, F5EPP_KIND, scope, warn))?.map((epp) => keyOf(poolOf(epp))),
    );
    for (const object of objects) {
      const pool = keyOf({ ...object.metadata, name: object.spec?.poolRef?.name ?? "" });
      if (!keepsStatusOf(kind, served.has(pool))) continue;
      const poolExists = (name: string): boolean => keys.has(keyOf({ ...object.metadata, name }));
      tasks.push(attachmentTask(kind, object, poolExists, takeOver));
    }
  }
  return tasks;
}

/** Starts over if the object changes under the pass. */
export function retryOnConflict<T extends Task["subject"]>(
  client: KubeClient,
  kind: Kind<T>,
  listed: T,
  taskOf: (object: T) => Task,
): Task {
  const run: Task["run"] = async (writer) => {
    for (let attempt = 1, object = listed; ; attempt++, object = await client.get(kind, listed.metadata)) {
      try {
        return await taskOf(object).run(writer);
      } catch (error) {
        if (!hasCode(error, 409) || attempt === ATTEMPTS) throw error;
      }
    }
  };
  return { subject: listed, run };
}

/** A kind that is not installed has no objects. One that is forbidden gives undefined. */
async function listOptional<T extends KubeObject>(
  client: KubeClient,
  kind: Kind<T>,
  scope: ListScope,
  warn: (message: string) => void,
): Promise<T[] | undefined> {
  try {
    return (await client.list(kind, scope)).items;
  } catch (error) {
    if (hasCode(error, 404)) return [];
    if (!hasCode(error, 403)) throw error;
    warn(`going on without ${kind.plural}: ${error.message}`);
    return undefined;
  }
}
