// Records real vLLM at two loads, fits the simulator to the first, and asks it to predict the second.
import { join } from "node:path";
import type { Result } from "../../lib/simulation/replay/results.ts";
import type { Study } from "../../lib/simulation/replay/study.ts";
import { between, seeded, words } from "../../lib/simulation/simulator/text.ts";
import { tokenizerFiles, VOCABULARY } from "../../lib/simulation/simulator/tokenizer.ts";
import { table } from "../../lib/ui/print/text.ts";
import { BINARY, harness } from "../cluster.ts";

const ADDRESS = "127.0.0.1:8000";
const START_MS = 400_000;
const MAX_RUNNING = 8;
const BATCH_TOKENS = "512";
/** Shares of the rate that the engine reaches with a full batch. */
const LOADS = { fitted: 0.5, predicted: 0.75 };
/** The loads take turns this often, so that a host whose speed drifts gives both the same engine. */
const STRETCH_MS = 10_000;
const TURNS = 4;
/** In requests, so that the cache sees the same order at any speed. */
const TURN_GAP = 20;

/** Large enough that computing, and not Python, takes most of a prefill. Its weights are random. */
const MODEL = {
  architectures: ["LlamaForCausalLM"],
  model_type: "llama",
  num_hidden_layers: 4,
  hidden_size: 256,
  intermediate_size: 768,
  num_attention_heads: 4,
  num_key_value_heads: 4,
  max_position_embeddings: 4096,
  vocab_size: VOCABULARY.size,
  eos_token_id: 4,
};

/** The cache holds 16,384 tokens, which is less than the chats need. */
const FLAGS = `--served-model-name tiny --host 127.0.0.1 --port 8000 --load-format dummy --dtype float32 --enforce-eager
  --max-model-len 2048 --max-num-seqs ${MAX_RUNNING} --max-num-batched-tokens ${BATCH_TOKENS} --block-size 32
  --kv-cache-memory-bytes ${2 ** 27} --distributed-executor-backend uni --enable-prefix-caching
  --enable-prompt-tokens-details --disable-uvicorn-access-log`;

interface Processes {
  scratch(): string;
  start(command: string[], env: object): { exited: Promise<unknown>; log(): string };
  eventually(check: () => Promise<unknown>, timeoutMs: number): Promise<unknown>;
}

/** It ends with the benchmark's namespace. */
async function startVllm(vllm: string): Promise<void> {
  const { scratch, start, eventually } = await harness<Processes>("process");
  const { VLLM_ON_CPU } = await harness<{ VLLM_ON_CPU: object }>("vllm");
  const folder = scratch();
  const files = tokenizerFiles();
  const settings = {
    ...JSON.parse(files["tokenizer_config.json"]),
    tokenizer_class: "PreTrainedTokenizerFast",
  };
  await Bun.write(join(folder, "tokenizer.json"), files["tokenizer.json"]);
  await Bun.write(join(folder, "tokenizer_config.json"), JSON.stringify(settings));
  await Bun.write(join(folder, "config.json"), JSON.stringify(MODEL));
  const server = start([vllm, "serve", folder, ...FLAGS.split(/\s+/)], VLLM_ON_CPU);
  await Promise.race([
    server.exited.then(() => Promise.reject(new Error(server.log().slice(-4000)))),
    eventually(() => post(`http://${ADDRESS}/reset_prefix_cache`), START_MS),
  ]);
}

async function post(url: string, body?: string): Promise<void> {
  const headers = { "content-type": "application/json" };
  const response = await fetch(url, { method: "POST", headers, body, proxy: false });
  const text = await response.text();
  if (!response.ok) throw new Error(`${response.status}: ${text}`);
}

/** Chats that share four system prompts, in the order that their turns are sent. */
function* chats(seed: string): Generator<string, never> {
  const random = seeded(seed);
  const message = (role: string, low: number, high: number): object => ({
    role,
    content: words(random, between(random, low, high)).join(" "),
  });
  const systems = Array.from({ length: 4 }, () => message("system", 100, 300));
  const open: (object[] | undefined)[] = [];
  for (;;) {
    const slot = between(random, 0, TURN_GAP - 1);
    const earlier = open[slot] ?? [systems[between(random, 0, systems.length - 1)] as object];
    const messages = [...earlier, message("user", 30, 300)];
    open[slot] = messages.length < 2 * TURNS ? [...messages, message("assistant", 16, 64)] : undefined;
    const reply = { max_tokens: between(random, 16, 64), ignore_eos: true, temperature: 0 };
    yield JSON.stringify({
      model: "tiny",
      messages,
      ...reply,
      stream: true,
      stream_options: { include_usage: true },
    });
  }
}

/** Requests a second, with the batch kept full. */
async function fullRate(requests: number): Promise<number> {
  const bodies = chats(`full ${requests}`).take(requests);
  const startedAt = performance.now();
  const client = async (): Promise<void> => {
    for (const body of bodies) await post(`http://${ADDRESS}/v1/chat/completions`, body);
  };
  await Promise.all(Array.from({ length: MAX_RUNNING }, client));
  return (1000 * requests) / (performance.now() - startedAt);
}

/** Adds one stretch to the file, from an empty cache. */
async function record(file: string, seed: string, rate: number): Promise<void> {
  type Proxy = { url: string } & AsyncDisposable;
  const { startProxy } = await harness<{ startProxy(args: string[]): Promise<Proxy> }>("binary");
  await post(`http://${ADDRESS}/reset_prefix_cache`);
  await using proxy = await startProxy(["--text-only", "--endpoints", ADDRESS, "--record", file]);
  const [random, bodies] = [seeded(`${seed} times`), chats(seed)];
  const sent: Promise<void>[] = [];
  for (let at = 0; at < STRETCH_MS; at += (-1000 * Math.log(1 - random())) / rate) {
    const body = bodies.next().value;
    sent.push(Bun.sleep(at).then(() => post(`${proxy.url}/v1/chat/completions`, body)));
  }
  await Promise.all(sent);
}

function replayed(file: string, flags: string[] = []): Promise<Study> {
  return Bun.$`${BINARY} replay -f ${file} --pods 1 --policy default --no-async-scheduling --batch-tokens ${BATCH_TOKENS} -o json ${flags}`.json();
}

function flagsOf({ engines }: Study): string[] {
  const [pod] = engines as [Study["engines"][number]];
  const ms = (value = 0): string => `${value.toFixed(4)}ms`;
  return Object.entries({
    "prefill-rate": Math.round(pod.prefillTokensPerSecond),
    "attention-tokens": Math.round(pod.prefillHalvingTokens),
    "step-time": ms(pod.stepMs),
    "sequence-time": ms(pod.stepMsPerSequence),
    "context-time": ms(1000 * pod.stepMsPerContextToken),
    overhead: ms(pod.overheadMs),
    "tokenize-rate": Math.round(pod.tokenizeTokensPerSecond),
    "max-running": pod.maxRunning,
    "cache-tokens": pod.cacheTokens,
  }).map(([flag, value]) => `--${flag}=${value}`);
}

function rowsOf(name: string, { trace, recorded, policies }: Study): string[][] {
  const figures = ({ hitRate, ttftMs, tpotMs, totalMs }: Result): number[] => [
    100 * hitRate,
    ...[ttftMs, tpotMs, totalMs].flatMap(({ p50, p90 }) => [p50, p90]),
  ];
  const [real, simulated] = [recorded, policies[0]].map((result) => figures(result as Result)) as [
    number[],
    number[],
  ];
  const errors = simulated.map((value, i) => `${Math.round(100 * (value / (real[i] as number) - 1))}%`);
  return [
    [`${name}, ${trace.requests} requests`, "real", ...real.map((value) => value.toFixed(1))],
    ["", "simulated", ...simulated.map((value) => value.toFixed(1))],
    ["", "error", ...errors],
  ];
}

export async function againstVllm(vllm: string, durationMs: number, folder: string): Promise<string> {
  await startVllm(vllm);
  // The first requests load what the engine loads lazily.
  await fullRate(MAX_RUNNING);
  const rate = await fullRate(8 * MAX_RUNNING);
  console.error(`With a full batch the engine serves ${rate.toFixed(1)} requests a second`);
  const [first, second] = [join(folder, "fitted.jsonl"), join(folder, "predicted.jsonl")];
  await Promise.all([first, second].map((file) => Bun.write(file, "")));
  for (let at = 0; at < durationMs; at += STRETCH_MS) {
    await record(first, `fitted ${at}`, LOADS.fitted * rate);
    await record(second, `predicted ${at}`, LOADS.predicted * rate);
  }
  const fitted = await replayed(first);
  const flags = flagsOf(fitted);
  const flagsWithLimit = flagsOf(await replayed(first, [`--max-running=${MAX_RUNNING}`]));
  const rows = [
    ["RUN", "", "HITS %", ...["TTFT", "TPOT", "TOTAL"].flatMap((name) => [`${name} P50`, `${name} P90`])],
    ...rowsOf("Fitted", fitted),
    ...rowsOf("Predicted", await replayed(second, ["--no-fit", ...flags])),
    ...rowsOf("With the batch limit", await replayed(second, ["--no-fit", ...flagsWithLimit])),
  ];
  return `${table(rows)}\nTimes are in ms. Fitted: ${flags.join(" ")}\n${JSON.stringify(fitted.fit)}`;
}
