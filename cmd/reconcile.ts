import pLimit from "p-limit";
import { F5EPP_KIND } from "../lib/cluster/api/kinds.ts";
import type { KubeClient } from "../lib/cluster/kube/client.ts";
import { controllerOf, displayName, type KubeObject, keyOf } from "../lib/cluster/kube/objects.ts";
import { installationFor, listInstallations, pickerSettingsOf } from "../lib/controller/install/settings.ts";
import { NETWORK_FUNCTION, NETWORK_FUNCTION_SET } from "../lib/controller/network-functions/kinds.ts";
import { setTask } from "../lib/controller/network-functions/task.ts";
import type { ControllerName } from "../lib/controller/reconcile/choices.ts";
import {
  attachmentTasks,
  f5eppTasks,
  listInstances,
  retryOnConflict,
  usableControllers,
} from "../lib/controller/reconcile/once.ts";
import { CONCURRENCY } from "../lib/controller/reconcile/queue.ts";
import { namespacesToRead, outOfScopeReason } from "../lib/controller/reconcile/scope.ts";
import { leftAlone, ObjectWriter, type Task } from "../lib/controller/reconcile/task.ts";
import { CannotRun, Failure, Invalid } from "../lib/core/failure.ts";
import { formatDiff, withoutManagedFields } from "../lib/ui/print/objects.ts";
import { type ClusterFlags, clientFor, describeScope, namespaceScopeFor, scopeFor } from "./cluster.ts";
import { type RenderFlags, renderOptionsFor } from "./flags.ts";
import { type UnsetFlags, withKept } from "./kept-settings.ts";
import { note, print, warn } from "./output.ts";
import { type SelectFlags, selectObjects, targetOf } from "./select.ts";

interface ReconcileFlags extends ClusterFlags, SelectFlags, RenderFlags {
  controllers: readonly ControllerName[];
  takeOver: boolean;
  dryRun?: boolean;
}

/** The tasks of one unit run in order, and units run side by side. */
type Unit = Task[];

export async function reconcileOnce(
  argument: string | undefined,
  flags: ReconcileFlags,
  unset: UnsetFlags,
): Promise<void> {
  const { kind, name } = targetOf(argument);
  const client = await clientFor(flags);
  const named: ControllerName[] = [kind === NETWORK_FUNCTION_SET ? "networkfunctionreplicaset" : "f5epp"];
  const controllers = await usableControllers(
    client,
    { ...flags, controllers: argument ? named : flags.controllers },
    warn,
  );
  const units = [
    ...(controllers.includes("f5epp") ? await poolUnits(client, name, flags, unset) : []),
    ...(controllers.includes("networkfunctionreplicaset") ? await setUnits(client, name, flags) : []),
  ];
  if (units.length === 0) {
    const kinds = controllers.map((name) => (name === "f5epp" ? F5EPP_KIND : NETWORK_FUNCTION_SET).kind);
    return note(`No ${kinds.join(" or ")} to reconcile in ${describeScope(scopeFor(client, flags))}.`);
  }

  const nameOf: Namer = (object) => {
    const { namespace } = object.metadata;
    const isImplied = !flags.allNamespaces && namespace === client.defaultNamespace;
    return isImplied ? displayName(object) : `${namespace}/${displayName(object)}`;
  };
  const limit = pLimit(CONCURRENCY);
  const failures: Failure[] = [];
  for (const running of units.map((unit) => limit(runUnit, client, unit, flags))) {
    for (const result of await running) {
      (flags.dryRun ? printDiffs : printChanges)(result, nameOf);
      if (result.failure) failures.push(result.failure);
    }
  }
  if (failures.length === 0) return;
  const Worst = failures.some(({ exitCode }) => exitCode === 2) ? CannotRun : Invalid;
  throw new Worst(failures.map(({ message }) => message).join("\n"));
}

async function poolUnits(
  client: KubeClient,
  name: string | undefined,
  flags: ReconcileFlags,
  unset: UnsetFlags,
): Promise<Unit[]> {
  const instances = await listInstances(client, warn);
  const allNamespaces = name
    ? flags.allNamespaces
    : !namespacesToRead(namespaceScopeFor(client, flags), instances);
  const { objects, scope } = await selectObjects(client, F5EPP_KIND, name, { ...flags, allNamespaces });
  const { namespace } = scope;
  const isPartial = Boolean(name || flags.selector);
  const all = isPartial ? (await client.list(F5EPP_KIND, { namespace })).items : objects;
  const attachments = isPartial ? [] : await attachmentTasks(client, scope, flags.takeOver, warn);
  const installations = await listInstallations(client);
  const units: Unit[] = [];
  // With other settings than its controller's, a pass would roll each picker onto another image or certificate.
  for (const [installed, epps] of Map.groupBy(objects, ({ metadata }) =>
    installationFor(installations, metadata.namespace),
  )) {
    const kept = installed ? withKept(flags, unset, pickerSettingsOf(installed)) : flags;
    const render = await renderOptionsFor(client, kept, warn);
    units.push(...f5eppTasks(client, epps, all, { render, takeOver: flags.takeOver }));
  }
  units.push(...attachments.map((task) => [task]));

  // Asking for one namespace and getting nothing is a failure. Among all of them, it is only to be expected.
  return [
    ...Map.groupBy(units, ([task]) => outOfScopeReason(instances, task?.subject.metadata.namespace)),
  ].flatMap(([objection, alike]) => {
    if (!objection) return alike;
    if (namespace) return [leftAlone(alike.flat(), objection)];
    warn(objection);
    return [];
  });
}

async function setUnits(
  client: KubeClient,
  name: string | undefined,
  flags: ReconcileFlags,
): Promise<Unit[]> {
  const { objects, scope } = await selectObjects(client, NETWORK_FUNCTION_SET, name, flags);
  const { items } = await client.list(NETWORK_FUNCTION, { namespace: scope.namespace });
  const options = {
    client,
    takeOver: flags.takeOver,
    budget: Number.POSITIVE_INFINITY,
    mayWrite: () => true,
  };
  const owned = Map.groupBy(items, (nf) => controllerOf(nf)?.uid);
  return objects.map((listed) => [
    retryOnConflict(client, NETWORK_FUNCTION_SET, listed, (set) =>
      setTask(set, owned.get(set.metadata.uid) ?? [], options),
    ),
  ]);
}

interface Result {
  subject: KubeObject;
  writer: ObjectWriter;
  /** The pass ran to its end. */
  settled: boolean;
  failure?: Failure;
}

async function runUnit(client: KubeClient, unit: Unit, { dryRun }: ReconcileFlags): Promise<Result[]> {
  const results: Result[] = [];
  for (const { subject, run } of unit.filter(({ subject }) => !subject.metadata.deletionTimestamp)) {
    const writer = new ObjectWriter(client, { dryRun });
    const about = `${subject.kind} ${keyOf(subject.metadata)}`;
    const ended = (settled: boolean, failure?: Failure): number =>
      results.push({ subject, writer, settled, failure });
    try {
      const outcome = await run(writer);
      if ("skipped" in outcome) ended(false, new Invalid(`${about} was left alone: ${outcome.skipped}`));
      else if (outcome.health.level !== "failed") ended(true);
      else ended(true, new Invalid(`${about}: ${outcome.health.reason}: ${outcome.health.message}`));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      ended(false, new (error.exitCode === 1 ? Invalid : CannotRun)(`${about}: ${error.message}`));
    }
  }
  return results;
}

type Namer = (object: KubeObject) => string;

function printChanges({ subject, writer: { changes, status }, settled }: Result, nameOf: Namer): void {
  for (const { verb, object } of changes) print(`${nameOf(object)} ${verb}`);
  if (settled)
    print(
      `${nameOf(subject)} ${status ? "status updated" : changes.length > 0 ? "reconciled" : "unchanged"}`,
    );
}

function printDiffs({ subject, writer: { changes, status }, settled }: Result, nameOf: Namer): void {
  for (const { verb, object, before } of changes) {
    const after = verb === "deleted" ? undefined : withoutManagedFields(object);
    print(formatDiff(nameOf(object), before && withoutManagedFields(before), after));
  }
  if (status) print(formatDiff(nameOf(subject), { status: status.before }, { status: status.after }));
  else if (settled && changes.length === 0) note(`${nameOf(subject)} unchanged`);
}
