// Other suites take the harness's node for a kubelet. This shows that, through the API server, it passes for one.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { clientFor } from "../cmd/cluster.ts";
import { startCluster } from "./harness/cluster.ts";
import { startNode } from "./harness/node.ts";
import { eventually } from "./harness/process.ts";
import { CONTROL_PLANE, PODS, suite } from "./harness/suite.ts";

const bun = { files: { "/usr/local/bin/bun": process.execPath }, entrypoint: ["bun", "-e"] };

function pod(name, script, spec = {}) {
  const containers = [{ name: "main", image: "bun", args: [script], ...spec.container }];
  const { terminationGracePeriodSeconds } = spec;
  const metadata = { name, namespace: "default", labels: { app: name } };
  return { apiVersion: "v1", kind: "Pod", metadata, spec: { containers, terminationGracePeriodSeconds } };
}

suite("the harness's node", [...CONTROL_PLANE, PODS], () => {
  let cluster;
  let node;
  beforeAll(async () => {
    cluster = await startCluster();
    node = await startNode(cluster, { images: { bun } });
    await cluster.startControllers();
  });
  afterAll(() => node.stop().finally(cluster.stop));
  const ready = (name) => cluster.kubectl(["wait", "--for=condition=Ready", `pod/${name}`, "--timeout=60s"]);

  test("a pod is reached by its Service's name, and through a forwarded port", async () => {
    const serve = `Bun.serve({ port: 8000, fetch: () => new Response("hello") })`;
    await cluster.apply(
      pod("server", serve, { container: { readinessProbe: { tcpSocket: { port: 8000 } } } }),
    );
    await cluster.kubectl(["expose", "pod/server", "--port=80", "--target-port=8000"]);
    await ready("server");
    const ask = `setInterval(() => fetch("http://server.default.svc").then((r) => r.text()).then(console.log, () => {}), 100)`;
    await cluster.apply(pod("client", ask));
    await eventually(async () =>
      expect(await cluster.kubectl(["logs", "client", "--tail=1"])).toBe("hello\n"),
    );

    const client = await clientFor({ kubeconfig: cluster.env.KUBECONFIG, requestTimeout: 0 });
    using tunnel = await client.portForward({ namespace: "default", name: "server" }, 8000);
    expect(await (await fetch(`http://127.0.0.1:${tunnel.port}`, { proxy: false })).text()).toBe("hello");
  });

  test("a killed container restarts, and one that ignores SIGTERM ends with its grace period", async () => {
    const stubborn = `process.on("SIGTERM", () => {}); console.log(process.pid); setInterval(() => {}, 1000)`;
    await cluster.apply(pod("stubborn", stubborn, { terminationGracePeriodSeconds: 1 }));
    await ready("stubborn");
    const current = async () => node.process(await cluster.get("pod/stubborn"), "main");
    const first = await current();
    await first.until(() => expect(first.log()).not.toBe(""));
    await first.stop();
    await eventually(async () => {
      const [status] = (await cluster.get("pod/stubborn")).status.containerStatuses;
      expect(status).toMatchObject({ restartCount: 1, lastState: { terminated: { exitCode: 137 } } });
    });
    expect(await cluster.kubectl(["logs", "stubborn", "--previous"])).toBe(`${first.pid}\n`);

    const second = await current();
    await second.until(() => expect(second.log()).not.toBe(""));
    await cluster.kubectl(["delete", "pod/stubborn"]);
    expect(await second.exited).toBe(137);
  });
});
