// Reads the cluster and decides every step first, so that a refused install or uninstall has written nothing.
import { CRD_NAME, FOREIGN_CRD, isStillOurs } from "../../cluster/api/crd.ts";
import { F5EPP_KIND } from "../../cluster/api/kinds.ts";
import { MANAGED_BY, MANAGER } from "../../cluster/api/names.ts";
import type { KubeClient } from "../../cluster/kube/client.ts";
import {
  CRD,
  crdNameOf,
  DEPLOYMENT,
  displayName,
  type Kind,
  type KubeObject,
  keyOf,
  LEASE,
  NAMESPACE,
} from "../../cluster/kube/objects.ts";
import { Invalid } from "../../core/failure.ts";
import { NETWORK_FUNCTION, NETWORK_FUNCTION_SET } from "../network-functions/kinds.ts";
import { CONTROLLER_NAMES, type ControllerName } from "../reconcile/choices.ts";
import { INSTALLATION_LABEL } from "./names.ts";
import {
  CONTROLLER_KINDS,
  controllerObjects,
  crdsOf,
  type Installation,
  namespaceObject,
} from "./objects.ts";
import { CONTROLLER_LEASE } from "./rbac.ts";

/** `keep` is for a CRD that someone else installed. */
export type Step =
  | { verb: "apply"; kind: Kind; object: KubeObject; live?: KubeObject }
  | { verb: "keep" | "delete"; kind: Kind; object: KubeObject };

export function planCrds(client: KubeClient, controllers: readonly ControllerName[]): Promise<Step[]> {
  return Promise.all(
    crdsOf(controllers).map(async (object): Promise<Step> => {
      const live = await client.find(CRD, object.metadata);
      return live && !isStillOurs(live)
        ? { verb: "keep", kind: CRD, object: live }
        : { verb: "apply", kind: CRD, object, live };
    }),
  );
}

export async function planInstall(client: KubeClient, installation: Installation): Promise<Step[]> {
  const { namespace, namespaces = [], controllers, takeOver } = installation;
  const crds = await planCrds(client, controllers);
  const theirs = crds.find(({ verb, object }) => verb === "keep" && object.metadata.name === CRD_NAME);
  if (theirs && !takeOver) throw new Invalid(FOREIGN_CRD);
  for (const name of namespaces.filter((name) => name !== namespace)) {
    if (await client.find(NAMESPACE, { name })) continue;
    throw new Invalid(`namespace ${name} does not exist; create it, or take it out of --namespaces`);
  }
  const home: Step[] = (await client.find(NAMESPACE, { name: namespace }))
    ? []
    : [{ verb: "apply", kind: NAMESPACE, object: namespaceObject(namespace) }];

  const applies: Step[] = [];
  for (const object of controllerObjects(installation)) {
    const kind = CONTROLLER_KINDS.find(({ kind }) => kind === object.kind) as Kind;
    const live = await client.find(kind, object.metadata);
    if (live) requireOurs(live);
    applies.push({ verb: "apply", kind, object, live });
  }
  // Such as the Role in a namespace that is no longer watched.
  const stale = (await removals(client, namespace)).filter(
    ({ kind, object }) =>
      !applies.some((step) => step.kind === kind && keyOf(step.object.metadata) === keyOf(object.metadata)),
  );
  return [...crds, ...home, ...applies, ...stale];
}

export async function planUninstall(
  client: KubeClient,
  namespace: string,
  withCrds: boolean,
): Promise<Step[]> {
  const steps = await removals(client, namespace);
  const [other] = (await client.list(DEPLOYMENT, { labelSelector: INSTALLATION_LABEL })).items
    .map(({ metadata }) => metadata.namespace)
    .filter((name) => name !== namespace);
  if (other && steps.length === 0)
    throw new Invalid(`no controller is installed in ${namespace}, but one is in ${other}; pass -n ${other}`);
  if (other && withCrds)
    throw new Invalid(
      `the controller in ${other} uses the CRDs too; uninstall it first, or leave out --crds`,
    );

  const lease = await client.find(LEASE, { namespace, name: CONTROLLER_LEASE });
  if (lease && steps.length > 0) steps.push({ verb: "delete", kind: LEASE, object: lease });
  for (const { metadata } of withCrds ? crdsOf(CONTROLLER_NAMES) : []) {
    const live = await client.find(CRD, metadata);
    if (live) steps.push({ verb: isStillOurs(live) ? "delete" : "keep", kind: CRD, object: live });
  }
  return steps;
}

/** Deleting a CRD deletes its objects, and with them whatever they run. */
export async function requireUnusedCrds(client: KubeClient, steps: readonly Step[]): Promise<void> {
  for (const kind of [F5EPP_KIND, NETWORK_FUNCTION_SET, NETWORK_FUNCTION] as Kind[]) {
    if (!steps.some(({ verb, object }) => verb === "delete" && object.metadata.name === crdNameOf(kind)))
      continue;
    const [first] = (await client.list(kind, {})).items;
    if (first)
      throw new Invalid(
        `${kind.kind} ${keyOf(first.metadata)} would be deleted with its CRD; delete it first, or pass --force`,
      );
  }
}

/** The steps that delete an installation's objects, the Deployment before its RBAC. */
async function removals(client: KubeClient, namespace: string): Promise<Step[]> {
  const labelSelector = `${INSTALLATION_LABEL}=${namespace}`;
  const steps: Step[] = [];
  for (const kind of CONTROLLER_KINDS.toReversed()) {
    for (const object of (await client.list(kind, { labelSelector })).items) {
      requireOurs(object);
      steps.push({ verb: "delete", kind, object });
    }
  }
  return steps;
}

function requireOurs(live: KubeObject): void {
  const manager = live.metadata.labels?.[MANAGED_BY];
  if (manager === MANAGER) return;
  const remedy =
    manager === "Helm"
      ? 'belongs to a Helm release; use "helm upgrade" or "helm uninstall"'
      : "exists and was not made by kubectl-epp; delete it, or choose another namespace with -n";
  throw new Invalid(`${displayName(live)} ${remedy}`);
}
