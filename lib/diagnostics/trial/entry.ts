// The way in to a pool: a listener of its Gateway, reached directly or through a port-forward.
import { once } from "node:events";
import { connect, isIPv6 } from "node:net";
import type { KubeClient } from "../../cluster/kube/client.ts";
import { keyOf, SERVICE, type Service } from "../../cluster/kube/objects.ts";
import { messageOf } from "../../core/failure.ts";
import type { Read } from "../../core/read.ts";
import { destinationOf } from "../probe/service.ts";
import { found, unreadable } from "../snapshot/inventory.ts";
import type { Gateway } from "../snapshot/kinds.ts";
import type { ServingSnapshot } from "../snapshot/snapshot.ts";
import { ingressesOf } from "./ingress.ts";

export interface Entry {
  url: string;
  /** The port-forward's pod, if there is one. */
  via?: string;
  /** The URL as a client would write it. */
  shown: string;
  headers: Record<string, string>;
  serverName?: string;
  model?: string;
}

/** Longer reaches a more distant gateway, and delays the port-forward. */
const CONNECT_TIMEOUT_MS = 2000;

/** A tunnel that it opens is added to `cleanup`. */
export async function findEntry(
  client: KubeClient,
  snapshot: ServingSnapshot,
  cleanup: DisposableStack,
): Promise<Read<Entry, never>> {
  const [ingress] = ingressesOf(snapshot);
  if (!ingress)
    return unreadable(
      `no route leads from a Gateway's HTTP listener to InferencePool ${snapshot.poolName}, as far as can be read`,
    );
  const { gateway, scheme, port, host, prefix, model } = ingress;
  const address = gateway.status?.addresses?.[0]?.value;
  const service = await serviceOf(client, gateway);
  const urlAt = (name: string, at: number): string =>
    `${scheme}://${isIPv6(name) ? `[${name}]` : name}:${at}${prefix}`;
  const entry = {
    shown: urlAt(host ?? address ?? gateway.metadata.name, port),
    headers: { ...ingress.headers, ...(host && { host }) },
    serverName: host,
    model,
  };

  async function direct(): Promise<Entry> {
    if (!address) throw new Error(`Gateway ${keyOf(gateway.metadata)} has no address`);
    const socket = connect(port, address);
    await once(socket, "connect", { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) })
      .catch(() => Promise.reject(new Error(`port ${port} of ${address} cannot be reached from here`)))
      .finally(() => socket.destroy());
    return { ...entry, url: urlAt(address, port) };
  }

  async function forwarded(): Promise<Entry> {
    if (!service)
      throw new Error("no Service is labelled as the Gateway's, so there is no pod to forward to");
    const { name, namespace = "" } = service.metadata;
    const target = await destinationOf(client, name, port, namespace);
    if (target.kind !== "pod")
      throw new Error(target.kind === "nothing" ? target.detail : `Service ${name} has no pods`);
    const tunnel = cleanup.use(await client.portForward(target.pod.metadata, target.port));
    return { ...entry, url: urlAt("127.0.0.1", tunnel.port), via: `pod ${keyOf(target.pod.metadata)}` };
  }

  // On this machine's network, an address of the cluster's own may be some other host's.
  const isInternal = address === service?.spec.clusterIP || /\.svc(\.|$)/.test(address ?? "");
  const ways = isInternal
    ? [forwarded, ...(process.env.KUBERNETES_SERVICE_HOST ? [direct] : [])]
    : [direct, forwarded];
  const failures: string[] = [];
  for (const way of ways) {
    const reached = await way().catch((error) => void failures.push(messageOf(error)));
    if (reached) return found(reached);
  }
  return unreadable(failures.join("; "));
}

/** Most gateways put the Service beside the Gateway, with a standard label. Envoy Gateway keeps it in its own namespace. */
async function serviceOf(
  client: KubeClient,
  { metadata: { name, namespace } }: Gateway,
): Promise<Service | undefined> {
  const owner = "gateway.envoyproxy.io/owning-gateway";
  const lists = await Promise.all(
    [
      { namespace, labelSelector: `gateway.networking.k8s.io/gateway-name=${name}` },
      { labelSelector: `${owner}-name=${name},${owner}-namespace=${namespace}` },
    ].map((scope) => client.list(SERVICE, scope).catch(() => ({ items: [] }))),
  );
  return lists.flatMap(({ items }) => items)[0];
}
