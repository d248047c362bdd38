// Times the compiled `doctor` against a real API server. Run "bun run build" first.
import { cpus } from "node:os";
import { percentile } from "../lib/core/percentile.ts";
import { BINARY, type Cluster, harness, isolate, startCluster } from "./cluster.ts";

const NAMESPACES = 10;
const PICKERS_EACH = 20;
const SERVERS_EACH = 2;
const RUNS = 5;

/** A real vLLM page is about 60 kB, mostly histogram buckets. */
const BUCKETS: string = Array.from(
  { length: 600 },
  (_, index) =>
    `vllm:e2e_request_latency_seconds_bucket{engine="0",le="${index}",model_name="org/model"} 12345.0\n`,
).join("");

interface Fleet {
  installGateway(cluster: Cluster): Promise<void>;
  addFleet(cluster: Cluster, size: number, serversEach: number): Promise<string>;
  startStandIn(metricsPadding: string): Disposable;
}

await isolate();
const { installGateway, addFleet, startStandIn } = await harness<Fleet>("fleet");
await using cluster = await startCluster();
using _standIn = startStandIn(BUCKETS);

async function run(...args: string[]): Promise<{ ms: number; cpuMs: number; stdout: string }> {
  const startedAt = performance.now();
  const child = Bun.spawn([BINARY, ...args], { env: { ...process.env, ...cluster.env } });
  const [stdout, exitCode] = await Promise.all([child.stdout.text(), child.exited]);
  if (exitCode !== 0) throw new Error(`${args.join(" ")} exited with ${exitCode}\n${stdout}`);
  return {
    ms: performance.now() - startedAt,
    cpuMs: Number(child.resourceUsage()?.cpuTime.total) / 1000,
    stdout,
  };
}

async function measure(label: string, targetMs: number, ...args: string[]): Promise<void> {
  const runs = [];
  for (let round = 0; round < RUNS; round++)
    runs.push(await run("doctor", "--fail-on=warning", "-ojson", ...args));
  const { pickers, passed, notChecked } = JSON.parse(runs[0]?.stdout ?? "");
  const [wall, cpu] = [runs.map(({ ms }) => ms), runs.map(({ cpuMs }) => cpuMs)].map((times) =>
    percentile(times, 50).toFixed(0),
  );
  console.log(
    `${label}: ${wall} ms (target ${targetMs}), CPU ${cpu} ms; ${pickers.length} read, ${passed.length} checks passed, ${notChecked.length} not checked`,
  );
}

await Promise.all([run("install", "--crds-only"), installGateway(cluster)]);
const namespaces: string[] = [];
for (let index = 0; index < NAMESPACES; index++)
  namespaces.push(await addFleet(cluster, PICKERS_EACH, SERVERS_EACH));

console.log(
  `${cpus().length} x ${cpus()[0]?.model}. Median of ${RUNS}, with the API server on the same cores.`,
);
console.log(
  `${NAMESPACES * PICKERS_EACH} pickers with ${SERVERS_EACH} model servers each; one stand-in answers for every pod.`,
);
await measure("One picker", 1000, "pool-0", "-n", namespaces[0] ?? "");
await measure("-A", 5000, "-A");
