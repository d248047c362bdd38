import { CRD_NAME } from "../lib/cluster/api/crd.ts";
import { INFERENCE_POOL } from "../lib/cluster/api/kinds.ts";
import type { KubeClient } from "../lib/cluster/kube/client.ts";
import { hasCode, missingKindMessage } from "../lib/cluster/kube/errors.ts";
import {
  CRD,
  crdNameOf,
  DEPLOYMENT,
  type Deployment,
  displayName,
  type KubeObject,
} from "../lib/cluster/kube/objects.ts";
import { CONTROLLER_NAME, DEFAULT_CONTROLLER_NAMESPACE } from "../lib/controller/install/names.ts";
import {
  controllerObjects,
  crdsOf,
  type Installation,
  namespaceObject,
} from "../lib/controller/install/objects.ts";
import { perform } from "../lib/controller/install/perform.ts";
import {
  planCrds,
  planInstall,
  planUninstall,
  requireUnusedCrds,
  type Step,
} from "../lib/controller/install/plan.ts";
import { changedSettings, installSettingsOf } from "../lib/controller/install/settings.ts";
import type { ControllerName } from "../lib/controller/reconcile/choices.ts";
import { CannotRun } from "../lib/core/failure.ts";
import { namespaceName } from "../lib/core/schema/fields.ts";
import { connectionFrom } from "../lib/picker/server/shim/connection.ts";
import { formatManifests, formatObject, type ObjectFormat } from "../lib/ui/print/objects.ts";
import { type ClusterFlags, clientFor } from "./cluster.ts";
import { type RenderFlags, renderOptionsFrom } from "./flags.ts";
import { type UnsetFlags, withKept } from "./kept-settings.ts";
import { note, print, warn } from "./output.ts";

interface CommonFlags extends ClusterFlags {
  dryRun: "none" | "client" | "server";
  output?: ObjectFormat;
}

interface InstallFlags extends CommonFlags, RenderFlags {
  image?: string;
  crdsOnly?: boolean;
  reset?: boolean;
  namespaces?: string[];
  controllers: readonly ControllerName[];
  imagePullSecret?: string[];
  replicas: number;
  logLevel: string;
  takeOver: boolean;
}

export async function install(given: InstallFlags, unset: UnsetFlags): Promise<void> {
  if (given.dryRun === "client") {
    const installation = given.crdsOnly ? undefined : installationFrom(given);
    const controller = installation
      ? [namespaceObject(installation.namespace), ...controllerObjects(installation)]
      : [];
    return printObjects([...crdsOf(given.controllers), ...controller], given.output ?? "yaml");
  }

  const ref = { namespace: controllerNamespace(given), name: CONTROLLER_NAME };
  if (!given.crdsOnly) requireImage(given);
  // Refuses flags that contradict each other. Warnings wait until the kept settings are known.
  connectionFrom(given, () => {});
  const client = await clientFor(given);
  const live = given.crdsOnly ? undefined : await client.find(DEPLOYMENT, ref);
  const installed = live && installSettingsOf(live);
  const flags = installed && !given.reset ? withKept(given, unset, installed) : given;
  const { controllers } = flags;
  const installation = flags.crdsOnly ? undefined : installationFrom(flags);
  const steps = await (installation ? planInstall(client, installation) : planCrds(client, controllers));
  const next = steps.find(({ verb, kind }) => verb === "apply" && kind === DEPLOYMENT)?.object as Deployment;
  for (const change of installed ? changedSettings(installed, installSettingsOf(next)) : []) note(change);
  await run(client, steps, flags);
  if (controllers.includes("f5epp") && (await lacksPoolCrd(client))) warn(missingKindMessage(INFERENCE_POOL));
  if (installation && flags.dryRun === "none")
    note(`See it start: kubectl -n ${installation.namespace} rollout status deployment/${CONTROLLER_NAME}`);
}

export async function uninstall(flags: CommonFlags & { crds?: boolean; force?: boolean }): Promise<void> {
  const namespace = controllerNamespace(flags);
  const client = await clientFor(flags);
  const steps = await planUninstall(client, namespace, flags.crds ?? false);
  if (steps.length === 0) return note("No controller is installed.");
  if (!flags.force && flags.dryRun === "none") await requireUnusedCrds(client, steps);
  await run(client, steps, flags);
  if (!flags.crds)
    note("The CRDs, your F5EPPs and their running pickers stay; --crds --force deletes them too.");
}

function requireImage({ image }: InstallFlags): string {
  if (image) return image;
  throw new CannotRun(
    "pass --image with an image built from deploy/Dockerfile, or --crds-only to run the controller yourself with watch",
  );
}

function installationFrom(flags: InstallFlags): Installation {
  const image = requireImage(flags);
  const { namespaces, controllers, replicas, logLevel, takeOver, imagePullSecret = [] } = flags;
  const render = renderOptionsFrom({ ...flags, pickerImage: flags.pickerImage ?? image }, warn);
  const namespace = controllerNamespace(flags);
  return {
    namespace,
    namespaces,
    controllers,
    image,
    imagePullSecrets: imagePullSecret,
    replicas,
    logLevel,
    takeOver,
    render,
  };
}

/** Ignores the kubeconfig's namespace, so the controller's place does not depend on who installs it. */
function controllerNamespace({ namespace = DEFAULT_CONTROLLER_NAMESPACE }: ClusterFlags): string {
  const problem = namespaceName.safeParse(namespace).error?.issues[0];
  if (problem) throw new CannotRun(`--namespace: ${problem.message}`);
  return namespace;
}

async function run(client: KubeClient, steps: Step[], { dryRun, output }: CommonFlags): Promise<void> {
  const suffix = { none: "", client: " (dry run)", server: " (server dry run)" }[dryRun];
  const objects: KubeObject[] = [];
  for await (const { outcome, object } of perform(client, steps, dryRun !== "none")) {
    const { namespace } = object.metadata;
    if (!output) print(`${displayName(object)} ${outcome}${namespace ? ` in ${namespace}` : ""}${suffix}`);
    else if (outcome !== "deleted") objects.push(object);
  }
  if (output) printObjects(objects, output);
  for (const { object } of steps.filter(({ verb }) => verb === "keep")) {
    const { name } = object.metadata;
    const inference = name === CRD_NAME ? "; F5's controller is probably in charge" : "";
    warn(`kubectl-epp did not install the CRD ${name}, so it was left alone${inference}`);
  }
}

function printObjects(objects: KubeObject[], format: ObjectFormat): void {
  const [only, second] = objects;
  print(only && !second ? formatObject(only, format) : formatManifests(objects, format));
}

function lacksPoolCrd(client: KubeClient): Promise<boolean> {
  return client.get(CRD, { name: crdNameOf(INFERENCE_POOL) }).then(
    () => false,
    (error) => hasCode(error, 404),
  );
}
