// The picker's own estimates, which stand in for llm-d's latency predictor.
import { controlHeader } from "../control-headers.ts";
import type { Endpoint, ScoredRequest } from "./plugin.ts";
import { mean } from "./ranking.ts";

/** The batch size taken to double the time between tokens. `first-token-scorer` assumes the same of prefill. */
const HALF_SPEED_REQUESTS = 48;
/** Assumed until a response has been timed. It is low, so that no request is shed on a guess. */
const PRIOR_INTER_TOKEN_MS = 5;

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

export function estimatedTtftMs(request: Estimated, endpoint: Endpoint): number {
  const { prefill } = endpoint;
  return (prefill.tokensAt(request.at) + uncachedTokens(request, endpoint)) / prefill.tokensPerMs;
}

/** The pool's measured time, scaled by each batch. A pod's own figure would stay high for as long as it is avoided. */
function estimatedTpotsMs(endpoints: readonly Endpoint[]): number[] {
  const measured = mean(endpoints.flatMap(({ interTokenMs }) => interTokenMs ?? [])) || PRIOR_INTER_TOKEN_MS;
  const slowdowns = endpoints.map(
    ({ inFlight, unaccounted }) => HALF_SPEED_REQUESTS + inFlight + unaccounted,
  );
  const typical = mean(slowdowns);
  return slowdowns.map((slowdown) => (measured * slowdown) / typical);
}

/** With no objective at all, both are 0 and so are missed everywhere. With only one, the other has no headroom to spare or to miss. */
export function headrooms(request: Estimated, endpoints: readonly Endpoint[]): Headroom[] {
  const ttft = objective(request, "ttftObjective");
  const tpot = objective(request, "tpotObjective");
  const tpots = estimatedTpotsMs(endpoints);
  return endpoints.map((endpoint, index) => ({
    ttftMs: tpot && !ttft ? 0 : ttft - estimatedTtftMs(request, endpoint),
    tpotMs: ttft && !tpot ? 0 : tpot - (tpots[index] as number),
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
