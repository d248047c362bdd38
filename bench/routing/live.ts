// The replay's comparison again, in real time: real pickers behind Envoy, in front of simulated engines.
import { join, resolve } from "node:path";
import { Command } from "@commander-js/extra-typings";
import { integer } from "../../cmd/flags.ts";
import { capacityOf } from "../../lib/simulation/replay/capacity.ts";
import { DEFAULT_POD } from "../../lib/simulation/replay/engine-model.ts";
import { readMooncake } from "../../lib/simulation/replay/mooncake.ts";
import { POLICIES } from "../../lib/simulation/replay/policies.ts";
import { replay } from "../../lib/simulation/replay/replay.ts";
import { replayResult, type Served, tpotOf } from "../../lib/simulation/replay/results.ts";
import { type Arrival, promptBlocksOf, spread, type Trace } from "../../lib/simulation/replay/trace.ts";
import { startPod } from "../../lib/simulation/simulator/pod.ts";
import { seeded, words } from "../../lib/simulation/simulator/text.ts";
import { tokenizerFiles } from "../../lib/simulation/simulator/tokenizer.ts";
import { table } from "../../lib/ui/print/text.ts";
import { harness, isolate } from "../cluster.ts";
import { type Contender, llmD, ourPicker } from "../cost/contenders.ts";
import { podAddresses } from "../cost/stage.ts";
import { MOONCAKE_CLOCK_MS, OBJECTIVES } from "./cases.ts";

const FULL_POOL = 16;
const EVENTS_PORT = 5557;
/** A simulated pod's tokenizer takes next to no time. */
const POD = { ...DEFAULT_POD, tokenizeTokensPerSecond: Number.POSITIVE_INFINITY };

interface Timed {
  atMs: number;
  outputTokens: number;
  body: string;
}

/** A smaller pool gets its share of the conversations, whole. They part at the second block. */
function shareOf(trace: Trace, pods: number): Trace {
  const isKept = ({ blocks, at }: Arrival): boolean =>
    Bun.hash.crc32(String(blocks[1] ?? at)) % FULL_POOL < pods;
  return { ...trace, arrivals: trace.arrivals.filter(isKept) };
}

function requestsOf({ arrivals, blockSize }: Trace, speed: number): Timed[] {
  const texts = new Map<number, string>();
  const textOf = (id: number): string =>
    texts.getOrInsertComputed(id, () => `${words(seeded(String(id)), blockSize).join(" ")} `);
  return arrivals.map((arrival, serial) => {
    const { at, promptTokens, outputTokens } = arrival;
    const whole = Array.from(promptBlocksOf(arrival, blockSize), textOf);
    const rest = words(seeded(`rest ${serial}`), promptTokens % blockSize).join(" ");
    const messages = [{ role: "user", content: (whole.join("") + rest).trimEnd() }];
    const body = JSON.stringify({ model: "simulated", stream: true, max_tokens: outputTokens, messages });
    return { atMs: at / speed, outputTokens, body };
  });
}

async function send(url: string, { atMs, outputTokens, body }: Timed): Promise<Served> {
  await Bun.sleep(atMs);
  const sentAt = performance.now();
  const headers = { "content-type": "application/json" };
  const response = await fetch(`${url}/v1/chat/completions`, { method: "POST", headers, body, proxy: false });
  if (!response.ok) throw new Error(`${response.status}: ${await response.text()}`);
  const chunks: Uint8Array[] = [];
  let ttftMs = 0;
  for await (const chunk of response.body ?? []) {
    ttftMs ||= performance.now() - sentAt;
    chunks.push(chunk);
  }
  const totalMs = performance.now() - sentAt;
  const text = Buffer.concat(chunks).toString();
  const usage = (field: string): number => Number(text.match(new RegExp(`"${field}":(\\d+)`))?.[1]);
  const tpotMs = tpotOf({ ttftMs, totalMs }, outputTokens);
  return {
    ttftMs,
    tpotMs,
    totalMs,
    promptTokens: usage("prompt_tokens"),
    cachedTokens: usage("cached_tokens"),
  };
}

async function play(
  contender: Contender,
  addresses: string[],
  requests: readonly Timed[],
): Promise<Served[]> {
  await using stack = new AsyncDisposableStack();
  const pods = addresses.map((address) => {
    const [host, port] = address.split(":");
    const model = { ...POD, blockSize: 16 };
    return stack.adopt(startPod({ name: address, host, port: Number(port), model }), (pod) => pod.stop());
  });
  await Promise.all(pods.map((pod) => pod.publish(EVENTS_PORT)));
  const { url } = stack.use(await contender.start(addresses));
  return await Promise.all(requests.map((request) => send(url, request)));
}

function row(name: string, served: readonly Served[]): string[] {
  const { attainment, hitRate, ttftMs, tpotMs } = replayResult(served, OBJECTIVES);
  const shares = [attainment, hitRate].map((share) => `${(100 * share).toFixed(1)}%`);
  return [name, ...shares, ...[ttftMs.p90, tpotMs.p90].map((ms) => `${Math.round(ms)} ms`)];
}

export const live = new Command("live")
  .description(
    "play the start of a trace through Envoy and real pickers, at the default's simulated capacity",
  )
  .requiredOption("--mooncake <file>", "requests in Mooncake's format")
  .option("--llm-d <path>", "llm-d's picker")
  .option("--pods <count>", "simulated pods", integer(2, FULL_POOL), 8)
  .option("--requests <count>", "from the start of the trace", integer(100, 10_000), 1000)
  .action(async ({ mooncake, llmD: peer, pods, requests: count }) => {
    // Bun would otherwise hold back all but 256 of the open requests.
    process.env.BUN_CONFIG_MAX_HTTP_REQUESTS = "10000";
    await isolate();
    const share = shareOf(spread(await readMooncake(mooncake), MOONCAKE_CLOCK_MS), pods);
    const trace = { ...share, arrivals: share.arrivals.slice(0, count) };
    const load = { trace, fleet: Array.from({ length: pods }, () => POD) };
    const speed = capacityOf(load, POLICIES.default, OBJECTIVES)?.speed ?? 1;
    const requests = requestsOf(trace, speed);

    const tokenizer = (await harness<{ scratch(): string }>("process")).scratch();
    for (const [file, text] of Object.entries(tokenizerFiles())) await Bun.write(join(tokenizer, file), text);
    const rows = [["POLICY", "MET BOTH", "HIT RATE", "TTFT P90", "TPOT P90"]];
    for (const name of ["llm-d", "default"] as const)
      rows.push(row(`${name}, replayed`, [...replay({ ...load, speed }, POLICIES[name])]));
    for (const contender of [...(peer ? [llmD(resolve(peer))] : []), ourPicker("default", tokenizer)])
      rows.push(row(`${contender.name}, live`, await play(contender, podAddresses(pods), requests)));
    console.log(
      `${requests.length} requests at ${speed.toFixed(2)} times their recorded rate\n${table(rows)}`,
    );
  });
