import { count, percent } from "../../core/words.ts";
import { amount, milliseconds } from "../../ui/print/figures.ts";
import { aligned, wrap } from "../../ui/print/layout.ts";
import { accent, bold, dim, type Line } from "../../ui/print/style.ts";
import type { Percentiles, Result } from "./results.ts";
import type { PolicyResult, Study } from "./study.ts";

const BAR_WIDTH = 28;
const EIGHTHS = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

const figure = (value: number): string => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const tenths = (share: number): string => `${(100 * share).toFixed(1)}%`;
const time = (ms: number): string => (ms < 9.95 ? `${ms.toFixed(1)}ms` : milliseconds(ms));
const span = (ms: number): string => (ms < 120_000 ? `${figure(ms / 1000)} s` : `${figure(ms / 60_000)} min`);

interface Column {
  title: string;
  value(row: PolicyResult): number;
  text(row: PolicyResult): string;
}

const ANSWERS: Record<Study["question"], Column[]> = {
  times: [],
  capacity: [
    {
      title: "Capacity",
      value: ({ capacity = 0 }) => capacity,
      text: ({ capacity, isLowerBound }) =>
        capacity ? `${isLowerBound ? "over " : ""}${figure(capacity)}x` : "none",
    },
  ],
  pods: [{ title: "Pods", value: ({ pods }) => pods ?? 0, text: ({ pods }) => String(pods ?? "-") }],
};

const p90 = (title: string, of: "ttftMs" | "tpotMs" | "totalMs"): Column => ({
  title: `${title}, p90`,
  value: (row) => row[of].p90,
  text: (row) => time(row[of].p90),
});

const CHARTED: Column[] = [
  { title: "Hit rate", value: ({ hitRate }) => hitRate, text: ({ hitRate }) => tenths(hitRate) },
  p90("Time to first token", "ttftMs"),
  p90("Time between tokens", "tpotMs"),
  p90("Total time", "totalMs"),
];

export function formatStudy(study: Study, width: number): Line[] {
  const prose = (lines: readonly Line[], indent = ""): Line[] =>
    lines.flatMap((line) => wrap(line, width, indent));
  const sections = [
    prose([[bold("This is a simulation."), " No request was sent to a model server."], [question(study)]]),
    aligned(inputs(study), width),
    results(study),
    ...[...ANSWERS[study.question], ...CHARTED].map((column) => chart(column, study.policies)),
    prose(
      study.notes.map((note) => [`- ${note}`]),
      "  ",
    ),
  ];
  return sections
    .filter(({ length }) => length > 0)
    .flatMap((lines, index) => (index > 0 ? [[], ...lines] : lines));
}

function question({ question, policies }: Study): string {
  const [{ pods, speed }] = policies as [PolicyResult];
  const [pool, rate] = [
    count(pods ?? 0, "pod"),
    speed === 1 ? "its own rate" : `${figure(speed)} times its rate`,
  ];
  if (question === "capacity")
    return `Capacity is the highest multiple of the trace's rate that ${pool} can serve. The other figures are at that rate.`;
  return question === "pods"
    ? `These are the fewest pods that serve the trace at ${rate}. The other figures are on that many.`
    : `The trace is replayed at ${rate} on ${pool}.`;
}

function inputs({ trace, objectives, engines, fit }: Study): string[][] {
  const errors = Object.entries({
    ttft: "to the first token",
    tpot: "between tokens",
    total: "in total time",
  }).flatMap(([name, words]) => {
    const error = fit?.error[name as "ttft"];
    return error === undefined ? [] : `${percent(error)} ${words}`;
  });
  const batch = fit?.largestBatch ? ` Batches above ${fit.largestBatch} were not seen.` : "";
  return [
    [
      "Trace",
      `${count(trace.requests, "request")} in ${span(trace.durationMs)}, on average ${amount(trace.promptTokens)} tokens in and ${amount(trace.outputTokens)} out`,
    ],
    [
      "Objectives",
      `${percent(objectives.attainment)} of requests within ${time(objectives.ttftMs)} to the first token (TTFT) and ${time(objectives.tpotMs)} between tokens (TPOT)`,
    ],
    ...engines.map((pod) => [
      engines.length > 1 ? `${percent(pod.share)} of pods` : "Each pod",
      `prefills ${figure(pod.prefillTokensPerSecond)} tokens a second, steps in ${time(pod.stepMs + pod.stepMsPerSequence)}, runs ${pod.maxRunning} requests and caches ${amount(pod.cacheTokens)} tokens`,
    ]),
    [
      "Speeds",
      fit
        ? `fitted to ${count(fit.requests, "request")}, with a median error of ${errors.join(", ")}.${batch}`
        : "where no flag gives them, estimated for Llama 3.1 8B on an H200",
    ],
  ];
}

function results({ question, policies, recorded }: Study): Line[] {
  const answers = ANSWERS[question];
  const times = ({ p50, p90, p99 }: Percentiles): string =>
    [p50, p90, p99].map((ms) => time(ms).padEnd(5)).join(" ");
  const cells = ({ hitRate, attainment, ttftMs, tpotMs, totalMs }: Result): string[] => [
    ...[attainment, hitRate].map(tenths),
    ...[ttftMs, tpotMs, totalMs].map(times),
  ];
  const header = [
    "POLICY",
    ...answers.map(({ title }) => title.toUpperCase()),
    "MET BOTH",
    "HIT RATE",
    ...["TTFT", "TPOT", "TOTAL"].map((name) => `${name} P50/90/99`),
  ];
  const rows = policies.map((row) => [row.name, ...answers.map(({ text }) => text(row)), ...cells(row)]);
  if (recorded && question === "times")
    rows.push([`(real, ${count(recorded.pods, "pod")})`, ...cells(recorded)]);
  return aligned([header, ...rows]);
}

function chart({ title, value, text }: Column, policies: readonly PolicyResult[]): Line[] {
  const largest = Math.max(...policies.map(value)) || 1;
  const rows = policies.map((row) => {
    const eighths = Math.round((8 * BAR_WIDTH * value(row)) / largest);
    const bar = "█".repeat(eighths >> 3) + EIGHTHS[eighths & 7];
    return [`  ${row.name}`, text(row).padStart(6), accent(bar)];
  });
  return [[dim(title)], ...aligned(rows)];
}
