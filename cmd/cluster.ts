import { MANAGER } from "../lib/api/names.ts";
import { KubeClient, type Scope } from "../lib/kube/client.ts";
import { type ConnectionFlags, connect } from "../lib/kube/kubeconfig.ts";
import type { Reach } from "../lib/reconcile/jurisdiction.ts";

export interface ClusterFlags extends ConnectionFlags {
  requestTimeout: number;
}

export function clientFor(flags: ClusterFlags): KubeClient {
  return new KubeClient(connect(flags), MANAGER, flags.requestTimeout);
}

export function scopeFor(client: KubeClient, { allNamespaces }: { allNamespaces: boolean }): Scope {
  return { namespace: allNamespaces ? undefined : client.defaultNamespace };
}

/** With --namespaces, -n only says where the Lease is. */
export function reachFor(
  client: KubeClient,
  flags: ClusterFlags & { allNamespaces: boolean; namespaces?: string[] },
): Reach {
  const { allNamespaces, namespaces, namespace } = flags;
  return {
    namespaces: allNamespaces ? undefined : (namespaces ?? [client.defaultNamespace]),
    isDefault: !(allNamespaces || namespaces || namespace),
  };
}

export function describeScope({ namespace }: Scope): string {
  return namespace ? `namespace ${namespace}` : "any namespace";
}
