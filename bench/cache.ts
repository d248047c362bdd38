// The cost of the prefix index, of taking in events, and of reading metrics pages, in CPU time.

import { SILENT } from "../lib/core/log.ts";
import { HASHINGS } from "../lib/picker/cache/block-keys.ts";
import { EventFeed } from "../lib/picker/cache/event-feed.ts";
import type { Stored } from "../lib/picker/cache/events.ts";
import { type IndexSettings, PrefixIndex, type PrefixQuery } from "../lib/picker/cache/prefix-index.ts";
import { ENGINES } from "../lib/picker/engines/engines.ts";
import { LoadReader, readLoad } from "../lib/picker/engines/load.ts";
import { Publisher } from "../lib/simulation/simulator/publisher.ts";
import { vllmPage } from "./vllm-page.ts";

const BLOCK_SIZE = 16;
const INTAKE_BLOCKS = 500_000;

let serial = 1;

/** Tokens that no other call gives. */
function freshTokens(length: number): Uint32Array {
  let state = Math.imul(serial++, 0x9e3779b1);
  const tokens = new Uint32Array(length);
  for (let i = 0; i < length; i++) {
    state = Math.imul(state, 1664525) + 1013904223;
    tokens[i] = state >>> 15;
  }
  return tokens;
}

function stored(tokens: Uint32Array): Stored {
  const handles = Array.from({ length: tokens.length / BLOCK_SIZE }, () =>
    Math.floor(Math.random() * 2 ** 53),
  );
  return { type: "stored", handles, parent: undefined, tokens, blockSize: BLOCK_SIZE };
}

function cpuMicros(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

/** The least of several rounds, each long enough to time. */
function microsEach(work: () => void): number {
  const rounds = Array.from({ length: 5 }, () => {
    const start = cpuMicros();
    let runs = 0;
    for (let batch = 1; cpuMicros() - start < 100_000; runs += batch++)
      for (let i = 0; i < batch; i++) work();
    return (cpuMicros() - start) / runs;
  });
  return Math.min(...rounds);
}

function filled(pods: number, blocks: number, settings: IndexSettings = {}): [PrefixIndex, object[]] {
  const index = new PrefixIndex(settings);
  const endpoints = Array.from({ length: pods }, () => ({}));
  index.setEndpoints(endpoints);
  for (const endpoint of endpoints) {
    for (let held = 0; held < blocks / pods; held += 100)
      index.apply(endpoint, [stored(freshTokens(100 * BLOCK_SIZE))], 0);
  }
  return [index, endpoints];
}

async function memory(): Promise<string> {
  const before = process.memoryUsage.rss();
  const [index, endpoints] = filled(100, 5_000_000);
  const megabytes = async (): Promise<string> => {
    Bun.gc(true);
    // The allocator returns freed pages after a pause.
    await Bun.sleep(3000);
    Bun.gc(true);
    return `${((process.memoryUsage.rss() - before) / 1e6).toFixed(0)} MB`;
  };
  const announced = await megabytes();
  for (const endpoint of endpoints) {
    for (let sent = 0; sent < 500_000; sent += 20_000) {
      const parts = [String(sent).padEnd(80_000)];
      index
        .lookup({ at: 0, model: "m", cacheSalt: "", parts, tokens: freshTokens(20_000) })
        ?.sentTo(endpoint)
        .keep(0);
    }
  }
  const remembered = await megabytes();
  const blocks = endpoints.reduce((sum: number, endpoint) => sum + index.blocksAt(endpoint), 0);
  return `${blocks} blocks on 100 pods: ${announced} more resident; ${remembered} after each pod was also sent 500,000 tokens`;
}

/** Runs in a process of its own, so that its CPU is not counted. It removes each store 100 batches later. */
async function publish(blocksPerEvent: number): Promise<void> {
  const publisher = new Publisher();
  console.log(await publisher.listen("127.0.0.1", 0));
  const recent: Stored[][] = [];
  // Each line of input asks for 5,000 blocks.
  for await (const _ of console) {
    for (let batch = 0; batch < 50; batch++) {
      const events = Array.from({ length: 100 / blocksPerEvent }, () =>
        stored(freshTokens(blocksPerEvent * BLOCK_SIZE)),
      );
      const old = recent.push(events) > 100 ? (recent.shift() ?? []) : [];
      publisher.send([...old.map(({ handles }) => ({ type: "removed" as const, handles })), ...events]);
    }
  }
  publisher.close();
}

async function intake(blocksPerEvent: number): Promise<string> {
  const child = Bun.spawn([process.execPath, import.meta.path, String(blocksPerEvent)], { stdin: "pipe" });
  const { value: port } = await child.stdout.getReader().read();
  const endpoint = {
    name: "a",
    address: "127.0.0.1:1",
    ip: "127.0.0.1",
    eventsPort: Number(Buffer.from(port ?? []).toString()),
    load: undefined,
  };
  const index = new PrefixIndex();
  const feed = new EventFeed({ transport: "zmq" }, index, SILENT);
  index.setEndpoints([endpoint]);
  feed.setEndpoints([endpoint]);
  while (feed.health().state === "connecting") await Bun.sleep(200);

  const start = cpuMicros();
  for (let sent = 5000; sent <= INTAKE_BLOCKS; sent += 5000) {
    child.stdin.write("\n");
    await child.stdin.flush();
    const events = (sent + Math.max(0, sent - 10_000)) / blocksPerEvent;
    while (feed.health().received < events) await Bun.sleep(10);
  }
  const rate = INTAKE_BLOCKS / ((cpuMicros() - start) / 1e6);
  const { dropped } = feed.health();
  feed.close();
  child.kill();
  if (Object.keys(dropped).length > 0 || index.blocksAt(endpoint) !== 10_000)
    throw new Error("events were dropped");
  return `${blocksPerEvent} to an event: ${rate.toFixed(0)} blocks stored and removed for each CPU second`;
}

/** The worst case for scoring: every pod holds the first half of the prompt. */
function pick(
  pods: number,
  promptTokens: number,
  blocks: number,
  hashing: "own" | "dynamo" = "own",
  lora = "",
): string {
  const [index, endpoints] = filled(pods, blocks, { hashing });
  const tokens = freshTokens(promptTokens);
  const half = tokens.subarray(0, promptTokens / 2);
  for (const endpoint of endpoints) index.apply(endpoint, [{ ...stored(half), lora }], 0);
  const query: PrefixQuery = {
    at: 0,
    model: "m",
    lora,
    cacheSalt: "",
    parts: ["word".repeat(promptTokens)],
    tokens,
  };
  const micros = microsEach(() => {
    const match = index.lookup(query);
    if (!endpoints.every((endpoint) => (match?.cachedTokens(endpoint) ?? 0) >= half.length))
      throw new Error("no match");
    match?.sentTo(endpoints[0] as object).keep(0);
  });
  const kind = hashing === "own" ? "" : `, Dynamo's hash${lora && " with an adapter"}`;
  return `${pods} pods, ${promptTokens} tokens, ${blocks} blocks${kind}: ${micros.toFixed(0)} µs`;
}

function metrics(): string {
  const [one, two] = [Buffer.from(vllmPage(1)), Buffer.from(vllmPage(2))];
  const { series } = ENGINES.vllm;
  const reader = new LoadReader();
  if (reader.read(one, series).cacheTokens !== 16 * 27_000) throw new Error("the page was misread");
  let reads = 0;
  const [idle, busy, reshaped] = [
    () => reader.read(one, series),
    () => reader.read(reads++ % 2 ? one : two, series),
    () => readLoad(one, series),
  ].map((read) => microsEach(read).toFixed(1));
  return `A ${(one.length / 1000).toFixed(0)} kB page: ${idle} µs unchanged, ${busy} with new figures, ${reshaped} with new series`;
}

if (process.argv[2]) {
  await publish(Number(process.argv[2]));
} else {
  console.log(`Memory\n  ${await memory()}`);
  console.log(`Events over ZeroMQ\n  ${await intake(50)}\n  ${await intake(1)}`);
  console.log("Looking up a prompt, scoring each pod and recording the pick");
  await HASHINGS.dynamo.prepare?.({ lora: "sql" });
  const cases: Parameters<typeof pick>[] = [
    [10, 9600, 500_000],
    [100, 9600, 500_000],
    [10, 96_000, 500_000],
    [10, 9600, 5_000_000],
    [100, 96_000, 500_000],
    [100, 96_000, 100_000, "dynamo"],
    [10, 96_000, 100_000, "dynamo", "sql"],
  ];
  for (const parameters of cases) console.log(`  ${pick(...parameters)}`);
  console.log(`Metrics\n  ${metrics()}`);
}
