import { table } from "../../lib/ui/print/text.ts";
import { type Contender, OURS, start } from "./contenders.ts";
import { Gateway } from "./gateway.ts";
import { peakRate } from "./load.ts";
import { alternate, coresWhileIdle, type Figures, type Load, measure } from "./measure.ts";
import type { Stage } from "./stage.ts";
import { coldPrompts, longChats, shortChats } from "./traffic.ts";

export interface Field {
  stage: Stage;
  peers: Contender[];
  /** The generated configuration, with a real tokenizer. */
  byDefault: Contender;
  rounds: number;
  seconds: number;
}

type Entry = [name: string, contender: Contender, pods: number, load: Omit<Load, "seconds">];

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

async function compare({ stage, rounds, seconds }: Field, entries: Entry[]): Promise<string> {
  const figures = await alternate<Figures>(
    rounds,
    entries.map(
      ([, contender, pods, load]) =>
        async () =>
          measure(contender, await stage.poolOf(pods), { ...load, seconds }),
    ),
  );
  return table([
    ["", "CPU/REQUEST", "LESS IDLE", "ADDED P50", "ADDED P99", "IDLE", "PEAK MEMORY"],
    ...figures.map(({ cpuMicros, netMicros, p50Ms, p99Ms, idleCores, megabytes }, index) => [
      entries[index]?.[0] ?? "",
      `${Math.round(cpuMicros)} µs`,
      `${Math.round(netMicros)} µs`,
      `${p50Ms.toFixed(2)} ms`,
      `${p99Ms.toFixed(2)} ms`,
      percent(idleCores),
      `${Math.round(megabytes)} MB`,
    ]),
  ]);
}

const everyone = ({ peers, byDefault }: Field): Contender[] => [...peers, OURS, byDefault];

export const CASES: Record<string, (field: Field) => Promise<string>> = {
  async chat(field) {
    const traffic = () => shortChats(1000, 100);
    const pool = await field.stage.poolOf(8);
    const peaks: number[] = [];
    for (const contender of field.peers.length > 0 ? field.peers : [OURS]) {
      await using picker = await start(contender, pool);
      using gateway = new Gateway(picker.port, pool.addresses);
      const next = traffic();
      peaks.push(await peakRate(() => gateway.exchange(next()), 128, field.seconds));
    }
    const perSecond = Math.round(Math.max(...peaks) / 2);
    const load = { traffic, perSecond, chunkGapMs: 10 };
    const rows = await compare(
      field,
      everyone(field).map((each) => [each.name, each, 8, load]),
    );
    return `1k-token chat, 8 pods, 100 chunks 10 ms apart, at ${perSecond}/s (half the first row's peak)\n${rows}`;
  },

  async long(field) {
    const load = { traffic: () => longChats(100_000), perSecond: 30 };
    const rows = await compare(
      field,
      everyone(field).map((each) => [each.name, each, 8, load]),
    );
    return `100k-token multi-turn chat, 8 pods, one chunk, at ${load.perSecond}/s\n${rows}`;
  },

  async idle(field) {
    const pool = await field.stage.poolOf(100);
    const contenders = everyone(field);
    const figures = await alternate(
      field.rounds,
      contenders.map((contender) => async () => {
        await using picker = await start(contender, pool);
        await Bun.sleep(1000 * field.seconds);
        return { cores: await coresWhileIdle(picker, field.seconds / 2) };
      }),
    );
    const rows = figures.map(({ cores }, index) => [contenders[index]?.name ?? "", percent(cores)]);
    return `Idle, 100 pods scraped every 50 ms\n${table([["", "OF A CORE"], ...rows])}`;
  },

  async mixed(field) {
    const small = { traffic: () => shortChats(1000, 1), perSecond: 200 };
    const beside = { traffic: () => coldPrompts(100_000), perSecond: 2 };
    const rows = await compare(field, [
      ["alone", field.byDefault, 8, small],
      ["beside 2 cold 100k-token prompts a second", field.byDefault, 8, { ...small, beside }],
    ]);
    return `1k-token requests at ${small.perSecond}/s, our default\n${rows}`;
  },

  async scale(field) {
    const of = (tokens: number): Entry[3] => ({ traffic: () => longChats(tokens), perSecond: 50 });
    const rows = await compare(field, [
      ["10 pods, 10k tokens", field.byDefault, 10, of(10_000)],
      ["100 pods, 10k tokens", field.byDefault, 100, of(10_000)],
      ["10 pods, 100k tokens", field.byDefault, 10, of(100_000)],
    ]);
    return `Ten times the pods, and the prompt, our default\n${rows}`;
  },
};
