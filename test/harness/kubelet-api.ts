// What the API server asks of a kubelet: containers' logs, and port forwarding over a WebSocket.
import { spawn } from "node:child_process";
import { createAuthority } from "./certificates.ts";
import { BRIDGE } from "./network.ts";

const [DATA, ERROR] = [0, 1];

/** `sandboxOf(namespace, name)` finds a Pod. */
export async function serveKubeletApi(sandboxOf) {
  const { cert, key } = await (await createAuthority()).issue([BRIDGE.address]);
  const withPod = (handle) => (request, server) => {
    const sandbox = sandboxOf(request.params.namespace, request.params.pod);
    const query = Object.fromEntries(new URL(request.url).searchParams);
    return sandbox ? handle(sandbox, query, request, server) : new Response("no such pod", { status: 404 });
  };
  return Bun.serve({
    hostname: BRIDGE.address,
    port: 0,
    tls: { cert, key },
    idleTimeout: 0,
    routes: {
      "/containerLogs/:namespace/:pod/:container": withPod(logs),
      "/portForward/:namespace/:pod": withPod(({ networkPid }, { port }, request, server) => {
        if (server.upgrade(request, { data: { networkPid, port: Number(port) } })) return undefined;
        return new Response("this node forwards ports over WebSockets only", { status: 400 });
      }),
    },
    websocket: {
      open: forward,
      message: (client, frame) => void client.data.pod.stdin.write(frame.subarray(1)),
      close: (client) => void client.data.pod.stdin.end(),
    },
  });
}

function logs({ runs }, { previous, follow, tailLines, limitBytes }, { params: { container }, signal }) {
  const history = runs.get(container) ?? [];
  const run = previous ? history.findLast(({ ended }) => ended) : history.at(-1);
  if (!run) return new Response(`container "${container}" is waiting to start`, { status: 400 });
  const whole = run.process.log();
  const lines = whole.split(/(?<=\n)/);
  const tail = lines.slice(Math.max(0, lines.length - Number(tailLines ?? lines.length))).join("");
  if (!follow) return new Response(Buffer.from(tail).subarray(0, limitBytes && Number(limitBytes)));
  return new Response(async function* () {
    yield tail;
    for (let sent = whole.length; !run.ended && !signal.aborted; ) {
      await Bun.sleep(100);
      const added = run.process.log().slice(sent);
      sent += added.length;
      yield added;
    }
  });
}

/** Each frame starts with its channel, and each channel starts with the port. */
function forward(client) {
  const { networkPid, port } = client.data;
  const send = (channel, bytes) => client.send(Buffer.concat([Buffer.of(channel), bytes]));
  for (const channel of [DATA, ERROR]) send(channel, Buffer.of(port & 255, port >> 8));
  // As a container runtime does, this dials loopback from inside the pod's network.
  const relay = `exec 3<>/dev/tcp/127.0.0.1/${port} || exit; cat <&3 & reader=$!; (cat >&3; kill $reader) <&0 >/dev/null 2>&1 & wait $reader`;
  const pod = spawn("nsenter", [`--target=${networkPid}`, "--net", "bash", "-c", relay]);
  client.data.pod = pod.on("close", () => client.close());
  pod.stdin.on("error", () => {});
  pod.stdout.on("data", (bytes) => send(DATA, bytes));
  pod.stderr.on("data", (why) => send(ERROR, Buffer.from(`error forwarding port ${port}: ${why}`)));
}
