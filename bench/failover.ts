// How long new requests fail after the leader dies, through real Envoy: bun run build && bun bench/failover.ts
import assert from "node:assert";
import { startPod } from "../lib/simulation/simulator/pod.ts";
import { table } from "../lib/ui/print/text.ts";
import { harness, isolate, startCluster } from "./cluster.ts";

const ROUNDS = 3;
const WATCH_MS = 4000;
const EVERY_MS = 10;

interface Program {
  pid: number;
  log(): string;
  until(check: () => unknown): Promise<unknown>;
  stop(): Promise<void>;
}
type Replica = Program & {
  extProc: string;
  metric(name: string, labels: object): Promise<number | undefined>;
};

await isolate();
const { startServe } = await harness<{ startServe(args: string[], env: object): Promise<Replica> }>("binary");
const { startEnvoy } = await harness<{
  startEnvoy(pickers: string[], options: object): Promise<Program & { url: string }>;
}>("envoy");
const { inferencePool } = await harness<{ inferencePool(namespace: string): { spec: object } }>("fixtures");

await using cluster = await startCluster();
const pod = startPod({ name: "a" });

/** A new namespace, so a new Lease, with a pool of the one simulated pod. */
async function newPool(): Promise<string> {
  const namespace = await cluster.newNamespace();
  const pool = inferencePool(namespace);
  pool.spec = { ...pool.spec, targetPorts: [{ number: Number(pod.address.split(":")[1]) }] };
  await cluster.apply(pool, {
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { name: "default", namespace },
  });
  const pods = `/api/v1/namespaces/${namespace}/pods`;
  const created = await cluster.api("POST", pods, {
    metadata: { name: "a", labels: { app: "llama" } },
    spec: { containers: [{ name: "vllm", image: "simulated" }] },
  });
  const status = { podIP: "127.0.0.1", conditions: [{ type: "Ready", status: "True" }] };
  await cluster.api("PUT", `${pods}/a/status`, { ...created, status });
  return namespace;
}

async function succeeds(url: string): Promise<boolean> {
  const signal = AbortSignal.timeout(WATCH_MS);
  const reply = await fetch(`${url}/v1/models`, { proxy: false, signal }).catch(() => undefined);
  await reply?.bytes();
  return reply?.ok ?? false;
}

/** From the signal: when the last request that failed was sent, and when the last slow one was answered. */
async function outage(signal: "SIGKILL" | "SIGSTOP"): Promise<{ failedUntil: number; slowUntil: number }> {
  await using round = new AsyncDisposableStack();
  const args = ["--pool-name", "llama", "--pool-namespace", await newPool(), "--leader-elect"];
  async function startReplica(says: string): Promise<Replica> {
    const replica = await startServe(args, cluster.env);
    round.defer(() => replica.stop());
    await replica.until(() => assert(replica.log().includes(says)));
    return replica;
  }
  const leader = await startReplica("leading");
  const standby = await startReplica("handing requests to the leader");
  const envoy = await startEnvoy([leader.extProc, standby.extProc], { healthTimeout: "1s" });
  round.defer(() => envoy.stop());
  await envoy.until(async () => {
    await succeeds(envoy.url);
    assert(await standby.metric("epp_standby_picks_total", { by: "leader" }));
  });

  process.kill(leader.pid, signal);
  const signalledAt = performance.now();
  const elapsed = (): number => performance.now() - signalledAt;
  const result = { failedUntil: 0, slowUntil: 0 };
  const requests: Promise<void>[] = [];
  for (let sentAt = 0; sentAt < WATCH_MS; await Bun.sleep(EVERY_MS), sentAt = elapsed()) {
    const record = (ok: boolean): void => {
      if (!ok) result.failedUntil = Math.max(result.failedUntil, sentAt);
      else if (elapsed() - sentAt > 10 * EVERY_MS) result.slowUntil = elapsed();
    };
    requests.push(succeeds(envoy.url).then(record));
  }
  await Promise.all(requests);
  return result;
}

const rows: string[][] = [["THE LEADER", "LAST FAILED REQUEST SENT", "LAST DELAYED ONE ANSWERED"]];
for (const [fate, signal] of [
  ["is killed", "SIGKILL"],
  ["is frozen", "SIGSTOP"],
] as const) {
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) rounds.push(await outage(signal));
  const worst = (times: number[]): string => `${Math.round(Math.max(...times))} ms`;
  rows.push([fate, worst(rounds.map((r) => r.failedUntil)), worst(rounds.map((r) => r.slowUntil))]);
}
console.log(`The worst of ${ROUNDS} rounds, from the signal\n${table(rows)}`);
await pod.stop();
