import { percentile } from "../../core/percentile.ts";

/** How far into a prompt attention doubles a token's cost. Dense models of 8 to 70 billion parameters are near this. */
const ATTENTION_TOKENS = 32_768;

/** The work of computing a prompt from token `start` up to `end`, where one at its very start counts 1. */
export function prefillWork(start: number, end: number): number {
  return (end - start) * (1 + (start + end) / 2 / ATTENTION_TOKENS);
}

/** What an engine did in some stretch of time. `requests` and `contextTokens` are the means of its batch. */
export interface EngineWork {
  prefillWork: number;
  steps: number;
  requests: number;
  contextTokens: number;
  /** Of the request that was timed, if that time covers its tokenizing. */
  promptTokens?: number;
}

/**
 * Milliseconds for a unit of prefill, for a step, for each request and context token in a step, for a request's way
 * to the engine and back, and to tokenize a token. They are a small model's on one GPU.
 */
const PRIOR_MS = [1 / 15, 5, 0.1, 5e-5, 10, 0.002] as const;
/** The CPU tokenizes, so a slow GPU says nothing about this cost. */
const TOKENIZING = 5;
/** No cost moves further than this factor from its prior, whatever is measured. */
const MAX_FACTOR = 10_000;
/** The prior's doubt, as variances of logarithms: that all costs are off by one factor, and that each is by its own. */
const DOUBT = { shared: 1, own: 0.5 };
/** The share of that doubt that comes back, so that the estimate can follow an engine that changes. */
const DRIFT = { perSample: 2e-4, perMs: 1e-6 };
/** One measurement is taken to be off by about 30%. */
const NOISE = 0.09;
/** A measurement counts for at most this many standard deviations, so that a slow reader or a pause moves little. */
const MAX_SURPRISE = 2;
/** The weight of one measurement in the mean of recent work. */
const RECENT_WEIGHT = 0.1;
/** More outlast a longer run of cache misses, and show a change of speed later. */
const MEASUREMENTS_KEPT = 64;
/** Added to both sides of a comparison, so that a longer network path is not taken for a slower engine. */
const NETWORK_SLACK_MS = 10;

/**
 * An engine's speed, learned from how long its requests take. A step's time is taken to be linear in its prefill
 * work, its requests and their context. The costs are fitted by a Kalman filter on their logarithms, which keeps
 * them positive, and lets a few samples show that a pod is slower in all of them.
 */
export class EngineSpeed {
  samples = 0;
  learnedAt = Number.NEGATIVE_INFINITY;
  readonly #costs: [number, number, number, number, number, number] = [...PRIOR_MS];
  readonly #covariance: number[][] = PRIOR_MS.map((_, i) => PRIOR_MS.map((_, j) => doubt(i, j)));
  /** The mean of what recent measurements covered, each scaled to a millisecond. */
  readonly #recentAmounts: number[] = PRIOR_MS.map(() => 0);
  readonly #latest: { amounts: number[]; tookMs: number }[] = [];

  get overheadMs(): number {
    return this.#costs[4];
  }

  /** An engine tokenizes the whole prompt, which may take far longer than to compute what its cache lacks. */
  tokenizingMs(promptTokens: number): number {
    return this.#costs[TOKENIZING] * promptTokens;
  }

  prefillMs(work: number): number {
    return this.#costs[0] * work;
  }

  /** How many times longer a prefill may really take, at three standard deviations. About 40 before any measurement. */
  get prefillDoubt(): number {
    return Math.exp(3 * Math.sqrt(this.#covariance[0]?.[0] ?? 0));
  }

  /** What a batch adds to a step. */
  batchMs(requests: number, contextTokens: number): number {
    return this.#costs[2] * requests + this.#costs[3] * contextTokens;
  }

  /** A step with no prefill in it. */
  stepMs(requests: number, contextTokens: number): number {
    return this.#costs[1] + this.batchMs(requests, contextTokens);
  }

  /**
   * How many times as long as `other` it takes over its own recent work. Single costs cannot be compared, because
   * work that never varies can be explained by many.
   */
  slownessAgainst(other: EngineSpeed): number {
    return dot(this.#recentAmounts, this.#costs) / dot(this.#recentAmounts, other.#costs);
  }

  /** The same by the median of its latest measurements, which is steadier, and too costly for each pick. */
  measuredAgainst(other: EngineSpeed): number {
    const ratios = this.#latest.map(
      ({ amounts, tookMs }) => (tookMs + NETWORK_SLACK_MS) / (dot(amounts, other.#costs) + NETWORK_SLACK_MS),
    );
    return percentile(ratios, 50);
  }

  learn(work: EngineWork, tookMs: number, at: number): void {
    const { prefillWork, steps, requests, contextTokens, promptTokens = 0 } = work;
    const amounts = [prefillWork, steps, steps * requests, steps * contextTokens, 1, promptTokens];
    const predictedMs = dot(amounts, this.#costs);
    const error = Math.log(tookMs / predictedMs);
    if (!Number.isFinite(error)) return;
    this.#drift(DRIFT.perSample + DRIFT.perMs * (at - this.learnedAt));
    this.#latest[this.samples++ % MEASUREMENTS_KEPT] = { amounts, tookMs };
    this.learnedAt = at;
    for (const [i, mean] of this.#recentAmounts.entries())
      this.#recentAmounts[i] = mean + RECENT_WEIGHT * ((amounts[i] as number) / predictedMs - mean);

    const shares = this.#costs.map((cost, i) => (cost * (amounts[i] as number)) / predictedMs);
    const gains = this.#covariance.map((row) => dot(row, shares));
    const variance = NOISE + dot(gains, shares);
    const limit = MAX_SURPRISE * Math.sqrt(variance);
    const correction = Math.max(-limit, Math.min(limit, error)) / variance;
    for (const [i, gain] of gains.entries()) {
      const prior = PRIOR_MS[i] as number;
      const cost = (this.#costs[i] as number) * Math.exp(gain * correction);
      this.#costs[i] = Math.max(prior / MAX_FACTOR, Math.min(prior * MAX_FACTOR, cost));
      const row = this.#covariance[i] as number[];
      for (const [j, other] of gains.entries()) row[j] = (row[j] as number) - (gain * other) / variance;
    }
  }

  /** Moves the doubt back toward the prior's, and never past it. */
  #drift(amount: number): void {
    const share = Math.min(1, amount);
    for (const [i, row] of this.#covariance.entries())
      for (const [j, value] of row.entries()) row[j] = value + share * (doubt(i, j) - value);
  }
}

function doubt(i: number, j: number): number {
  if (i === j) return DOUBT.shared + DOUBT.own;
  return i === TOKENIZING || j === TOKENIZING ? 0 : DOUBT.shared;
}

function dot(a: readonly number[], b: readonly number[]): number {
  return a.reduce((sum, value, i) => sum + value * (b[i] as number), 0);
}
