// A cluster in which F5EPP llm/chat, with a standby, routes requests from Envoy to two model servers.
import { isTrue } from "../../lib/cluster/kube/objects.ts";
import { ROOT } from "./binary.ts";
import { post, text, user } from "./chat.ts";
import { startCluster } from "./cluster.ts";
import { startEnvoy } from "./envoy.ts";
import { f5epp, inferencePool, modelServers } from "./fixtures.ts";
import { startNode } from "./node.ts";
import { eventually } from "./process.ts";

const F5_IMAGE = {
  files: { "/usr/local/bin/bun": process.execPath, "/src": ROOT },
  entrypoint: ["bun", "/src/test/harness/f5-picker.ts"],
};

export async function startServing(stack, spec = {}) {
  const cluster = await startCluster();
  stack.defer(cluster.stop);
  await Promise.all([cluster.installInferenceCrds(), cluster.epp(["install", "--crds-only"])]);
  await cluster.startControllers();
  const node = await startNode(cluster, { images: { "f5-epp": F5_IMAGE } });
  stack.defer(node.stop);
  await cluster.kubectl(["create", "namespace", "llm"]);
  const watch = await cluster.startWatch(["-n", "llm"]);
  stack.defer(watch.stop);
  await cluster.apply(inferencePool("llm"), modelServers("llm", 2), f5epp("llm", "chat", spec));
  const pods = async (app, count) =>
    eventually(async () => {
      const { items } = await cluster.api("GET", `/api/v1/namespaces/llm/pods?labelSelector=app=${app}`);
      const ready = items.filter(({ status }) => isTrue(status.conditions, "Ready"));
      if (ready.length !== count) throw new Error(`${ready.length} of ${count} ${app} pods are ready`);
      return ready;
    });
  const [servers, pickers] = await Promise.all([pods("llama", 2), pods("llama-epp", spec.replicas ?? 1)]);
  await cluster.kubectl(["wait", "-n", "llm", "--for=condition=Available", "f5epp/chat"]);
  const envoy = await startEnvoy(`${pickers[0].status.podIP}:9002`);
  stack.defer(envoy.stop);

  /** Resolves to the pod that answered. */
  const send = (id, seed = id) =>
    eventually(async () => {
      const response = await post(
        envoy.url,
        { messages: [user(text(seed))] },
        { headers: { "x-request-id": id } },
      );
      if (!response.ok) throw new Error(await response.text());
      await response.text();
      return response.headers.get("x-simulated-pod");
    });
  return { cluster, node, watch, servers, pickers, send };
}
