import { percentile } from "../../core/percentile.ts";

/** The times that a request must meet, in milliseconds. */
export interface Objectives {
  ttftMs: number;
  tpotMs: number;
}

/** One request's times. `tpotMs` is the mean time between its tokens, and 0 for a reply of one token. */
export interface Served extends Objectives {
  totalMs: number;
  promptTokens: number;
  cachedTokens: number;
}

export interface Percentiles {
  p50: number;
  p90: number;
  p99: number;
}

export interface Result {
  /** The share of prompt tokens that the engines found in cache. */
  hitRate: number;
  /** The share of requests that met both objectives. */
  attainment: number;
  ttftMs: Percentiles;
  tpotMs: Percentiles;
  totalMs: Percentiles;
}

export function tpotOf(
  { ttftMs, totalMs }: Pick<Served, "ttftMs" | "totalMs">,
  outputTokens: number,
): number {
  return outputTokens > 1 ? Math.max(0, totalMs - ttftMs) / (outputTokens - 1) : 0;
}

export function meets(request: Objectives, { ttftMs, tpotMs }: Objectives): boolean {
  return request.ttftMs <= ttftMs && request.tpotMs <= tpotMs;
}

export function replayResult(served: readonly Served[], objectives: Objectives): Result {
  const total = (figure: keyof Served): number => served.reduce((sum, each) => sum + each[figure], 0);
  const percentiles = (figure: keyof Served): Percentiles => {
    const values = served.map((each) => each[figure]).sort((a, b) => a - b);
    return { p50: percentile(values, 50), p90: percentile(values, 90), p99: percentile(values, 99) };
  };
  return {
    hitRate: total("cachedTokens") / total("promptTokens"),
    attainment: served.filter((each) => meets(each, objectives)).length / served.length,
    ttftMs: percentiles("ttftMs"),
    tpotMs: percentiles("tpotMs"),
    totalMs: percentiles("totalMs"),
  };
}
