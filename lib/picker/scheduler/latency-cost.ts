// The harm that a request does at an endpoint, to itself and to others. Each time counts as the square of its share
// of an objective, so a request that is nearly late is spared before one that has time in hand.
import type { Forecast } from "./forecast.ts";

export interface LatencyObjectives {
  ttftMs: number;
  tpotMs: number;
}

/** A running request is, on average, half done. */
const REMAINING_SHARE = 0.5;
/**
 * Some replies are very short, and one stall spoils their whole time between tokens. Only those that are about to
 * begin can still be among them. Without this, Mooncake's p99 between tokens was up to 1.6 times as long.
 * Their length is a share of the mean. Its floor keeps conversations in place where all replies are short.
 */
const SHORT_REPLIES = { weight: 0.5, share: 0.05, leastTokens: 10 };
/**
 * A long stall also counts by itself, as if spread over this many tokens, because it ruins the shorter of the running
 * replies. Fewer shortens the p99 between tokens of agents, and costs mixed fleets capacity.
 */
const STALL_TOKENS = 80;
/** Of an endpoint's usual arrivals, those taken to go elsewhere while it has a queue. Lower lengthens agents' p99s. */
const DIVERTED_SHARE = 0.5;

export function latencyCost(forecast: Forecast, outputTokens: number, objectives: LatencyObjectives): number {
  const { requests, queuedRequests, arrivalsPerMs, waitMs, prefillMs, ttftMs, tpotBeforeMs, tpotMs } =
    forecast;
  const tpotCost = (ms: number): number => (ms / objectives.tpotMs) ** 2;
  const slowedBy = (ms: number): number => tpotCost(tpotBeforeMs + ms) - tpotCost(tpotBeforeMs);

  const own = (ttftMs / objectives.ttftMs) ** 2 + tpotCost(tpotMs);
  const running = requests * slowedBy(prefillMs / outputTokens + REMAINING_SHARE * (tpotMs - tpotBeforeMs));
  const stalled = requests * tpotCost(prefillMs / STALL_TOKENS);
  const shortTokens = Math.max(SHORT_REPLIES.leastTokens, SHORT_REPLIES.share * outputTokens);
  const starting = SHORT_REPLIES.weight * queuedRequests * slowedBy(prefillMs / shortTokens);
  // Requests that follow their cache here wait for whatever is left of the queue when they come.
  const followersPerMs = (1 - DIVERTED_SHARE) * arrivalsPerMs;
  const arriving = (followersPerMs * ((waitMs + prefillMs) ** 3 - waitMs ** 3)) / 3 / objectives.ttftMs ** 2;
  return own + running + stalled + starting + arriving;
}
