import { table } from "../../ui/print/text.ts";
import type { Comparison, Measured } from "./demo.ts";

const BAR_WIDTH = 12;

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;
const milliseconds = (value: number): string => `${Math.round(value)} ms`;

export function formatComparison({ picker, roundRobin }: Comparison): string {
  const row = (label: string, cell: (side: Measured) => string): string[] => [
    label,
    cell(picker),
    cell(roundRobin),
  ];
  const largest = Math.max(...picker.shares, ...roundRobin.shares);
  const share = (value = 0): string =>
    `${percent(value).padStart(5)} ${"█".repeat(Math.round((BAR_WIDTH * value) / largest))}`;
  return [
    "Simulated vLLM pods, not GPUs. Every figure was measured in this run.",
    "",
    table([
      ["", "PICKER", "ROUND ROBIN"],
      row("Requests", ({ requests }) => String(requests)),
      row("Cache hit rate", ({ hitRate }) => percent(hitRate)),
      row("Time to first token, p50", ({ ttftMs }) => milliseconds(ttftMs.p50)),
      row("Time to first token, p90", ({ ttftMs }) => milliseconds(ttftMs.p90)),
      row("Time to first token, p99", ({ ttftMs }) => milliseconds(ttftMs.p99)),
      [],
      ...picker.shares.map((_, pod) => row(`Share of pod ${pod + 1}`, ({ shares }) => share(shares[pod]))),
    ]),
  ].join("\n");
}
