// Two replicas as the controller renders them, behind real Envoy. bench/failover.ts times the recovery.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { readMetric } from "./harness/binary.ts";
import { post, text, user } from "./harness/chat.ts";
import { startCluster } from "./harness/cluster.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { f5epp, inferencePool, modelServers } from "./harness/fixtures.ts";
import { startNode } from "./harness/node.ts";
import { eventually } from "./harness/process.ts";
import { CONTROL_PLANE, PODS, suite } from "./harness/suite.ts";

async function stream(url, seed) {
  const reply = await post(url, { messages: [user(text(seed, 20))], stream: true, max_tokens: 20 });
  const events = await reply.text();
  return reply.ok && events.endsWith("data: [DONE]\n\n") ? "ok" : `${reply.status} ${events.slice(-200)}`;
}

suite("two replicas", [...CONTROL_PLANE, "envoy", PODS], () => {
  let cluster;
  let node;
  let namespace;
  const kubectl = (...args) => cluster.kubectl([...args, "-n", namespace]);
  const get = (...args) => cluster.get(...args, "-n", namespace);
  const holder = async () => (await get("lease/llama-epp")).spec.holderIdentity;
  const rolledOut = () => kubectl("rollout", "status", "deployment/llama-epp", "--timeout=300s");

  beforeAll(async () => {
    cluster = await startCluster();
    node = await startNode(cluster);
    await cluster.installInferenceCrds();
    await cluster.kubectl(["epp", "install", "--crds-only"]);
    await cluster.startControllers();
    namespace = await cluster.newNamespace();
    await cluster.apply(
      inferencePool(namespace),
      modelServers(namespace, 1),
      f5epp(namespace, "chat", { replicas: 2 }),
    );
    await kubectl("epp", "reconcile");
    await Promise.all([rolledOut(), kubectl("rollout", "status", "deployment/llama")]);
  });
  afterAll(() => node.stop().finally(cluster.stop));

  /** Waits until exactly two pods are left, and both agree with the Lease. */
  function replicas() {
    return eventually(async () => {
      const [leading] = (await holder()).split("@");
      const pods = (await get("pods", "-l", "app=llama-epp")).items.map((pod) => ({
        pod,
        extProc: `${pod.status.podIP}:9002`,
        metric: (name, labels = {}) => readMetric(`${pod.status.podIP}:9090`, name, labels),
      }));
      expect(pods).toHaveLength(2);
      const [leader, standby] = pods[0].pod.metadata.name === leading ? pods : pods.toReversed();
      expect([await leader.metric("epp_active"), await standby.metric("epp_active")]).toEqual([1, 0]);
      return { leader, standby };
    });
  }

  /** A gateway that sends to both replicas, once the standby is handing its share to the leader. */
  async function gatewayTo({ leader, standby }) {
    const envoy = await startEnvoy([leader.extProc, standby.extProc], { healthTimeout: "2s" });
    const handed = async () => (await standby.metric("epp_standby_picks_total", { by: "leader" })) ?? 0;
    const before = await handed();
    await eventually(async () => {
      expect(await stream(envoy.url, "warm")).toBe("ok");
      expect(await handed()).toBeGreaterThan(before);
    });
    return envoy;
  }

  const allSucceed = (url) =>
    eventually(async () => {
      const outcomes = await Promise.all(Array.from({ length: 10 }, (_, n) => stream(url, `${n}`)));
      expect(new Set(outcomes)).toEqual(new Set(["ok"]));
    });

  test("under load, a rolling restart finishes and fails no request", async () => {
    await using stack = new AsyncDisposableStack();
    const old = await replicas();
    // Through the Service, where only GOAWAY can move the gateway's one connection off a pod.
    const envoy = await startEnvoy(`${(await get("service/llama-epp")).spec.clusterIP}:9002`);
    stack.defer(() => envoy.stop());
    await allSucceed(envoy.url);

    const outcomes = [];
    let loading = true;
    const clients = Array.from({ length: 8 }, async (_, n) => {
      while (loading) outcomes.push(await stream(envoy.url, `${n} ${outcomes.length}`).catch(String));
    });
    stack.defer(() => {
      loading = false;
    });
    await kubectl("rollout", "restart", "deployment/llama-epp");
    await rolledOut();
    const { leader, standby } = await replicas();
    loading = false;
    await Promise.all(clients);

    expect(new Set(outcomes)).toEqual(new Set(["ok"]));
    expect(new Set([old.leader, old.standby, leader, standby].map(({ pod }) => pod.metadata.name)).size).toBe(
      4,
    );
    expect(await leader.metric("epp_endpoint_picks_total")).toBeGreaterThan(0);
    await eventually(async () => expect(await leader.metric("epp_endpoint_in_flight_requests")).toBe(0));
  }, 400_000);

  test.each([
    ["goes silent", "SIGSTOP"],
    ["is killed", "SIGKILL"],
  ])("when the leader %s, the standby answers", async (_, signal) => {
    await using stack = new AsyncDisposableStack();
    const { leader, standby } = await replicas();
    const envoy = stack.adopt(await gatewayTo({ leader, standby }), ({ stop }) => stop());
    const alone = stack.adopt(await startEnvoy(standby.extProc), ({ stop }) => stop());
    const ownPicks = () => standby.metric("epp_endpoint_picks_total");
    const before = await ownPicks();

    const term = await holder();
    const { pid } = node.process(leader.pod, "epp");
    process.kill(pid, signal);
    if (signal === "SIGSTOP") stack.defer(() => void process.kill(pid, "SIGCONT"));
    // The very next request through the standby succeeds, long before the Lease runs out.
    expect(await stream(alone.url, "next")).toBe("ok");
    expect(await ownPicks()).toBeGreaterThan(before);
    await eventually(async () =>
      expect(await envoy.stat("cluster.picker.health_check.failure")).toBeGreaterThan(0),
    );
    await allSucceed(envoy.url);
    if (signal === "SIGSTOP") return;

    // The container is back long before its Lease runs out, but cannot just resume its term.
    await eventually(async () => expect(await holder()).not.toBe(term));
    stack.adopt(await gatewayTo(await replicas()), ({ stop }) => stop());
  });
});
