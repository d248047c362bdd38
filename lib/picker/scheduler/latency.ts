// The picker's own estimates, which stand in for llm-d's latency predictor.
import { controlHeader } from "../control-headers.ts";
import { forecast } from "./forecast.ts";
import type { Endpoint, ScoredRequest } from "./plugin.ts";

export const ESTIMATED = "uses this picker's own estimates of latency; the latency predictor is not asked";

type Estimated = Pick<ScoredRequest, "at" | "headers"> & Partial<Pick<ScoredRequest, "prefix">>;

/** How far inside each of its objectives a request would be. Negative is a miss. */
export interface Headroom {
  ttftMs: number;
  tpotMs: number;
}

export function uncachedTokens({ prefix }: Pick<Estimated, "prefix">, endpoint: Endpoint): number {
  return prefix ? prefix.promptTokens - prefix.cachedTokens(endpoint) : 0;
}

/** With no objective at all, both are 0 and so are missed everywhere. With only one, the other has no headroom to spare or to miss. */
export function headrooms(request: Estimated, endpoints: readonly Endpoint[]): Headroom[] {
  const ttft = objective(request, "ttftObjective");
  const tpot = objective(request, "tpotObjective");
  return forecast(request, endpoints).forecasts.map(({ ttftMs, tpotMs }) => ({
    ttftMs: tpot && !ttft ? 0 : ttft - ttftMs,
    tpotMs: ttft && !tpot ? 0 : tpot - tpotMs,
  }));
}

export function hasObjective(request: Estimated): boolean {
  return objective(request, "ttftObjective") + objective(request, "tpotObjective") > 0;
}

export function meetsObjectives({ ttftMs, tpotMs }: Headroom): boolean {
  return ttftMs >= 0 && tpotMs >= 0;
}

/** 0 unless the header holds a positive number. */
function objective({ headers }: Estimated, header: "ttftObjective" | "tpotObjective"): number {
  const ms = Number(controlHeader(headers, header));
  return Number.isFinite(ms) && ms > 0 ? ms : 0;
}
