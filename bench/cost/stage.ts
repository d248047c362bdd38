import { join } from "node:path";
import { linesOf } from "../../lib/core/streams.ts";
import { type Cluster, harness, startCluster } from "../cluster.ts";

const POD_PORT = 8000;

export interface Pool {
  name: string;
  namespace: string;
  addresses: string[];
  /** Has KUBECONFIG. */
  env: Cluster["env"];
}

/** An InferencePool whose pods are Ready at these addresses. They must all have one port. */
export async function createPool(cluster: Cluster, addresses: string[]): Promise<Pool> {
  const { inferencePool } = await harness<{ inferencePool(namespace: string): { spec: object } }>("fixtures");
  const namespace = await cluster.newNamespace();
  const pool = inferencePool(namespace);
  const targetPorts = [{ number: Number(addresses[0]?.split(":")[1]) }];
  await cluster.apply(
    { ...pool, spec: { ...pool.spec, targetPorts } },
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default", namespace } },
  );
  const pods = `/api/v1/namespaces/${namespace}/pods`;
  for (const [index, address] of addresses.entries()) {
    const metadata = { name: `pod-${index}`, labels: { app: "llama" } };
    const pod = await cluster.api("POST", pods, {
      metadata,
      spec: { containers: [{ name: "vllm", image: "none" }] },
    });
    const status = { podIP: address.split(":")[0], conditions: [{ type: "Ready", status: "True" }] };
    await cluster.api("PUT", `${pods}/${metadata.name}/status`, { ...pod, status });
  }
  return { name: "llama", namespace, addresses, env: cluster.env };
}

export function podAddresses(count: number): string[] {
  return Array.from(
    { length: count },
    (_, pod) => `127.1.${Math.floor(pod / 250)}.${(pod % 250) + 1}:${POD_PORT}`,
  );
}

export interface Stage extends AsyncDisposable {
  poolOf(pods: number): Promise<Pool>;
}

/** What every contender shares: the API server, and pods that serve a metrics page. */
export async function startStage(): Promise<Stage> {
  const cluster = await startCluster();
  const pods = Bun.spawn([process.execPath, join(import.meta.dir, "pods.ts"), String(POD_PORT)], {
    stdin: "pipe",
  });
  await linesOf(new Response(pods.stdout)).next();
  const pools = new Map<number, Promise<Pool>>();
  return {
    poolOf: (count) => pools.getOrInsertComputed(count, () => createPool(cluster, podAddresses(count))),
    async [Symbol.asyncDispose]() {
      pods.kill();
      await cluster[Symbol.asyncDispose]();
    },
  };
}
