// The replay's comparison again, in real time: real pickers behind Envoy, in front of simulated engines.
import { join, resolve } from "node:path";
import { Command } from "@commander-js/extra-typings";
import { integer } from "../../cmd/flags.ts";
import { startPod } from "../../lib/simulation/simulator/pod.ts";
import { seeded, words } from "../../lib/simulation/simulator/text.ts";
import { tokenizerFiles } from "../../lib/simulation/simulator/tokenizer.ts";
import { harness, isolate } from "../cluster.ts";
import { type Contender, llmD, ourPicker } from "../cost/contenders.ts";
import { podAddresses } from "../cost/stage.ts";
import { capacityOf } from "./capacity.ts";
import { ENGINE_MODEL, TRACE_BLOCK } from "./engine-model.ts";
import { describe, type Result, resultOf } from "./results.ts";
import { type Arrival, readTrace } from "./trace.ts";

const LOAD = 0.8;
const FULL_POOL = 16;
const EVENTS_PORT = 5557;

interface Timed {
  atMs: number;
  body: string;
}

/** A smaller pool gets its share of the conversations, whole. They part at the second block. */
function shareOf(arrivals: readonly Arrival[], pods: number): Arrival[] {
  return arrivals.filter(({ hash_ids }) => Bun.hash.crc32(String(hash_ids.slice(0, 2))) % FULL_POOL < pods);
}

function requestsOf(arrivals: readonly Arrival[], speed: number, seconds: number): Timed[] {
  const blocks = new Map<number, string>();
  const textOf = (id: number): string =>
    blocks.getOrInsertComputed(id, () => words(seeded(String(id)), TRACE_BLOCK).join(" "));
  const first = arrivals[0]?.timestamp ?? 0;
  return arrivals.flatMap(({ timestamp, input_length, output_length, hash_ids }) => {
    const atMs = (timestamp - first) / speed;
    if (atMs > 1000 * seconds) return [];
    // With its space, each word is four characters.
    const messages = [
      {
        role: "user",
        content: hash_ids
          .map(textOf)
          .join(" ")
          .slice(0, 4 * input_length - 1),
      },
    ];
    const max_tokens = Math.max(1, output_length);
    return { atMs, body: JSON.stringify({ model: "simulated", stream: true, max_tokens, messages }) };
  });
}

async function timeToFirstToken(url: string, { atMs, body }: Timed): Promise<number> {
  await Bun.sleep(atMs);
  const sentAt = performance.now();
  const headers = { "content-type": "application/json" };
  const response = await fetch(`${url}/v1/chat/completions`, { method: "POST", headers, body, proxy: false });
  if (!response.ok) throw new Error(`${response.status}: ${await response.text()}`);
  let firstAt = Number.NaN;
  for await (const _ of response.body ?? []) firstAt ||= performance.now();
  return firstAt - sentAt;
}

async function play(contender: Contender, addresses: string[], requests: readonly Timed[]): Promise<Result> {
  await using stack = new AsyncDisposableStack();
  const pods = addresses.map((address) => {
    const [host, port] = address.split(":");
    const model = { ...ENGINE_MODEL, blockSize: 16 };
    return stack.adopt(startPod({ name: address, host, port: Number(port), model }), (pod) => pod.stop());
  });
  await Promise.all(pods.map((pod) => pod.publish(EVENTS_PORT)));
  const { url } = stack.use(await contender.start(addresses));

  const waits = await Promise.all(requests.map((request) => timeToFirstToken(url, request)));
  return resultOf(
    waits,
    pods.map(({ engine }) => engine),
  );
}

export const live = new Command("live")
  .description("play the start of a trace through Envoy and real pickers, at 80% of capacity")
  .requiredOption("--trace <file>", "requests in Mooncake's format")
  .option("--llm-d <path>", "llm-d's picker")
  .option("--pods <count>", "simulated pods", integer(2, FULL_POOL), 8)
  .option("--seconds <count>", "of arrivals", integer(5, 3600), 120)
  .action(async ({ trace, llmD: peer, pods, seconds }) => {
    // Bun would otherwise hold back all but 256 of the open requests.
    process.env.BUN_CONFIG_MAX_HTTP_REQUESTS = "10000";
    await isolate();
    const arrivals = shareOf(await readTrace(trace), pods);
    const speed = LOAD * capacityOf(arrivals, { pods, model: ENGINE_MODEL, streamed: true });
    const requests = requestsOf(arrivals, speed, seconds);

    const tokenizer = (await harness<{ scratch(): string }>("process")).scratch();
    for (const [file, text] of Object.entries(tokenizerFiles())) await Bun.write(join(tokenizer, file), text);
    const policies = [];
    for (const contender of [...(peer ? [llmD(resolve(peer))] : []), ourPicker("ours", tokenizer)])
      policies.push({ name: contender.name, ...(await play(contender, podAddresses(pods), requests)) });
    console.log(
      describe({ workload: `${requests.length} requests in real time`, load: LOAD, speed, policies }),
    );
  });
