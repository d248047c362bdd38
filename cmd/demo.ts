import { CannotRun } from "../lib/core/failure.ts";
import { runDemo } from "../lib/simulation/demo/demo.ts";
import { formatComparison } from "../lib/simulation/demo/print.ts";
import { note, print } from "./output.ts";

const BAR_WIDTH = 30;
const MAX_DURATION_MS = 600_000;

export async function demo({
  duration,
  pods,
  output,
}: {
  duration: number;
  pods: number;
  output?: "json";
}): Promise<void> {
  if (duration <= 0 || duration > MAX_DURATION_MS)
    throw new CannotRun("--duration must be above 0 and at most 10m");
  note(`The same chats go to two pools of ${pods} simulated pods: picker and round robin.`);
  const comparison = await runDemo({
    durationMs: duration,
    pods,
    onProgress: process.stderr.isTTY ? drawBar : logFifths,
  });
  print(output ? JSON.stringify(comparison, null, 2) : `\n${formatComparison(comparison)}`);
}

function drawBar(answered: number, total: number): void {
  const bar = "█".repeat(Math.round((BAR_WIDTH * answered) / total)).padEnd(BAR_WIDTH, "░");
  process.stderr.write(`\r${bar} ${answered} of ${total} requests${answered === total ? "\n" : ""}`);
}

function logFifths(answered: number, total: number): void {
  const fifth = (count: number): number => Math.floor((5 * count) / total);
  if (fifth(answered) > fifth(answered - 1)) note(`${answered} of ${total} requests answered`);
}
