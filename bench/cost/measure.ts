import pLimit from "p-limit";
import { percentile } from "../../lib/core/percentile.ts";
import { harness } from "../cluster.ts";
import type { Contender, Running } from "./contenders.ts";
import { type Engines, timeToFirstChunk } from "./stage.ts";
import { shortChats, type Traffic } from "./traffic.ts";
import { cpuSecondsOf, takePeakMegabytes } from "./usage.ts";

const { eventually } = await harness<{ eventually<T>(check: () => Promise<T>): Promise<T> }>("process");

export const CHUNK_GAP_MS = 5;
/**
 * Sent as fast as they are answered, before any request is measured. The short chats fill the routers' caches, and let
 * a JIT compiler finish. With far fewer, llm-d's picker seems cheaper than it stays, and this one dearer.
 */
const WARM_UP = { clients: 4, shortChats: 25_000, ofTheLoad: 1000 };

export interface Load {
  traffic(): Traffic;
  perSecond: number;
  /** Of each reply. */
  chunks: number;
  /** Sent meanwhile, and not timed. */
  beside?: Pick<Load, "traffic" | "perSecond">;
}

/** CPU is for each request, idle work included. Times are to the first chunk. Memory is the peak. */
export type Figures = Record<
  "cpuMs" | "envoyCpuMs" | "p50Ms" | "p99Ms" | "megabytes" | "warmUpMegabytes",
  number
>;

/** With no contender, requests go straight to a pod. */
export async function measure(
  contender: Contender | undefined,
  engines: Engines,
  { traffic, perSecond, chunks, beside }: Load,
  seconds: number,
): Promise<Figures> {
  await using running = await contender?.start(engines.addresses);
  const url = running?.url ?? `http://${engines.addresses[0]}`;
  const sender = (next: Traffic) => (): Promise<number> => timeToFirstChunk(url, next());
  const send = sender(traffic());
  await engines.setPace({ chunks: 5, gapMs: 0 });
  await eventually(send);
  if (running) {
    await flood(sender(shortChats(1000)), WARM_UP.shortChats);
    await flood(send, WARM_UP.ofTheLoad);
  }
  await engines.setPace({ chunks, gapMs: CHUNK_GAP_MS });
  if (running) await openLoop(send, perSecond, 1);

  const takePeak = (): number => (running?.pid ? takePeakMegabytes(running.pid) : 0);
  const warmUpMegabytes = takePeak();
  const spent = cpuMeter(running);
  const background = beside && openLoop(sender(beside.traffic()), beside.perSecond, seconds);
  const waits = await openLoop(send, perSecond, seconds);
  await background;
  const [cpuMs = 0, envoyCpuMs = 0] = spent().map((cpuSeconds) => (1000 * cpuSeconds) / waits.length);
  return {
    cpuMs,
    envoyCpuMs,
    p50Ms: percentile(waits, 50),
    p99Ms: percentile(waits, 99),
    megabytes: takePeak(),
    warmUpMegabytes,
  };
}

export async function coresWhileIdle(
  contender: Contender,
  engines: Engines,
  seconds: number,
): Promise<number> {
  await using running = await contender.start(engines.addresses);
  await Bun.sleep(1000 * seconds);
  const spent = cpuMeter(running);
  await Bun.sleep(1000 * seconds);
  return (spent()[0] ?? 0) / seconds;
}

/** Gives the CPU seconds that the picker or proxy, and then Envoy, have used since this call. */
function cpuMeter(running: Running | undefined): () => number[] {
  const read = (): number[] => [running?.pid, running?.envoyPid].map((pid) => (pid ? cpuSecondsOf(pid) : 0));
  const before = read();
  return () => read().map((now, index) => now - (before[index] ?? 0));
}

function flood(send: () => Promise<unknown>, requests: number): Promise<unknown> {
  return pLimit(WARM_UP.clients).map(Array(requests), send);
}

/** Sends at a fixed rate whatever the answers do, so that a stall shows in the latencies. */
async function openLoop<T>(send: () => Promise<T>, perSecond: number, seconds: number): Promise<T[]> {
  const answers: Promise<T>[] = [];
  for (const startedAt = performance.now(); answers.length < perSecond * seconds; ) {
    answers.push(send());
    await Bun.sleep(startedAt + (1000 * answers.length) / perSecond - performance.now());
  }
  return Promise.all(answers);
}

/** Runs each in turn, round after round, and gives the median of each of its figures. */
export async function alternate<T extends object>(rounds: number, runs: (() => Promise<T>)[]): Promise<T[]> {
  const results: T[][] = runs.map(() => []);
  for (let round = 0; round < rounds; round++)
    for (const [index, run] of runs.entries()) results[index]?.push(await run());
  return results.map((each) => {
    const median = (key: string): number =>
      percentile(
        each.map((figures) => figures[key as keyof T] as number),
        50,
      );
    return Object.fromEntries(Object.keys(each[0] ?? {}).map((key) => [key, median(key)])) as T;
  });
}
