// Runs the compiled picker under load while pods come and go, streams are cancelled and NATS restarts.
// It checks every answer and watches the picker's memory.
import { join } from "node:path";
import { parseArgs } from "node:util";
import { connect } from "@nats-io/transport-node";
import { messageOf } from "../lib/core/failure.ts";
import { SILENT } from "../lib/core/log.ts";
import { API_PATHS, pickerReport } from "../lib/picker/report/report.ts";
import { TokenizerService } from "../lib/picker/tokenizer/service.ts";
import { between, seeded } from "../lib/simulation/simulator/text.ts";
import { harness, isolate, startCluster } from "./cluster.ts";
import { megabytesOf } from "./cost/usage.ts";
import { conversations } from "./soak/conversations.ts";
import { type Cancel, exchange, grpc } from "./soak/exchange.ts";
import { prefill, type Worker, Workers } from "./soak/workers.ts";

const PODS = 16;
const CHURN_MS = 30_000;
const NATS_OUTAGE_MS = 5000;
const ANSWER_MS = 60_000;
const CANCELS: Cancel[] = ["mid-request", "before-pick", "mid-response"];

interface Process {
  pid: number;
  stop(): Promise<unknown>;
}

const { values } = parseArgs({
  options: {
    minutes: { type: "string", default: "30" },
    rate: { type: "string", default: "15" },
    long: { type: "boolean", default: false },
  },
});
const [minutes, rate] = [Number(values.minutes), Number(values.rate)];
if (!(minutes >= 3 && rate > 0))
  throw new Error("--minutes must be at least 3, and --rate a number of requests a second");

await isolate();
const { start, eventually } = await harness<{
  start(command: string[]): Process;
  eventually<T>(check: () => Promise<T>): Promise<T>;
}>("process");
const { startServe } = await harness<{
  startServe(args: string[], env: object): Promise<Process & { extProc: string; http: string }>;
}>("binary");
const { inferencePool } = await harness<{ inferencePool(namespace: string): object }>("fixtures");
const { default: tokenizers } = await harness<{ default: { folder: string } }>("components/tokenizers");

const cluster = await startCluster();
const namespace = await cluster.newNamespace();
await cluster.apply(inferencePool(namespace), {
  apiVersion: "v1",
  kind: "ServiceAccount",
  metadata: { name: "default", namespace },
});

const startNats = (): Process => start(["nats-server", "--addr", "127.0.0.1"]);
let natsServer = startNats();
const nats = await eventually(() => connect({ servers: "127.0.0.1", maxReconnectAttempts: -1 }));
const workers = new Workers(cluster, namespace, nats);
for (let pod = 0; pod < PODS; pod++) await workers.add();

const path = join(tokenizers.folder, "smollm3");
const engineTokenizer = new TokenizerService(
  { name: "soak", source: "local", path },
  { logger: SILENT, env: {} },
);
const flags = `--pool-name llama --pool-namespace ${namespace} --engine dynamo --nats-url nats://127.0.0.1:4222`;
const picker = await startServe([...flags.split(" "), "--tokenizer-path", path], cluster.env);
const report = async () =>
  pickerReport.parse(await (await fetch(`http://${picker.http}${API_PATHS.state}`)).json());
await eventually(async () => {
  const { endpoints, tokenizer } = await report();
  const states = [tokenizer.state, engineTokenizer.health().state];
  if (endpoints.length < PODS || states.some((state) => state !== "ready"))
    throw new Error("the picker is not ready");
});

const client = grpc.extProcClient(picker.extProc);
const random = seeded("soak");
const chats = conversations(random, values.long);
const totals = { sent: 0, cancelled: 0, promptTokens: 0, cachedTokens: 0 };
const wrong: Record<string, number> = {};
const open = new Set<Promise<unknown>>();

async function request(): Promise<void> {
  const chat = chats.next().value;
  const cancel = CANCELS[between(random, 0, 29)];
  totals.sent++;
  if (cancel) totals.cancelled++;
  const onRouted = async (worker: Worker): Promise<void> => {
    const encoded = await engineTokenizer.encode({ ...chat });
    if (!("ids" in encoded)) throw new Error(`the simulated engine could not tokenize: ${encoded.skipped}`);
    totals.promptTokens += encoded.ids.length;
    totals.cachedTokens += prefill(worker, encoded.ids);
  };
  const call = client.open();
  const deadline = setTimeout(call.cancel, ANSWER_MS);
  await exchange(call, chat, workers, cancel, onRouted).catch((error) => {
    wrong[messageOf(error)] = (wrong[messageOf(error)] ?? 0) + 1;
    call.cancel();
  });
  clearTimeout(deadline);
}

const mean = (samples: number[]): string =>
  (samples.reduce((sum, each) => sum + each) / samples.length).toFixed(0);
const percent = ({
  cachedTokens,
  promptTokens,
}: Pick<typeof totals, "cachedTokens" | "promptTokens">): string =>
  `${((100 * cachedTokens) / promptTokens).toFixed(1)}%`;

const timers = [
  setInterval(() => {
    const pending = request().finally(() => open.delete(pending));
    open.add(pending);
  }, 1000 / rate),
  setInterval(() => workers.replaceOldest(), CHURN_MS),
];
void Bun.sleep(minutes * 30_000).then(async () => {
  await natsServer.stop();
  await Bun.sleep(NATS_OUTAGE_MS);
  natsServer = startNats();
});

const resident: number[] = [];
while (resident.length < 12 * minutes) {
  await Bun.sleep(5000);
  if (resident.push(megabytesOf(picker.pid, "now")) % 12 !== 0) continue;
  const blocks = (await report()).endpoints.reduce((sum, { indexedBlocks }) => sum + indexedBlocks, 0);
  console.error(
    `minute ${resident.length / 12}: ${mean(resident.slice(-12))} MB, ${blocks} blocks, wrong ${JSON.stringify(wrong)}`,
  );
}
timers.forEach(clearInterval);
await Promise.all(open);
await Bun.sleep(1000);

const { requests, events, prefix, tokenizer } = await report();
const third = resident.length / 3;
const thirds = [0, 1, 2].map((part) => mean(resident.slice(part * third, (part + 1) * third)));
console.log(`${minutes} minutes, ${totals.sent} requests (${totals.cancelled} cancelled), ${PODS} pods and ${workers.added - PODS} replacements, one NATS restart
Wrong answers: ${JSON.stringify(wrong)}; in flight at the end: ${requests.inFlight}
Resident MB, mean of each third: ${thirds.join(", ")}; peak ${megabytesOf(picker.pid, "peak").toFixed(0)}
Prompt tokens: ${totals.promptTokens}, ${percent(totals)} cached; the picker expected ${percent(prefix)}
Requests by level: ${JSON.stringify(prefix.requestsByLevel)}; not tokenized: ${JSON.stringify(tokenizer.skipped)}
Events: ${events.state}, ${events.received} received, dropped ${JSON.stringify(events.dropped)}`);
await cluster[Symbol.asyncDispose]();
process.exit(
  Object.keys(wrong).length === 0 && requests.inFlight === 0 && events.state === "receiving" ? 0 : 1,
);
