// The harm that a request does at an endpoint, to itself and to others. A time counts by its share of an objective,
// mostly squared, so a request that is nearly late is spared before one that has time in hand.
import type { Forecast } from "./forecast.ts";

export interface LatencyObjectives {
  ttftMs: number;
  tpotMs: number;
}

/**
 * Being late has a price of its own, so a fast pod goes to a prompt that it can save, before a longer one that is late
 * anywhere. The linear weight makes short waits count, and the squared one bounds the longest.
 */
const FIRST_TOKEN_WEIGHTS = { late: 25, linear: 2.5, squared: 0.5 };
/** A first token that is predicted 16% past its objective is then late nine times in ten. */
const LATENESS_STEEPNESS = 15;
/** Higher evens out the pods' times between tokens, and lengthens the slowest first tokens of a mixed fleet. */
const OWN_TPOT_WEIGHT = 3;
/** A running request is, on average, half done. */
const REMAINING_SHARE = 0.5;
/**
 * Some replies are very short, and one stall spoils their whole time between tokens. Only those that are about to
 * begin can still be among them. Without this, Mooncake's p99 between tokens is up to a third longer.
 * Their length is a share of the mean. Its floor keeps conversations in place where all replies are short.
 */
const SHORT_REPLIES = { share: 0.05, leastTokens: 10 };
/** Their stall is not squared, because a reply is spoiled only once. */
const STARTING_WEIGHT = 2;
/**
 * A long stall also counts by itself, as if spread over this many tokens, because it ruins the shorter of the running
 * replies. Fewer shortens the p99 between tokens of agents, and costs mixed fleets capacity.
 */
const STALL_TOKENS = 50;

export function latencyCost(forecast: Forecast, outputTokens: number, objectives: LatencyObjectives): number {
  const { requests, queuedRequests, arrivalsPerMs, waitMs, prefillMs, ttftMs, tpotBeforeMs, tpotMs } =
    forecast;
  const tpotCost = (ms: number): number => (ms / objectives.tpotMs) ** 2;

  const own = firstTokenCost(ttftMs / objectives.ttftMs) + OWN_TPOT_WEIGHT * tpotCost(tpotMs);
  const addedMs = prefillMs / outputTokens + REMAINING_SHARE * (tpotMs - tpotBeforeMs);
  const running = requests * (tpotCost(tpotBeforeMs + addedMs) - tpotCost(tpotBeforeMs));
  // Prompts that are computed one after another make one stall.
  const stalled =
    requests * (tpotCost((waitMs + prefillMs) / STALL_TOKENS) - tpotCost(waitMs / STALL_TOKENS));
  const shortTokens = Math.max(SHORT_REPLIES.leastTokens, SHORT_REPLIES.share * outputTokens);
  const starting = (STARTING_WEIGHT * queuedRequests * prefillMs) / shortTokens / objectives.tpotMs;
  // Requests that follow their cache here wait for whatever is left of the queue when they come.
  const arriving = (arrivalsPerMs * ((waitMs + prefillMs) ** 3 - waitMs ** 3)) / 3 / objectives.ttftMs ** 2;
  return own + running + stalled + starting + arriving;
}

function firstTokenCost(share: number): number {
  const { late, linear, squared } = FIRST_TOKEN_WEIGHTS;
  const chanceOfLate = 1 / (1 + share ** -LATENESS_STEEPNESS);
  return late * chanceOfLate + linear * share + squared * share ** 2;
}

/** What a millisecond costs a first token that has time in hand. */
export function waitPrice({ ttftMs }: LatencyObjectives): number {
  return FIRST_TOKEN_WEIGHTS.linear / ttftMs;
}

/**
 * What a unit of prefill costs an endpoint's running requests: the slope of their cost, halved because they are
 * half done.
 */
export function prefillPrice(
  { speed, requests, tpotBeforeMs }: Forecast,
  outputTokens: number,
  { tpotMs }: LatencyObjectives,
): number {
  const slope = (2 * tpotBeforeMs) / tpotMs ** 2;
  return (REMAINING_SHARE * requests * slope * speed.prefillMs(1)) / outputTokens;
}
