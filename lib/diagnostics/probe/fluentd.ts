import { TLS_FILES } from "../../cluster/api/names.ts";
import type { KubeClient } from "../../cluster/kube/client.ts";
import { keyOf } from "../../cluster/kube/objects.ts";
import { messageOf } from "../../core/failure.ts";
import type { Probes } from "../snapshot/probe-results.ts";
import { handshake } from "./handshake.ts";
import { destinationOf } from "./service.ts";

interface FluentdProbe {
  namespace: string;
  host: string;
  port: number;
  /** The values of the client certificate's Secret. */
  files: ReadonlyMap<string, string>;
}

/** A mutual TLS handshake with fluentd. `announce` is told where, before anything is sent. */
export async function probeFluentd(
  client: KubeClient,
  { namespace, host, port, files }: FluentdProbe,
  announce: (via: string) => void,
): Promise<Probes["fluentd"]> {
  const [cert = "", key = "", ca] = [TLS_FILES.certificate, TLS_FILES.key, TLS_FILES.authority].map((name) =>
    files.get(name),
  );
  const credentials = { cert, key, ca };
  try {
    const destination = await destinationOf(client, host, port, namespace);
    if (destination.kind === "nothing")
      return { state: "no-listener", via: `${host}:${port}`, detail: destination.detail };
    if (destination.kind === "outside") {
      const via = `${destination.host}:${port}, from this machine`;
      announce(via);
      return { ...(await handshake({ address: destination.host, port, name: host }, credentials)), via };
    }
    const { pod } = destination;
    const via = `${host}:${port}, by port-forward to pod ${keyOf(pod.metadata)}`;
    announce(via);
    using tunnel = await client.portForward(pod.metadata, destination.port);
    const result = await handshake({ address: "127.0.0.1", port: tunnel.port, name: host }, credentials);
    // A tunnel comes out on the pod's loopback, where a healthy server need not listen.
    if (tunnel.failure && !result.server) throw new Error(tunnel.failure);
    return { ...result, via };
  } catch (error) {
    return { state: "not-checked", reason: `cannot reach ${host}:${port} from here: ${messageOf(error)}` };
  }
}
