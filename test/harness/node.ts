// Plays scheduler and kubelet: runs each Pod's containers as processes, and reports what their probes say.
import { DEFAULT_PICKER_IMAGE } from "../../lib/core/version.ts";
import { EPP, ROOT } from "./binary.ts";
import { serveKubeletApi } from "./kubelet-api.ts";
import { BRIDGE } from "./network.ts";
import { Sandbox } from "./sandbox.ts";
import { Services } from "./services.ts";

const NODE = "harness";
const SYNC_MS = 200;

export const MODEL_SERVER_IMAGE = "simulated-vllm";

const IMAGES = {
  [DEFAULT_PICKER_IMAGE]: { files: { "/usr/local/bin/kubectl-epp": EPP[0] }, entrypoint: ["kubectl-epp"] },
  [MODEL_SERVER_IMAGE]: {
    files: { "/usr/local/bin/bun": process.execPath, "/src": ROOT },
    entrypoint: ["bun", "/src/test/harness/model-server.ts"],
  },
};

/** `images` adds to those above, in the same form; one may also have `env`. Liveness probes are not run. */
export async function startNode(cluster, { images = {} } = {}) {
  const services = new Services(cluster);
  const node = { cluster, images: { ...IMAGES, ...images }, hostsFile: services.hostsFile };
  const sandboxes = new Map();
  let pods = [];
  let running = true;

  const kubelet = await serveKubeletApi((namespace, name) => {
    const pod = pods.find(({ metadata }) => metadata.namespace === namespace && metadata.name === name);
    return sandboxes.get(pod?.metadata.uid);
  });
  await cluster.api("POST", "/api/v1/nodes", {
    metadata: { name: NODE },
    status: {
      addresses: [{ type: "InternalIP", address: BRIDGE.address }],
      daemonEndpoints: { kubeletEndpoint: { Port: kubelet.port } },
    },
  });

  function syncPod(pod) {
    const { namespace, name, uid } = pod.metadata;
    if (pod.spec.nodeName === NODE)
      return sandboxes.getOrInsertComputed(uid, () => new Sandbox(node)).sync(pod);
    if (pod.spec.nodeName) return Promise.resolve();
    const binding = { metadata: { name }, target: { name: NODE } };
    return cluster.api("POST", `/api/v1/namespaces/${namespace}/pods/${name}/binding`, binding);
  }

  async function sync() {
    pods = (await cluster.api("GET", "/api/v1/pods")).items;
    await services.sync();
    await Promise.all(pods.map((pod) => syncPod(pod).catch(unlessPassing)));
    for (const [uid, sandbox] of sandboxes) {
      if (pods.some(({ metadata }) => metadata.uid === uid)) continue;
      await sandbox.destroy();
      sandboxes.delete(uid);
    }
  }

  const loop = (async () => {
    for (; running; await Bun.sleep(SYNC_MS)) await sync().catch(unlessPassing);
  })();
  return {
    /** The latest process of one of a Pod's containers. */
    process: (pod, container) => sandboxes.get(pod.metadata.uid).runs.get(container).at(-1).process,
    async stop() {
      running = false;
      await loop.finally(async () => {
        services.stop();
        await Promise.all([...sandboxes.values()].map((sandbox) => sandbox.destroy()));
        await kubelet.stop(true);
      });
    },
  };
}

/** The next round deals with a Pod that changed or went since it was listed, and with an API server that is away. */
function unlessPassing(error) {
  if (error.status === 422 || !(error.status || error.code)) throw error;
}
