// Plays scheduler and kubelet: runs each Pod's containers as processes, and reports what their probes say.
import { readlinkSync } from "node:fs";
import { DEFAULT_PICKER_IMAGE } from "../../lib/version.ts";
import { EPP, ROOT } from "./binary.ts";
import { startContainer } from "./container.ts";
import { checkHealth } from "./grpc.ts";
import { BRIDGE, SUBNET } from "./network.ts";
import { environmentOf, expand, mountsOf } from "./pod-inputs.ts";
import { start, succeed } from "./process.ts";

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

let lastHost = 1;

export async function startNode(cluster) {
  await cluster.api("POST", "/api/v1/nodes", { metadata: { name: NODE } });
  const sandboxes = new Map();
  let running = true;

  async function sync() {
    const { items } = await cluster.api("GET", "/api/v1/pods");
    for (const pod of items) {
      const sandbox = sandboxes.getOrInsertComputed(pod.metadata.uid, () => new Sandbox(cluster));
      await sandbox.sync(pod).catch(unlessOvertaken);
    }
    for (const [uid, sandbox] of sandboxes) {
      if (items.some(({ metadata }) => metadata.uid === uid)) continue;
      await sandbox.destroy();
      sandboxes.delete(uid);
    }
  }

  const loop = (async () => {
    for (; running; await Bun.sleep(SYNC_MS)) await sync();
  })();
  return {
    /** The process of one of a Pod's containers. */
    process: (pod, container) => sandboxes.get(pod.metadata.uid).containers.get(container),
    async stop() {
      running = false;
      await loop.finally(() => Promise.all([...sandboxes.values()].map((sandbox) => sandbox.destroy())));
    },
  };
}

/** A Pod that changed or went since it was listed is dealt with on the next round. */
function unlessOvertaken(error) {
  if (error.status !== 404 && error.status !== 409) throw error;
}

class Sandbox {
  containers = new Map();
  #cluster;
  #ip = `${SUBNET}.${++lastHost}`;
  #pause;
  #exited = new Set();
  #terminating = false;
  #reported;

  constructor(cluster) {
    this.#cluster = cluster;
  }

  async sync(pod) {
    const { namespace, name, deletionTimestamp } = pod.metadata;
    const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
    if (deletionTimestamp) return this.#terminate(path);
    if (!pod.spec.nodeName)
      return this.#cluster.api("POST", `${path}/binding`, { metadata: { name }, target: { name: NODE } });
    this.#pause ??= await this.#createNetwork();

    const containerStatuses = [];
    for (const container of pod.spec.containers) {
      const { name, image } = container;
      const waiting = await this.#ensureStarted(pod, container);
      const ready = !waiting && (await this.#probe(container));
      const state = waiting ? { waiting, running: null } : { running: {}, waiting: null };
      containerStatuses.push({ name, image, imageID: "", restartCount: 0, ready, state });
    }
    const report = JSON.stringify(containerStatuses);
    if (report === this.#reported) return;
    const ready = containerStatuses.every((container) => container.ready) ? "True" : "False";
    const conditions = [
      { type: "Ready", status: ready, lastTransitionTime: `${new Date().toISOString().slice(0, 19)}Z` },
    ];
    const phase = this.containers.size > 0 ? "Running" : "Pending";
    const status = { phase, podIP: this.#ip, podIPs: [{ ip: this.#ip }], conditions, containerStatuses };
    await this.#cluster.api("PATCH", `${path}/status`, { status });
    this.#reported = report;
  }

  async destroy() {
    this.#terminating = true;
    await Promise.all([...this.containers.values(), this.#pause].map((process) => process?.stop()));
  }

  async #terminate(path) {
    if (!this.#terminating) for (const process of this.containers.values()) void process.stop("SIGTERM");
    this.#terminating = true;
    if (this.#exited.size === this.containers.size)
      await this.#cluster.api("DELETE", `${path}?gracePeriodSeconds=0`);
  }

  /** As in Kubernetes, a sleeping process holds the Pod's network namespace. */
  async #createNetwork() {
    const pause = start(["unshare", "--net", "sleep", "900"]);
    await pause.until(() => {
      if (readlinkSync(`/proc/${pause.pid}/ns/net`) === readlinkSync("/proc/self/ns/net"))
        throw new Error("not yet");
    });
    const link = `veth${this.#ip.split(".").at(-1)}`;
    await succeed(
      `ip link add ${link} master ${BRIDGE.name} up type veth peer name eth0 netns ${pause.pid}`.split(" "),
    );
    await succeed(["nsenter", `--target=${pause.pid}`, "--net", "ip", "-batch", "-"], {
      input: `link set lo up\naddress add ${this.#ip}/24 dev eth0\nlink set eth0 up\n`,
    });
    return pause;
  }

  /** Returns why the container is not running, if it is not. One that has exited is not restarted. */
  async #ensureStarted(pod, container) {
    if (this.#exited.has(container.name)) return { reason: "CrashLoopBackOff" };
    if (this.containers.has(container.name)) return undefined;
    const image = IMAGES[container.image];
    if (!image) return { reason: "ErrImagePull" };
    const security = { ...pod.spec.securityContext, ...container.securityContext };
    try {
      if (security.runAsNonRoot && !security.runAsUser)
        throw new Error("runAsNonRoot is set, and the image runs as root");
      const env = await environmentOf(this.#cluster, pod, this.#ip, container);
      const process = startContainer({
        ...(await mountsOf(this.#cluster, pod, this.#ip, container)),
        networkPid: this.#pause.pid,
        image,
        command: [...(container.command ?? image.entrypoint), ...(container.args ?? [])].map((word) =>
          expand(word, env),
        ),
        env,
        user: security.runAsUser ?? 0,
        group: security.runAsGroup ?? 0,
        readOnlyRoot: security.readOnlyRootFilesystem,
      });
      this.containers.set(container.name, process);
      void process.exited.then(() => {
        this.#exited.add(container.name);
        if (!this.#terminating)
          console.error(`${pod.metadata.name}/${container.name} exited:\n${process.log()}`);
      });
      return undefined;
    } catch (error) {
      return { reason: "CreateContainerConfigError", message: error.message };
    }
  }

  async #probe({ readinessProbe }) {
    if (!readinessProbe) return true;
    const { grpc, httpGet } = readinessProbe;
    const passed = grpc
      ? checkHealth(`${this.#ip}:${grpc.port}`, grpc.service).then((status) => status === "SERVING")
      : fetch(`http://${this.#ip}:${httpGet.port}${httpGet.path}`, {
          signal: AbortSignal.timeout(5000),
        }).then(({ ok }) => ok);
    return passed.catch(() => false);
  }
}
