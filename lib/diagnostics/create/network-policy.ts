import type { KubeClient, Ref } from "../../cluster/kube/client.ts";
import { hasCode } from "../../cluster/kube/errors.ts";
import { labelSelector, POD } from "../../cluster/kube/objects.ts";
import { GATEWAY_NAME, networkPolicyFor } from "../doctor/checks/wiring/picker-policy.ts";
import { NETWORK_POLICY, type NetworkPolicy } from "../snapshot/kinds.ts";

/** The policy, or why there can be none. A wrong one would cut the gateway off, so its pods must be seen. */
export async function planNetworkPolicy(
  client: KubeClient,
  pool: Ref,
  gateway: Ref,
): Promise<NetworkPolicy | string> {
  const policy = networkPolicyFor(pool, gateway);
  const scope = {
    namespace: gateway.namespace ?? pool.namespace,
    labelSelector: labelSelector({ [GATEWAY_NAME]: gateway.name }),
  };
  try {
    const { items } = await client.list(POD, scope);
    if (items.length === 0) return `no pod has the label ${scope.labelSelector}`;
    if (items.some(({ spec }) => spec.hostNetwork)) return "the Gateway's pods use their nodes' addresses";
    await client.create(NETWORK_POLICY, policy, { dryRun: true });
    return policy;
  } catch (error) {
    if (hasCode(error, 403, 404, 409)) return error.message;
    throw error;
  }
}
