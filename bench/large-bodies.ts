// What large bodies cost the small requests beside them, and the picker's peak memory. Linux only.
//   bun bench/large-bodies.ts [SECONDS]
import { percentile } from "../lib/core/percentile.ts";
import { startPod } from "../lib/simulation/simulator/pod.ts";
import { harness } from "./cluster.ts";
import { megabytesOf } from "./cost/usage.ts";

const { startServe } = await harness<{
  startServe(args: string[]): Promise<{ pid: number; extProc: string; stop(): Promise<unknown> }>;
}>("binary");
const { imageBody, uploader } = await harness<{
  imageBody(bytes: number): Buffer;
  uploader(address: string): Disposable & { send(body: Buffer): Promise<number> };
}>("uploads");

const MB = 1e6;
const LOADS = {
  alone: { clients: 0, body: () => Buffer.alloc(0) },
  "one 60 MB image": { clients: 1, body: () => imageBody(60 * MB) },
  "eight 20 MB images": { clients: 8, body: () => imageBody(20 * MB) },
  "eight 7 MB texts": {
    clients: 8,
    body: () => Buffer.from(JSON.stringify({ prompt: "word ".repeat(1.4 * MB) })),
  },
};
const CHAT = Buffer.from(JSON.stringify({ messages: [{ role: "user", content: "word ".repeat(200) }] }));
const [seconds = "10", address, load] = process.argv.slice(2);
const deadline = (): number => performance.now() + 1000 * Number(seconds);

/** Runs in a process of its own, so that it does not delay the client that is timed. */
async function sendLarge(picker: string): Promise<void> {
  const { clients, body } = LOADS[load as keyof typeof LOADS];
  const [bytes, end] = [body(), deadline()];
  const statuses: Record<number, number> = {};
  using client = uploader(picker);
  async function repeat(): Promise<void> {
    for (; performance.now() < end; await Bun.sleep(500)) {
      const status = await client.send(bytes);
      statuses[status] = (statuses[status] ?? 0) + 1;
    }
  }
  await Promise.all(Array.from({ length: clients }, repeat));
  console.log(JSON.stringify(statuses));
}

async function measure(name: string, endpoint: string): Promise<object> {
  const picker = await startServe(["--endpoints", endpoint]);
  using client = uploader(picker.extProc);
  for (let warm = 0; warm < 300; warm++) await client.send(CHAT);
  const large = Bun.spawn([process.execPath, import.meta.path, seconds, picker.extProc, name]);
  const times: number[] = [];
  let refused = 0;
  for (const end = deadline(); performance.now() < end; await Bun.sleep(5)) {
    const start = performance.now();
    if ((await client.send(CHAT)) !== 200) refused++;
    times.push(performance.now() - start);
  }
  const statuses = (await large.stdout.text()).trim();
  const peakMB = Math.round(megabytesOf(picker.pid, "peak"));
  await picker.stop();
  const [p50, p99] = [50, 99].map((rank) => percentile(times, rank).toFixed(1));
  return { load: name, p50, p99, refused, peakMB, statuses };
}

if (address) await sendLarge(address);
else {
  const pod = startPod({ name: "a" });
  const rows = [];
  for (const name of Object.keys(LOADS)) rows.push(await measure(name, pod.address));
  console.table(rows);
}
process.exit(0);
