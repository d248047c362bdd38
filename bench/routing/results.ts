import { percentile } from "../../lib/core/percentile.ts";
import type { Engine } from "../../lib/simulation/simulator/engine.ts";
import { table } from "../../lib/ui/print/text.ts";

export interface Result {
  /** The share of prompt tokens that the engines found in cache. */
  hitRate: number;
  /** Milliseconds to the first token. */
  ttftP50: number;
  ttftP90: number;
  ttftP99: number;
}

export interface Run {
  workload: string;
  /** The share of capacity. */
  load: number;
  speed: number;
  policies: ({ name: string } & Result)[];
}

export function resultOf(waits: readonly number[], engines: readonly Engine[]): Result {
  const total = (figure: "promptTokens" | "cachedTokens"): number =>
    engines.reduce((sum, { totals }) => sum + totals[figure], 0);
  const [ttftP50 = 0, ttftP90 = 0, ttftP99 = 0] = [50, 90, 99].map((rank) => percentile(waits, rank));
  return { hitRate: total("cachedTokens") / total("promptTokens"), ttftP50, ttftP90, ttftP99 };
}

export function describe({ workload, load, policies }: Run): string {
  const rows = policies.map(({ name, hitRate, ttftP50, ttftP90, ttftP99 }) => [
    name,
    `${(100 * hitRate).toFixed(1)}%`,
    ...[ttftP50, ttftP90, ttftP99].map((ms) => `${Math.round(ms)} ms`),
  ]);
  const heading = `${workload} at ${Math.round(100 * load)}% of capacity (simulated)`;
  return `${heading}\n${table([["POLICY", "HIT RATE", "TTFT P50", "TTFT P90", "TTFT P99"], ...rows])}\n`;
}
