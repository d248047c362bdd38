import { PORTS, pickerName } from "../../../../cluster/api/names.ts";
import type { Ref } from "../../../../cluster/kube/client.ts";
import { typeMeta } from "../../../../cluster/kube/objects.ts";
import { selectorFor } from "../../../../controller/render/pod.ts";
import { NETWORK_POLICY, type NetworkPolicy } from "../../../snapshot/kinds.ts";

/** The Gateway API's label for the pods that are made for a Gateway. */
export const GATEWAY_NAME = "gateway.networking.k8s.io/gateway-name";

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
