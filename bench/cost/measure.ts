import { percentile } from "../../lib/core/percentile.ts";
import { type Contender, type Running, start } from "./contenders.ts";
import { type Call, Gateway, type Routed } from "./gateway.ts";
import { openLoop } from "./load.ts";
import type { Pool } from "./stage.ts";

const IDLE_SECONDS = 2;

export interface Load {
  traffic(): () => Call;
  perSecond: number;
  seconds: number;
  chunkGapMs?: number;
  /** Sent meanwhile on a connection of its own, and not timed. */
  beside?: { traffic(): () => Call; perSecond: number };
}

export interface Figures {
  cpuMicros: number;
  /** With what the picker spends when idle taken off. */
  netMicros: number;
  p50Ms: number;
  p99Ms: number;
  idleCores: number;
  megabytes: number;
}

export async function coresWhileIdle(picker: Running, seconds: number): Promise<number> {
  const [before, startedAt] = [picker.cpuSeconds(), performance.now()];
  await Bun.sleep(1000 * seconds);
  return (1000 * (picker.cpuSeconds() - before)) / (performance.now() - startedAt);
}

/** Starts the contender, warms it up with the same load for half as long, and measures it. */
export async function measure(contender: Contender, pool: Pool, load: Load): Promise<Figures> {
  const { perSecond, seconds, chunkGapMs, beside } = load;
  await using picker = await start(contender, pool);
  using gateway = new Gateway(picker.port, pool.addresses, chunkGapMs);
  using other = new Gateway(picker.port, pool.addresses);
  const [next, nextBeside] = [load.traffic(), beside?.traffic()];
  async function run(duration: number): Promise<Routed[]> {
    const background =
      nextBeside && openLoop(() => other.exchange(nextBeside()), beside?.perSecond ?? 0, duration);
    const answers = await openLoop(() => gateway.exchange(next()), perSecond, duration);
    await background;
    return answers;
  }

  await run(seconds / 2);
  const [before, startedAt] = [picker.cpuSeconds(), performance.now()];
  const answers = await run(seconds);
  const [spent, elapsed] = [picker.cpuSeconds() - before, (performance.now() - startedAt) / 1000];
  // The first moments after a load still hold its garbage collection.
  await Bun.sleep(500);
  const idleCores = await coresWhileIdle(picker, IDLE_SECONDS);

  const added = answers.map(({ addedMs }) => addedMs);
  return {
    cpuMicros: (1e6 * spent) / answers.length,
    netMicros: (1e6 * (spent - idleCores * elapsed)) / answers.length,
    p50Ms: percentile(added, 50),
    p99Ms: percentile(added, 99),
    idleCores,
    megabytes: picker.peakMegabytes(),
  };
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
