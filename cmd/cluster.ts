import { MANAGER } from "../lib/cluster/api/names.ts";
import { KubeClient, type ListScope } from "../lib/cluster/kube/client.ts";
import { type ConnectionFlags, connect } from "../lib/cluster/kube/kubeconfig.ts";
import type { NamespaceScope } from "../lib/controller/reconcile/scope.ts";

export interface ClusterFlags extends ConnectionFlags {
  requestTimeout: number;
}

export async function clientFor(flags: ClusterFlags): Promise<KubeClient> {
  return new KubeClient(await connect(flags), MANAGER, flags.requestTimeout);
}

export function scopeFor(client: KubeClient, { allNamespaces }: { allNamespaces: boolean }): ListScope {
  return { namespace: allNamespaces ? undefined : client.defaultNamespace };
}

/** With --namespaces, -n only says where the Lease is. */
export function namespaceScopeFor(
  client: KubeClient,
  flags: ClusterFlags & { allNamespaces: boolean; namespaces?: string[] },
): NamespaceScope {
  const { allNamespaces, namespaces, namespace } = flags;
  return {
    namespaces: allNamespaces ? undefined : (namespaces ?? [client.defaultNamespace]),
    isDefault: !(allNamespaces || namespaces || namespace),
  };
}

export function describeScope({ namespace }: ListScope): string {
  return namespace ? `namespace ${namespace}` : "any namespace";
}
