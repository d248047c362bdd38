import { table } from "../../lib/ui/print/text.ts";
import type { Contender } from "./contenders.ts";
import { alternate, CHUNK_GAP_MS, coresWhileIdle, type Load, measure } from "./measure.ts";
import { startEngines } from "./stage.ts";
import { coldPrompts, longChats, shortChats } from "./traffic.ts";

export interface Field {
  /** In the order of the table's rows. */
  contenders: Contender[];
  /** Ours, with a tokenizer. */
  ours: Contender;
  rounds: number;
  seconds: number;
}

type Row = [name: string, contender: Contender, load: Load];

const PODS = 4;
const CHAT: Load = { traffic: () => shortChats(1000), perSecond: 40, chunks: 200 };
const LONG: Load = { traffic: () => longChats(100_000), perSecond: 20, chunks: 200 };

const ms = (value: number): string => (value === 0 ? "-" : `${value.toFixed(2)} ms`);

/** Added latency is beyond that of the first row's load sent straight to a pod. */
async function compare({ rounds, seconds }: Field, title: string, rows: Row[], pods = PODS): Promise<string> {
  using engines = await startEngines(pods);
  const [[, , first]] = rows as [Row];
  const direct = await measure(undefined, engines, first, seconds / 2);
  const figures = await alternate(
    rounds,
    rows.map(
      ([, contender, load]) =>
        () =>
          measure(contender, engines, load, seconds),
    ),
  );
  const heading = `${title}, ${pods} pods, ${first.chunks} chunks ${CHUNK_GAP_MS} ms apart, ${first.perSecond}/s`;
  return `${heading}\n${table([
    ["", "CPU/REQUEST", "ENVOY'S", "ADDED P50", "ADDED P99", "PEAK MEMORY", "IN WARM-UP"],
    ...figures.map(({ cpuMs, envoyCpuMs, p50Ms, p99Ms, megabytes, warmUpMegabytes }, index) => [
      rows[index]?.[0] ?? "",
      ...[cpuMs, envoyCpuMs, p50Ms - direct.p50Ms, p99Ms - direct.p99Ms].map(ms),
      ...[megabytes, warmUpMegabytes].map((peak) => (peak ? `${Math.round(peak)} MB` : "-")),
    ]),
  ])}`;
}

const everyone = ({ contenders }: Field, load: Load): Row[] =>
  contenders.map((each) => [each.name, each, load]);

export const CASES: Record<string, (field: Field) => Promise<string>> = {
  chat: (field) => compare(field, "1k-token chats", everyone(field, CHAT)),

  long: (field) => compare(field, "Turns of 100k-token chats", everyone(field, LONG)),

  async idle({ contenders, rounds, seconds }) {
    using engines = await startEngines(100);
    const figures = await alternate(
      rounds,
      contenders.map((each) => async () => ({ cores: await coresWhileIdle(each, engines, seconds) })),
    );
    const rows = figures.map(({ cores }, index) => [
      contenders[index]?.name ?? "",
      `${(100 * cores).toFixed(1)}%`,
    ]);
    return `Idle, 100 pods\n${table([["", "OF A CORE"], ...rows])}`;
  },

  mixed(field) {
    const small = { ...CHAT, perSecond: 200, chunks: 1 };
    const beside = { traffic: () => coldPrompts(100_000), perSecond: 2 };
    return compare(field, "1k-token chats", [
      ["alone", field.ours, small],
      ["beside 2 cold 100k-token prompts a second", field.ours, { ...small, beside }],
    ]);
  },

  fleet: (field) =>
    compare(field, "1k-token chats", [[field.ours.name, field.ours, { ...CHAT, perSecond: 100 }]], 100),
};
