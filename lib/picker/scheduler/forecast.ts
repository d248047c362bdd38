import type { Load } from "../engines/load.ts";
import { believedSpeeds } from "./believed-speed.ts";
import { type EngineSpeed, prefillWork } from "./engine-speed.ts";
import type { Endpoint, ScoredRequest } from "./plugin.ts";
import { mean } from "./ranking.ts";

/** Assumed, with the weight of five replies, until some have ended. */
const PRIOR_REPLY = { tokens: 250, weight: 5 };
/** The most of an engine's time that prefill is expected to keep taking. Near 1, the forecast would have no bound. */
const MAX_PREFILL_SHARE = 0.8;
/** An engine plans a step while the one before it runs, so it takes up a prompt about this many steps after it comes. */
const STEPS_BEFORE_PREFILL = 2;

/** What would happen if a request went to an endpoint. Times are in milliseconds. */
export interface Forecast {
  speed: EngineSpeed;
  cachedTokens: number;
  /** Those that are there already. */
  requests: number;
  /** Of those, the ones that have had no token yet. */
  queuedRequests: number;
  arrivalsPerMs: number;
  /** Until the engine begins the prompt. */
  waitMs: number;
  /** To compute the prompt. The requests that are running there stall for as long. */
  prefillMs: number;
  ttftMs: number;
  /** The time between tokens, without this request and with it. */
  tpotBeforeMs: number;
  tpotMs: number;
}

export interface PoolForecast {
  /** In the order of the endpoints. */
  forecasts: Forecast[];
  /** The expected length of a reply. */
  outputTokens: number;
}

/** Predicts both of a request's times at each endpoint, from what the endpoint has been seen to do. */
export function forecast(
  { at, prefix }: Pick<ScoredRequest, "at"> & Partial<Pick<ScoredRequest, "prefix">>,
  endpoints: readonly Endpoint[],
): PoolForecast {
  const recent = (figure: keyof Endpoint["recent"]): number =>
    endpoints.reduce((sum, endpoint) => sum + endpoint.recent[figure].sumAt(at), 0);
  const { tokens, weight } = PRIOR_REPLY;
  const outputTokens = (recent("outputTokens") + weight * tokens) / (recent("replies") + weight);
  const usualPromptTokens = recent("promptTokens") / (recent("requests") || 1);
  const promptTokens = prefix?.promptTokens ?? 0;
  const loads = endpoints.flatMap(({ load }) => load ?? []);
  const usualLoad = {
    waiting: mean(loads.map(({ waiting = 0 }) => waiting)),
    running: mean(loads.map(({ running = 0 }) => running)),
  };
  const cached = endpoints.map((endpoint) => prefix?.cachedTokens(endpoint) ?? 0);
  const holders = endpoints.filter((_, index) => 2 * (cached[index] as number) > promptTokens);
  const holder = holders.length === 1 ? holders[0] : undefined;
  const speedOf = believedSpeeds(endpoints, at, holder);

  const forecasts = endpoints.map((endpoint, index): Forecast => {
    const cachedTokens = cached[index] as number;
    const work = prefillWork(cachedTokens, promptTokens);
    const speed = speedOf(endpoint, work);
    const requests = endpoint.inFlight + endpoint.unaccounted;
    const stepMs = speed.stepMs(requests, endpoint.inFlightTokens + endpoint.unaccounted * usualPromptTokens);
    const prefillMs = speed.prefillMs(work);
    const forRoomMs = repliesUntilRoom(requests, endpoint.load ?? usualLoad) * outputTokens * stepMs;
    const backlog = endpoint.prefill.tokensAt(at, STEPS_BEFORE_PREFILL * stepMs);
    const waitMs = Math.max(speed.prefillMs(backlog), forRoomMs);
    // A long prompt that has ended is no reason to move a conversation off its idle pod.
    const isIdleHolder = endpoint === holder && requests === 0;
    const prefillShare = isIdleHolder ? 0 : speed.prefillMs(endpoint.recent.prefillWork.rateAt(at));
    const decodeShare = 1 - Math.min(MAX_PREFILL_SHARE, prefillShare);
    return {
      speed,
      cachedTokens,
      requests,
      queuedRequests: endpoint.prefill.prompts,
      arrivalsPerMs: endpoint.recent.requests.rateAt(at),
      waitMs,
      prefillMs,
      ttftMs: speed.overheadMs + speed.tokenizingMs(promptTokens) + waitMs + prefillMs + stepMs,
      tpotBeforeMs: stepMs / decodeShare,
      tpotMs: (stepMs + speed.batchMs(1, promptTokens)) / decodeShare,
    };
  });
  return { forecasts, outputTokens };
}

/**
 * An engine whose memory or batch is full begins a waiting request only when a running one ends. Some engines show one
 * waiting, between two steps.
 */
function repliesUntilRoom(
  requests: number,
  { waiting = 0, running = 0 }: Pick<Load, "waiting" | "running">,
): number {
  return waiting > 1 ? Math.max(0, requests - running - 1) / Math.max(1, running) : 0;
}
