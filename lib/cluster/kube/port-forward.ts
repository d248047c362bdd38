import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import type { Ref } from "./client.ts";
import type { Connection } from "./kubeconfig.ts";
import { POD } from "./objects.ts";
import { pathOf } from "./transport.ts";

const DATA_CHANNEL = 0;
/** Each channel opens with the number of its port. */
const PREAMBLE_BYTES = 2;

/** A port on 127.0.0.1 whose connections come out at a pod's port. */
export interface Tunnel extends Disposable {
  port: number;
  /** Why the latest connection could not be forwarded, if it could not. The caller sees it only close. */
  readonly failure: string | undefined;
}

export async function openTunnel(connection: Connection, pod: Ref, port: number): Promise<Tunnel> {
  const request = { ...pod, subpath: [pod.name, "portforward"], query: { ports: String(port) } };
  const url = connection.server.replace(/^http/, "ws") + pathOf(POD, request);
  const { headers, tls, proxy } = await connection.credentials();
  const options = { protocol: "v4.channel.k8s.io", headers, tls, proxy: proxy ? proxy.url : undefined };
  const sockets = new Set<Socket>();
  let failure: string | undefined;

  const server = createServer((local) => {
    sockets.add(local.once("close", () => sockets.delete(local)));
    relay(local, new WebSocket(url, options), (why) => {
      failure = why;
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    get failure() {
      return failure;
    },
    [Symbol.dispose]() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** Every message starts with its channel: one carries the data, and the other the kubelet's errors. */
function relay(local: Socket, remote: WebSocket, fail: (why: string) => void): void {
  const opened = new Set<number | undefined>();
  remote.onopen = () =>
    local.on("data", (data: Buffer) => remote.send(Buffer.concat([Buffer.of(DATA_CHANNEL), data])));
  remote.onmessage = ({ data }: { data: Buffer }) => {
    const channel = data[0];
    const payload = data.subarray(opened.has(channel) ? 1 : 1 + PREAMBLE_BYTES);
    opened.add(channel);
    if (channel === DATA_CHANNEL) local.write(payload);
    else if (payload.length > 0) fail(payload.toString());
  };
  remote.onerror = () => fail("the API server did not open the tunnel; check that the pod is running");
  remote.onclose = () => local.destroySoon();
  local.on("error", () => {}).on("close", () => remote.close());
}
