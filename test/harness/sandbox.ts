// One Pod on the harness's node: its network, its volumes, and the lives of its containers.
import { once } from "node:events";
import { readlinkSync } from "node:fs";
import { connect } from "node:net";
import { startContainer } from "./container.ts";
import { checkHealth } from "./grpc.ts";
import { BRIDGE, SUBNET } from "./network.ts";
import { environmentOf, expand, refreshSecrets, volumesOf } from "./pod-inputs.ts";
import { start, succeed } from "./process.ts";

/** A kubelet waits ten times as long. */
const FIRST_BACKOFF_MS = 1000;
const RECHECK_MS = 1000;

let podsMade = 0;

const isSidecar = ({ restartPolicy }) => restartPolicy === "Always";
const timestamp = () => `${new Date().toISOString().slice(0, 19)}Z`;
const NO_STATE = { waiting: null, running: null, terminated: null };

export class Sandbox {
  ip = `${SUBNET}.${2 + (podsMade++ % 250)}`;
  /** For each container, its runs so far: `{process, startedAt, ended}`. */
  runs = new Map();
  #link = `veth${podsMade}`;
  #node;
  #pause;
  #volumes;
  #refreshedAt = 0;
  #deadline;
  #reported;

  /** `node` has the `cluster`, the `images` and the `hostsFile`. */
  constructor(node) {
    this.#node = node;
  }

  async sync(pod) {
    const { cluster } = this.#node;
    const path = `/api/v1/namespaces/${pod.metadata.namespace}/pods/${pod.metadata.name}`;
    if (pod.metadata.deletionTimestamp) return this.#terminate(pod, path);
    this.#pause ??= await this.#createNetwork();
    const mounted = await this.#mountVolumes(pod);

    let held = mounted ? undefined : "ContainerCreating";
    const initContainerStatuses = [];
    for (const container of pod.spec.initContainers ?? []) {
      const status = await this.#statusOf(pod, container, held, !isSidecar(container));
      initContainerStatuses.push(status);
      if (!(isSidecar(container) ? this.runs.has(container.name) : status.ready)) held ??= "PodInitializing";
    }
    const containerStatuses = await Promise.all(
      pod.spec.containers.map((container) => this.#statusOf(pod, container, held, false)),
    );

    const all = [...initContainerStatuses, ...containerStatuses];
    if (JSON.stringify(all) === this.#reported) return;
    const ready = all.every((container) => container.ready) ? "True" : "False";
    await cluster.api("PATCH", `${path}/status`, {
      status: {
        phase: pod.spec.containers.some(({ name }) => this.runs.has(name)) ? "Running" : "Pending",
        podIP: this.ip,
        podIPs: [{ ip: this.ip }],
        conditions: [{ type: "Ready", status: ready, lastTransitionTime: timestamp() }],
        initContainerStatuses,
        containerStatuses,
      },
    });
    this.#reported = JSON.stringify(all);
  }

  async destroy() {
    this.#deadline = 0;
    await Promise.all([...this.runs.values()].map((runs) => runs.at(-1).process.stop()));
    await this.#pause?.stop();
  }

  /** SIGTERM to the containers, then to the sidecars, and SIGKILL to what outlasts the grace period. */
  async #terminate({ metadata, spec }, path) {
    this.#deadline ??= Date.now() + metadata.deletionGracePeriodSeconds * 1000;
    const alive = (containers = []) =>
      containers.map(({ name }) => this.runs.get(name)?.at(-1)).filter((run) => run && !run.ended);
    const next = [alive(spec.containers), alive(spec.initContainers)].find((runs) => runs.length > 0);
    if (!next) return this.#node.cluster.api("DELETE", `${path}?gracePeriodSeconds=0`);
    const signal = Date.now() < this.#deadline ? "SIGTERM" : "SIGKILL";
    for (const run of next.filter(({ signalled }) => signalled !== signal)) {
      run.signalled = signal;
      void run.process.stop(signal);
    }
  }

  /** As in Kubernetes, a sleeping process holds the Pod's network namespace. */
  async #createNetwork() {
    const pause = start(["unshare", "--net", "sleep", "900"]);
    await pause.until(() => {
      if (readlinkSync(`/proc/${pause.pid}/ns/net`) === readlinkSync("/proc/self/ns/net"))
        throw new Error("not yet");
    });
    await succeed(
      `ip link add ${this.#link} master ${BRIDGE.name} up type veth peer name eth0 netns ${pause.pid}`.split(
        " ",
      ),
    );
    await succeed(["nsenter", `--target=${pause.pid}`, "--net", "ip", "-batch", "-"], {
      input: `link set lo up\naddress add ${this.ip}/24 dev eth0\nlink set eth0 up\nroute add default via ${BRIDGE.address}\n`,
    });
    return pause;
  }

  /** False while a volume's source is missing. */
  async #mountVolumes(pod) {
    const { cluster } = this.#node;
    if (!this.#volumes) this.#volumes = await volumesOf(cluster, pod, this.ip).catch(() => undefined);
    else if (Date.now() > this.#refreshedAt + RECHECK_MS) {
      this.#refreshedAt = Date.now();
      await refreshSecrets(cluster, pod, this.#volumes);
    }
    return this.#volumes !== undefined;
  }

  async #statusOf(pod, container, held, runsOnce) {
    const { name, image } = container;
    const completed = runsOnce && this.runs.get(name)?.at(-1).ended?.exitCode === 0;
    const waiting = completed
      ? undefined
      : held
        ? { reason: held }
        : await this.#ensureStarted(pod, container);
    const runs = this.runs.get(name) ?? [];
    const run = runs.at(-1);
    const state = waiting
      ? { waiting }
      : completed
        ? { terminated: run.ended }
        : { running: { startedAt: run.startedAt } };
    return {
      name,
      image,
      imageID: "",
      ...(run && { containerID: `process://${run.process.pid}` }),
      restartCount: Math.max(0, runs.length - 1),
      ready: completed || (!waiting && !runsOnce && (await this.#isReady(container, run))),
      state: { ...NO_STATE, ...state },
      lastState: { ...NO_STATE, terminated: runs.at(waiting ? -1 : -2)?.ended ?? null },
    };
  }

  /** Returns why the container is not running, if it is not. */
  async #ensureStarted(pod, container) {
    const runs = this.runs.get(container.name) ?? [];
    const last = runs.at(-1);
    if (last && !last.ended) return undefined;
    if (last && Date.now() < last.endedAtMs + FIRST_BACKOFF_MS * 2 ** (runs.length - 1))
      return { reason: "CrashLoopBackOff" };
    const image = this.#node.images[container.image];
    if (!image) return { reason: "ErrImagePull" };
    try {
      const run = { process: await this.#start(pod, container, image), startedAt: timestamp() };
      this.runs.set(container.name, [...runs, run]);
      void run.process.exited.then((exitCode) => {
        const reason = exitCode === 0 ? "Completed" : "Error";
        run.ended = { exitCode, reason, startedAt: run.startedAt, finishedAt: timestamp() };
        run.endedAtMs = Date.now();
        const crashed = exitCode !== 0 && exitCode !== 137 && this.#deadline === undefined;
        if (crashed && !last)
          console.error(`${pod.metadata.name}/${container.name} exited:\n${run.process.log().slice(-4000)}`);
      });
      return undefined;
    } catch (error) {
      return { reason: "CreateContainerConfigError", message: error.message };
    }
  }

  get networkPid() {
    return this.#pause.pid;
  }

  async #start(pod, container, image) {
    // deploy/Dockerfile names this user, and the other images run as root.
    const ofImage = container.command?.[0] === "kubectl-epp" && { runAsUser: 65532, runAsGroup: 65532 };
    const security = { ...ofImage, ...pod.spec.securityContext, ...container.securityContext };
    if (security.runAsNonRoot && !security.runAsUser)
      throw new Error("runAsNonRoot is set, and the image runs as root");
    const env = await environmentOf(this.#node.cluster, pod, this.ip, container);
    const mounts = (container.volumeMounts ?? []).map(({ name, mountPath, readOnly }) => {
      const volume = this.#volumes.get(name);
      return { path: mountPath, source: volume.folder, readOnly: readOnly || volume.readOnly };
    });
    return startContainer({
      networkPid: this.#pause.pid,
      image,
      command: [...(container.command ?? image.entrypoint), ...(container.args ?? [])].map((word) =>
        expand(word, env),
      ),
      env: { HOSTNAME: pod.metadata.name, ...env },
      mounts: [{ path: "/etc/hosts", source: this.#node.hostsFile }, ...mounts],
      user: security.runAsUser ?? 0,
      group: security.runAsGroup ?? 0,
      readOnlyRoot: security.readOnlyRootFilesystem,
    });
  }

  async #isReady(container, run) {
    if (!container.readinessProbe || Date.now() < run.passedAt + RECHECK_MS) return true;
    const passed = await this.#probe(container).catch(() => false);
    if (passed) run.passedAt = Date.now();
    return passed;
  }

  async #probe({ readinessProbe: { grpc, httpGet, tcpSocket }, ports }) {
    const wanted = (grpc ?? httpGet ?? tcpSocket).port;
    const port = ports?.find(({ name }) => name === wanted)?.containerPort ?? wanted;
    const signal = AbortSignal.timeout(5000);
    if (grpc) return (await checkHealth(`${this.ip}:${port}`, grpc.service)) === "SERVING";
    if (httpGet)
      return (await fetch(`http://${this.ip}:${port}${httpGet.path}`, { signal, proxy: false })).ok;
    const socket = connect(port, this.ip);
    await once(socket, "connect", { signal }).finally(() => socket.destroy());
    return true;
  }
}
