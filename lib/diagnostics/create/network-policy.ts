import { PORTS, pickerName } from "../../cluster/api/names.ts";
import type { KubeClient, Ref } from "../../cluster/kube/client.ts";
import { hasCode } from "../../cluster/kube/errors.ts";
import { labelSelector, POD, typeMeta } from "../../cluster/kube/objects.ts";
import { selectorFor } from "../../controller/render/pod.ts";
import { NETWORK_POLICY, type NetworkPolicy } from "../snapshot/kinds.ts";

/** The Gateway API's label for the pods that are made for a Gateway. */
const GATEWAY_NAME = "gateway.networking.k8s.io/gateway-name";

/** Only the Gateway and the other replica may ask for picks. Health and metrics stay open. */
export function networkPolicyFor({ namespace, name: pool }: Ref, gateway: Ref): NetworkPolicy {
  const picker = { matchLabels: selectorFor(pool) };
  const proxies = {
    namespaceSelector: {
      matchLabels: { "kubernetes.io/metadata.name": gateway.namespace ?? namespace ?? "" },
    },
    podSelector: { matchLabels: { [GATEWAY_NAME]: gateway.name } },
  };
  const ingress = [
    { from: [proxies, { podSelector: picker }] },
    { ports: [{ port: PORTS.health }, { port: PORTS.metrics }] },
  ];
  return {
    ...typeMeta(NETWORK_POLICY),
    metadata: { namespace, name: pickerName(pool) },
    spec: { podSelector: picker, policyTypes: ["Ingress"], ingress },
  };
}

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
