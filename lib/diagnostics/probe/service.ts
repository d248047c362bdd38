// A host name as a pod would resolve it: to one of the cluster's Services, and on to a pod behind that.
import { isIP } from "node:net";
import type { KubeClient } from "../../cluster/kube/client.ts";
import { keyOf, labelSelector, POD, type Pod, SERVICE, type Service } from "../../cluster/kube/objects.ts";
import { isReady } from "../snapshot/servers.ts";

export type ServiceTarget =
  | { kind: "pod"; pod: Pod; port: number }
  | { kind: "outside"; host: string }
  /** No pod could connect either. */
  | { kind: "nothing"; detail: string };

const SERVICE_NAME = /^([a-z0-9-]+)(?:\.([a-z0-9-]+)(\.svc(?:\.[a-z0-9.-]*)?)?)?$/;

export async function destinationOf(
  client: KubeClient,
  host: string,
  port: number,
  ownNamespace: string,
): Promise<ServiceTarget> {
  if (isIP(host)) {
    const { items } = await client
      .list(SERVICE, { fieldSelector: `spec.clusterIP=${host}` })
      .catch(() => ({ items: [] }));
    return items[0] ? behind(client, items[0], port) : { kind: "outside", host };
  }
  const [, name, namespace = ownNamespace, suffix] = SERVICE_NAME.exec(host.toLowerCase()) ?? [];
  const service = name === undefined ? undefined : await client.find(SERVICE, { name, namespace });
  if (service) return behind(client, service, port);
  // "logs.example" may be a Service or a domain. A bare name must not be looked up on this machine's network.
  return name && (suffix || !host.includes("."))
    ? { kind: "nothing", detail: `there is no Service ${keyOf({ name, namespace })}` }
    : { kind: "outside", host };
}

async function behind(client: KubeClient, { metadata, spec }: Service, port: number): Promise<ServiceTarget> {
  const name = `Service ${keyOf(metadata)}`;
  if (spec.externalName) return { kind: "outside", host: spec.externalName };
  if (!spec.selector) throw new Error(`${name} selects no pods, so there is none to forward to`);
  // A headless Service's name leads straight to its pods.
  const entry =
    spec.clusterIP === "None" ? { targetPort: port } : spec.ports?.find((each) => each.port === port);
  if (!entry)
    return {
      kind: "nothing",
      detail: `${name} has no port ${port}, only ${spec.ports?.map((each) => each.port).join(", ")}`,
    };

  const { items } = await client.list(POD, {
    namespace: metadata.namespace,
    labelSelector: labelSelector(spec.selector),
  });
  const pod = items.find((each) => isReady(each) && !each.metadata.deletionTimestamp);
  if (!pod) return { kind: "nothing", detail: `${name} has no ready pod` };
  const target = entry.targetPort ?? port;
  const declared = pod.spec.containers
    .flatMap(({ ports }) => ports ?? [])
    .find((each) => each.name === target);
  const number = typeof target === "number" ? target : declared?.containerPort;
  return number
    ? { kind: "pod", pod, port: number }
    : { kind: "nothing", detail: `the pods of ${name} have no port named ${target}` };
}
