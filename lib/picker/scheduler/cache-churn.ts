import { DecayingSum } from "../../core/decaying-sum.ts";
import type { Endpoint } from "./plugin.ts";
import { mean } from "./ranking.ts";

/** For an engine that does not report the size of its cache. */
const ASSUMED_CACHE_TOKENS = 500_000;
/** Added to each endpoint's churn, because a cache that has not filled yet evicts nothing. */
const BASE_CHURN = 0.2;

/**
 * How fast each endpoint's cache is being overwritten. Sending new prompts where that is slowest makes all caches keep
 * a block about equally long, as one shared cache would, and fills a new pod first. Its clock is the share of the
 * pool's cache that has been written, so it follows the traffic however slow or fast that is.
 */
export class CacheChurn {
  readonly #written = new WeakMap<Endpoint, DecayingSum>();
  readonly #promptTokens = new DecayingSum(1);
  readonly #cachedTokens = new DecayingSum(1);
  #poolTokens = ASSUMED_CACHE_TOKENS;
  #clock = 0;

  /** The share of recent prompts' tokens that were cached, which says how much a cached block is worth. */
  get hitRate(): number {
    return this.#cachedTokens.sumAt(this.#clock) / (this.#promptTokens.sumAt(this.#clock) || 1);
  }

  /** How far each endpoint's churn is above the lowest, as a share of the mean. */
  excess(endpoints: readonly Endpoint[]): number[] {
    this.#poolTokens = endpoints.reduce((sum, endpoint) => sum + cacheTokensOf(endpoint), 0);
    const churns = endpoints.map(
      (endpoint) =>
        BASE_CHURN + (this.#written.get(endpoint)?.sumAt(this.#clock) ?? 0) / cacheTokensOf(endpoint),
    );
    const [lowest, usual] = [Math.min(...churns), mean(churns)];
    return churns.map((churn) => (churn - lowest) / usual);
  }

  sent(endpoint: Endpoint, promptTokens: number, cachedTokens: number): void {
    const written = promptTokens - cachedTokens;
    this.#clock += written / this.#poolTokens;
    this.#written.getOrInsertComputed(endpoint, () => new DecayingSum(1)).add(written, this.#clock);
    this.#promptTokens.add(promptTokens, this.#clock);
    this.#cachedTokens.add(cachedTokens, this.#clock);
  }
}

function cacheTokensOf({ load }: Endpoint): number {
  return load?.cacheTokens ?? ASSUMED_CACHE_TOKENS;
}
