// Where this controller may write: never under F5's own, and only where a CNEInstance allows.
import { CRD_NAME, isOurCrd } from "../../cluster/api/crd.ts";
import { type CNEInstance, F5EPP_KIND } from "../../cluster/api/kinds.ts";
import { missingKindMessage } from "../../cluster/kube/errors.ts";
import { type KubeObject, keyOf } from "../../cluster/kube/objects.ts";

const EVERY_NAMESPACE = "All";

/** The namespaces that flags chose. */
export interface NamespaceScope {
  /** Undefined means every namespace. */
  namespaces: readonly string[] | undefined;
  /** No flag was given, so this is only the context's namespace, and a CNEInstance overrules it. */
  isDefault: boolean;
}

/** Why nothing at all may be written, if that is so. */
export function foreignCrdReason(crd: KubeObject | undefined): string | undefined {
  if (!crd) return missingKindMessage(F5EPP_KIND);
  if (isOurCrd(crd)) return undefined;
  return `kubectl-epp did not install the CRD ${CRD_NAME}, so F5's controller is probably in charge and nothing is written. Pass --take-over if it is not running`;
}

/** Why F5EPPs in a namespace are not reconciled, if they are not. With several CNEInstances, one that lists it is enough. */
export function outOfScopeReason(instances: readonly CNEInstance[], namespace = ""): string | undefined {
  const listed = instances.flatMap(({ spec }) => spec?.eppNamespaces ?? []);
  const [first] = instances;
  if (!first || listed.includes(namespace) || listed.includes(EVERY_NAMESPACE)) return undefined;
  return `CNEInstance ${keyOf(first.metadata)} does not list namespace ${namespace}; add it to spec.eppNamespaces`;
}

/** Where to look for F5EPPs. `outOfScopeReason` then decides for each. */
export function namespacesToRead(
  namespaceScope: NamespaceScope,
  instances: readonly CNEInstance[],
): NamespaceScope["namespaces"] {
  return namespaceScope.isDefault && instances.length > 0 ? undefined : namespaceScope.namespaces;
}
