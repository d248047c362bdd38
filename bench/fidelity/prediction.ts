// Replays one server's recording, as a user would, and sets the result beside what really happened.
import type { Result } from "../../lib/simulation/replay/results.ts";
import type { Study } from "../../lib/simulation/replay/study.ts";
import { BINARY } from "../cluster.ts";

export const HEADINGS: string[] = [
  "RUN",
  "",
  "HITS %",
  ...["TTFT", "TPOT", "TOTAL"].flatMap((name) => [`${name} P50`, `${name} P90`]),
];

export function replayed(file: string, flags: string[] = []): Promise<Study> {
  return Bun.$`${BINARY} replay -f ${file} --pods 1 --policy default -o json ${flags}`.json();
}

export function flagsOf({ engines }: Study): string[] {
  const [pod] = engines as [Study["engines"][number]];
  const ms = (value = 0): string => `${value.toFixed(4)}ms`;
  return Object.entries({
    "prefill-rate": Math.round(pod.prefillTokensPerSecond),
    "attention-tokens": Math.round(pod.prefillHalvingTokens),
    "step-time": ms(pod.stepMs),
    "sequence-time": ms(pod.stepMsPerSequence),
    "context-time": ms(1000 * pod.stepMsPerContextToken),
    overhead: ms(pod.overheadMs),
    "tokenize-rate": Math.round(pod.tokenizeTokensPerSecond as number),
    "max-running": pod.maxRunning,
    "cache-tokens": pod.cacheTokens,
  }).map(([flag, value]) => `--${flag}=${value}`);
}

export function rowsOf(name: string, { trace, recorded, policies }: Study): string[][] {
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
