// What large bodies cost the small requests beside them, and the picker's peak memory. Linux only.
//   bun run build && bun bench/large-bodies.ts [--seconds 10] [--only TEXT] [--apart] [-- SERVE-FLAG...]
// With --apart a second picker takes the large bodies, which shows what sharing the machine costs by itself.
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { parseArgs } from "node:util";
import { percentile } from "../lib/core/percentile.ts";
import { harness } from "./cluster.ts";
import { megabytesOf } from "./cost/usage.ts";

interface Upload {
  stalls?: boolean;
  isBuffered?: boolean;
}

process.env.EPP_TEST_BINARY ??= join(import.meta.dir, "../dist/kubectl-epp");
const { startServe } = await harness<{
  startServe(args: string[]): Promise<{ pid: number; extProc: string; stop(): Promise<unknown> }>;
}>("binary");
const { scratch } = await harness<{ scratch(): string }>("process");
const { imageBody, uploader } = await harness<{
  imageBody(bytes: number): Buffer;
  uploader(address: string): Disposable & { send(body: Buffer, how?: Upload): Promise<number> };
}>("uploads");

interface Load extends Upload {
  clients: number;
  body(): Buffer;
  /** The pod is saturated and flow control is on, so no small request is timed. */
  isQueued?: boolean;
}

const MB = 1e6;
const PAUSE_MS = 500;
const WARM_UP_MS = 4000;
/** Words that differ, since a tokenizer would find repeated ones in its cache. */
const textBody = (bytes: number): Buffer => {
  const words = Array.from({ length: bytes / 5 }, (_, at) => (((at * 7919) % 50_000) + 50_000).toString(36));
  return Buffer.from(JSON.stringify({ messages: [{ role: "user", content: words.join(" ") }] }));
};
const LOADS: Record<string, Load> = {
  alone: { clients: 0, body: () => Buffer.alloc(0) },
  "one 60 MB image": { clients: 1, body: () => imageBody(60 * MB) },
  "eight 20 MB images": { clients: 8, body: () => imageBody(20 * MB) },
  "the same, buffered": { clients: 8, body: () => imageBody(20 * MB), isBuffered: true },
  "eight stalled 66 MB images": { clients: 8, body: () => imageBody(66 * MB), stalls: true },
  "eight 7 MB texts": { clients: 8, body: () => textBody(7 * MB) },
  "eight 4 MB texts": { clients: 8, body: () => textBody(4 * MB) },
  "a full queue of 1 MB texts": { clients: 300, body: () => textBody(MB), isQueued: true },
};
const CHAT = textBody(1000);
const QUEUE_CONFIG = {
  featureGates: ["flowControl"],
  flowControl: { defaultPriorityBand: { maxBytes: "10Gi" } },
};

const { values, positionals: serveFlags } = parseArgs({
  allowPositionals: true,
  options: {
    seconds: { type: "string", default: "10" },
    only: { type: "string", default: "" },
    apart: { type: "boolean", default: false },
    "send-to": { type: "string" },
  },
});
const runMs = 1000 * Number(values.seconds);

/** Runs in a process of its own, so that it does not delay the client that is timed. */
async function sendLarge(picker: string, { clients, body, ...how }: Load): Promise<void> {
  const bytes = body();
  const statuses: Record<number, number> = {};
  const client = uploader(picker);
  console.log("started");
  for (let each = 0; each < clients; each++) void repeat();
  async function repeat(): Promise<never> {
    for (; ; await Bun.sleep(PAUSE_MS)) {
      const status = await client.send(bytes, how);
      statuses[status] = (statuses[status] ?? 0) + 1;
    }
  }
  await Bun.sleep(runMs);
  console.log(JSON.stringify(statuses));
}

async function measure(name: string, { isQueued, isBuffered }: Load): Promise<object> {
  const page = `vllm:num_requests_waiting ${isQueued ? 100 : 0}\nvllm:num_requests_running 0\nvllm:kv_cache_usage_perc 0\n`;
  using pod = Bun.serve({ hostname: "127.0.0.1", port: 0, routes: { "/metrics": new Response(page) } });
  const config = join(scratch(), "pool.yaml");
  await Bun.write(
    config,
    JSON.stringify({
      ...QUEUE_CONFIG,
      plugins: [{ type: "prefix-cache-scorer" }, { type: "token-producer" }],
    }),
  );
  const args = [
    "--endpoints",
    pod.url.host,
    ...(isQueued ? ["--config-file", config] : []),
    ...(isBuffered ? ["--body-mode=BUFFERED"] : []),
    ...serveFlags,
  ];
  const picker = await startServe(args);
  const loaded = values.apart ? await startServe(args) : picker;
  using client = uploader(picker.extProc);
  // Long enough for a tokenizer to load.
  for (const end = performance.now() + WARM_UP_MS; performance.now() < end; await Bun.sleep(1))
    if (!isQueued) await client.send(CHAT, { isBuffered });

  const flags = [`--seconds=${values.seconds}`, `--only=${name}`, `--send-to=${loaded.extProc}`];
  const large = Bun.spawn([process.execPath, import.meta.path, ...flags]);
  const lines = createInterface({ input: Readable.fromWeb(large.stdout) })[Symbol.asyncIterator]();
  await lines.next();
  const times: number[] = [];
  let refused = 0;
  for (const end = performance.now() + runMs; !isQueued && performance.now() < end; await Bun.sleep(5)) {
    const start = performance.now();
    if ((await client.send(CHAT, { isBuffered })) !== 200) refused++;
    times.push(performance.now() - start);
  }
  const { value: statuses } = await lines.next();
  const peakMB = Math.round(megabytesOf(loaded.pid, "peak"));
  await Promise.all([picker.stop(), loaded.stop()]);
  const [p50, p99] = [50, 99].map((rank) => (isQueued ? "" : percentile(times, rank).toFixed(1)));
  return { load: name, "p50 ms": p50, "p99 ms": p99, refused, peakMB, "large ones' statuses": statuses };
}

const rows = [];
for (const [name, load] of Object.entries(LOADS).filter(([name]) => name.includes(values.only))) {
  if (values["send-to"]) await sendLarge(values["send-to"], load);
  else rows.push(await measure(name, load));
}
if (rows.length > 0) console.table(rows);
process.exit(0);
