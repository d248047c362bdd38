// `bun bench/controller.ts [COUNT]`: the built controller against kubectl, each on a new API server.
import pLimit from "p-limit";
import {
  F5EPP_KIND,
  INFERENCE_POOL,
  type InferencePool,
  type StoredF5EPP,
} from "../lib/cluster/api/kinds.ts";
import { KubeClient } from "../lib/cluster/kube/client.ts";
import { connect } from "../lib/cluster/kube/kubeconfig.ts";
import { renderF5EPP } from "../lib/controller/render/children.ts";
import { percentile } from "../lib/core/percentile.ts";
import { DEFAULT_PICKER_IMAGE } from "../lib/core/version.ts";
import { type Cluster as BareCluster, harness, isolate, startCluster } from "./cluster.ts";
import { cpuSecondsOf, megabytesOf } from "./cost/usage.ts";

const COUNT = Number(process.argv[2] ?? 1000);
const CHANGES = 50;
const NAMESPACE = "default";
const STALL_MS = 120_000;

interface Watch {
  pid: number;
  log(): string;
  stop(signal?: string): Promise<number>;
}

interface Cluster extends BareCluster {
  epp(args: string[]): Promise<unknown>;
  startWatch(args: string[]): Promise<Watch>;
  writes(): unknown[];
}

await isolate();
const { f5epp, inferencePool } = await harness<{
  f5epp(namespace: string, name: string, spec: object): StoredF5EPP;
  inferencePool(namespace: string, name: string): InferencePool;
}>("fixtures");
const { sumSeries } = await harness<{
  sumSeries(page: string, name: string, labels?: object): number | undefined;
}>("binary");

/** Runs `measure` on a new cluster that holds `count` pools and F5EPPs, and no children yet. */
async function onCluster<T>(
  count: number,
  measure: (cluster: Cluster, client: KubeClient, epps: StoredF5EPP[]) => Promise<T>,
): Promise<T> {
  const cluster = (await startCluster()) as BareCluster as Cluster;
  await cluster.epp(["install", "--crds-only"]);
  const client = new KubeClient(await connect({ kubeconfig: cluster.env.KUBECONFIG }), "bench", 0);
  const names = Array.from({ length: count }, (_, index) => `pool-${index}`);
  const epps = await pLimit(8).map(names, async (name) => {
    await client.create(INFERENCE_POOL, inferencePool(NAMESPACE, name));
    return client.create(F5EPP_KIND, f5epp(NAMESPACE, name, { poolRef: { name } }));
  });
  return measure(cluster, client, epps).finally(cluster.stop);
}

/** The time that `work` takes, and the CPU time that it costs the API server. */
async function timed<T>(
  cluster: Cluster,
  work: () => Promise<T>,
): Promise<{ result: T; seconds: number; serverSeconds: number }> {
  const serverCpu = async (): Promise<number> =>
    sumSeries(await cluster.api<string>("GET", "/metrics"), "process_cpu_seconds_total") ?? Number.NaN;
  const before = await serverCpu();
  const startedAt = performance.now();
  const result = await work();
  return {
    result,
    seconds: (performance.now() - startedAt) / 1000,
    serverSeconds: (await serverCpu()) - before,
  };
}

function kubectlRun(cluster: Cluster, _: KubeClient, epps: StoredF5EPP[]): ReturnType<typeof timed> {
  const items = epps.flatMap((epp) => {
    const rendered = renderF5EPP(epp, { pickerImage: DEFAULT_PICKER_IMAGE });
    if (!rendered.ok) throw new Error(JSON.stringify(rendered.problems));
    return rendered.value.children;
  });
  const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  return timed(cluster, () => cluster.kubectl(["apply", "--server-side", "-f", "-"], input));
}

/** Starts the controller, and waits until it has passed over every F5EPP and left it Programmed. */
async function converge(cluster: Cluster, count: number): Promise<Watch> {
  const watch = await cluster.startWatch(["-A", "--bind", "127.0.0.1", "--http-port", "0"]);
  const url = `http://127.0.0.1:${/"httpPort":(\d+)/.exec(watch.log())?.[1]}/metrics`;
  for (let done = 0, progressAt = performance.now(); ; await Bun.sleep(100)) {
    const page = await (await fetch(url, { proxy: false })).text();
    const programmed = sumSeries(page, "epp_controller_f5epps", { reason: "NoReadyPods" }) ?? 0;
    const now = Math.min(programmed, sumSeries(page, "epp_controller_reconciles_total") ?? 0);
    if (now === count) break;
    if (now > done) [done, progressAt] = [now, performance.now()];
    if (performance.now() - progressAt > STALL_MS)
      throw new Error(`stalled at ${done}:\n${watch.log().slice(-2000)}`);
  }
  return watch;
}

function usageOf({ pid }: Watch): { cpuSeconds: number; peakMb: number } {
  return { cpuSeconds: cpuSecondsOf(pid), peakMb: megabytesOf(pid, "peak") };
}

/** From sending a change to seeing, in a watch, the status that describes it. */
async function changeMs(
  cluster: Cluster,
  client: KubeClient,
  { metadata: { name } }: StoredF5EPP,
): Promise<number> {
  const scope = { namespace: NAMESPACE, fieldSelector: `metadata.name=${name}` };
  const { resourceVersion } = await client.list(F5EPP_KIND, scope);
  const stop = new AbortController();
  const path = `/apis/${F5EPP_KIND.apiVersion}/namespaces/${NAMESPACE}/${F5EPP_KIND.plural}/${name}`;
  const startedAt = performance.now();
  await cluster.api("PATCH", path, { spec: { blockSize: 32 } });
  for await (const { object } of client.watch(F5EPP_KIND, scope, resourceVersion, stop.signal)) {
    if (object.status?.resolved?.blockSize === 32) break;
  }
  stop.abort();
  return performance.now() - startedAt;
}

async function controllerRun(cluster: Cluster, client: KubeClient, epps: StoredF5EPP[]) {
  const { result, ...times } = await timed(cluster, () => converge(cluster, epps.length));
  let watch = result;
  try {
    const first = usageOf(watch);
    await Bun.sleep(1000);
    const settled = cluster.writes().length;
    await Bun.sleep(3000);
    await watch.stop("SIGTERM");
    watch = await converge(cluster, epps.length);
    const laterWrites = cluster.writes().length - settled;

    const latencies: number[] = [];
    for (const epp of epps.slice(0, CHANGES)) latencies.push(await changeMs(cluster, client, epp));
    return { ...times, ...first, restartPeakMb: usageOf(watch).peakMb, laterWrites, latencies };
  } finally {
    await watch.stop();
  }
}

const few = await onCluster(COUNT / 10, controllerRun);
const many = await onCluster(COUNT, controllerRun);
const kubectl = await onCluster(COUNT, kubectlRun);
(await harness<{ removeScratch(): void }>("process")).removeScratch();

const [p50, p99] = [50, 99].map((rank) => percentile(many.latencies, rank).toFixed(0));
console.log(`Converge ${COUNT} F5EPPs   ${many.seconds.toFixed(1)} s; kubectl apply --server-side ${kubectl.seconds.toFixed(1)} s; ratio ${(many.seconds / kubectl.seconds).toFixed(2)} (target 1.5)
API server's CPU       ${many.serverSeconds.toFixed(1)} s; for kubectl ${kubectl.serverSeconds.toFixed(1)} s
Peak memory            ${many.peakMb.toFixed(0)} MB; after a restart ${many.restartPeakMb.toFixed(0)} MB (target 250)
Writes once converged  ${many.laterWrites}, over 3 s and a restart (target 0)
Change to status       p50 ${p50} ms, p99 ${p99} ms, of ${many.latencies.length} (target p50 100)
Against ${COUNT / 10} F5EPPs     time ${(many.seconds / few.seconds).toFixed(1)}x of ${few.seconds.toFixed(1)} s; CPU ${(many.cpuSeconds / few.cpuSeconds).toFixed(1)}x of ${few.cpuSeconds.toFixed(2)} s (target about 10)`);
