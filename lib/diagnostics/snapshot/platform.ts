import { CNE_INSTANCE, F5EPP_KIND } from "../../cluster/api/kinds.ts";
import { CRD, crdNameOf, DEPLOYMENT, type Deployment } from "../../cluster/kube/objects.ts";
import type { Read } from "../../core/read.ts";
import { type Catalog, type Inventory, itemsOf } from "./inventory.ts";
import type { Platform } from "./snapshot.ts";

export function platformOf(catalog: Catalog, { source, locate }: Inventory, now: Date): Platform {
  const deployments = (test: (deployment: Deployment) => boolean): Read<readonly Deployment[]> =>
    catalog.matches(DEPLOYMENT, itemsOf(catalog.all(DEPLOYMENT)).filter(test));
  return {
    source,
    now,
    locate,
    crd: (kind) => catalog.get(CRD, { name: crdNameOf(kind) }),
    namespacesInUse: [
      ...new Set(itemsOf(catalog.all(F5EPP_KIND)).map(({ metadata }) => metadata.namespace ?? "")),
    ].sort(),
    cneInstances: catalog.all(CNE_INSTANCE),
    controllers: deployments((deployment) => controllerWords(deployment) !== undefined),
    f5Controllers: deployments(({ metadata }) => metadata.name.includes("f5-cne-controller")),
    nginxControllers: deployments((deployment) => nginxWords(deployment) !== undefined),
    f5CertManagers: deployments(({ metadata }) => metadata.name.includes("f5-cert-manager")),
  };
}

/** The command line of `kubectl-epp watch`, if this Deployment runs it. */
export function controllerWords(deployment: Deployment): string[] | undefined {
  return commandLines(deployment).find(
    (words) => words.includes("watch") && words.some((word) => /kubectl-epp$|^--picker-image/.test(word)),
  );
}

/** The command line of NGINX Gateway Fabric's controller, if this Deployment runs it. */
export function nginxWords(deployment: Deployment): string[] | undefined {
  return commandLines(deployment).find((words) =>
    words.some((word) => word.startsWith("--gateway-ctlr-name")),
  );
}

function commandLines({ spec }: Deployment): string[][] {
  return (spec.template.spec?.containers ?? []).map(({ command = [], args = [] }) => [...command, ...args]);
}
