import { encode } from "@msgpack/msgpack";
import type { NatsConnection } from "@nats-io/transport-node";
import type { CacheEvent } from "../../lib/picker/cache/events.ts";
import { workerIdOf } from "../../lib/picker/engines/worker-id.ts";
import { Engine, jobOf, SMALL_MODEL } from "../../lib/simulation/simulator/engine.ts";
import { metricsPage } from "../../lib/simulation/simulator/metrics.ts";
import type { Cluster } from "../cluster.ts";

const SUBJECT = "namespace.dynamo.component.backend.endpoint.generate.kv-events";
const MODEL = { ...SMALL_MODEL, cacheTokens: 1_000_000, prefillTokensPerStep: 1_000_000 };
/** Few enough that new pods inherit the addresses of old ones. */
const ADDRESSES = 40;

export interface Worker {
  name: string;
  ip: string;
  engine: Engine;
  /** When its pod was deleted. */
  goneAt: number;
}

/** Simulated Dynamo workers, each a Ready pod in the API server. They take no time over a prompt. */
export class Workers {
  readonly #cluster: Cluster;
  readonly #path: string;
  readonly #nats: NatsConnection;
  readonly #byIp = new Map<string, Worker>();
  readonly #current: Worker[] = [];
  added = 0;

  constructor(cluster: Cluster, namespace: string, nats: NatsConnection) {
    this.#cluster = cluster;
    this.#path = `/api/v1/namespaces/${namespace}/pods`;
    this.#nats = nats;
    // Each pod is an address of loopback, and the benchmark's namespace has no other way in.
    Bun.serve({
      hostname: "0.0.0.0",
      port: 9090,
      fetch: ({ url }) => {
        const worker = this.at(new URL(url).hostname);
        return new Response(worker && metricsPage("dynamo", worker.engine, "soak", worker.name));
      },
    });
  }

  at(ip: string): Worker | undefined {
    return this.#byIp.get(ip);
  }

  async add(): Promise<void> {
    const name = `worker-${this.added}`;
    const ip = `127.1.0.${1 + (this.added++ % ADDRESSES)}`;
    const worker = {
      name,
      ip,
      engine: new Engine(MODEL, this.#publisher(name)),
      goneAt: Number.POSITIVE_INFINITY,
    };
    this.#byIp.set(ip, worker);
    this.#current.push(worker);
    const spec = { containers: [{ name: "main", image: "none" }] };
    const pod = await this.#cluster.api("POST", this.#path, {
      metadata: { name, labels: { app: "llama" } },
      spec,
    });
    const status = { podIP: ip, conditions: [{ type: "Ready", status: "True" }] };
    await this.#cluster.api("PUT", `${this.#path}/${name}/status`, { ...pod, status });
  }

  async replaceOldest(): Promise<void> {
    const oldest = this.#current.shift() as Worker;
    await this.#cluster.api("DELETE", `${this.#path}/${oldest.name}`);
    oldest.goneAt = performance.now();
    await this.add();
  }

  #publisher(name: string): (events: CacheEvent[]) => void {
    const pack = (value: object): Uint8Array => encode(value, { useBigInt64: true });
    const worker_id = BigInt(workerIdOf(name));
    let sent = 0;
    return (events) => {
      const payload = pack(
        events.map((event) => ({ worker_id, event: { event_id: ++sent, data: dataOf(event) } })),
      );
      this.#nats.publish(SUBJECT, pack({ publisher_id: 1, payload }));
    };
  }
}

function dataOf(event: CacheEvent): object | string {
  if (event.type === "removed") return { removed: { block_hashes: event.handles.map(BigInt) } };
  if (event.type !== "stored") return "cleared";
  const { handles, parent, tokens = new Uint32Array() } = event;
  const blocks = handles.map((handle, i) => ({
    block_hash: BigInt(handle),
    tokens_hash: Bun.hash.xxHash3(tokens.subarray(i * MODEL.blockSize, (i + 1) * MODEL.blockSize), 1337n),
  }));
  return { stored: { parent_hash: parent === undefined ? null : BigInt(parent), blocks } };
}

/** Returns how many of the tokens were cached. */
export function prefill({ engine }: Worker, prompt: Uint32Array): number {
  let cached = 0;
  engine.submit({
    ...jobOf(prompt, Uint32Array.of(0), engine.model.blockSize),
    onToken: (_, tokens) => (cached = tokens),
  });
  for (let step = engine.step(); step; step = engine.step()) step.finish();
  return cached;
}
