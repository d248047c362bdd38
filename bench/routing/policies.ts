import { generatePoolConfig } from "../../lib/picker/config/generate.ts";
import type { PoolConfig } from "../../lib/picker/config/pool-config.ts";
import { DELAYS, TRACE_BLOCK } from "./engine-model.ts";

/** A scorer that the replay supplies, so that ties fall at random as upstream's do, and the same way each run. */
export const COIN = "seeded-coin";

/** Upstream's default matches 256 blocks of vLLM's 16 tokens. */
const UPSTREAM_PREFIX_TOKENS = 256 * 16;

function weighted(weights: Record<string, number>, parameters: Record<string, object> = {}): PoolConfig {
  const scorers = Object.entries({ ...weights, [COIN]: 1e-9 });
  return {
    plugins: scorers.map(([type]) => ({ type, parameters: { ...parameters[type] } })),
    schedulingProfiles: [
      { name: "default", plugins: scorers.map(([pluginRef, weight]) => ({ pluginRef, weight })) },
    ],
  };
}

/** Every policy is a pool.yaml for this project's scheduler. */
export const POLICIES = {
  "round-robin": { plugins: [{ type: "max-score-picker" }] },
  "least-loaded": weighted({ "active-request-scorer": 1 }),
  "upstream-default": weighted(
    { "queue-scorer": 2, "kv-cache-utilization-scorer": 2, "prefix-cache-scorer": 3 },
    { "prefix-cache-scorer": { maxPrefixBlocksToMatch: UPSTREAM_PREFIX_TOKENS / TRACE_BLOCK } },
  ),
  // The weights of llm-d's guide to precise prefix-cache routing.
  "llm-d-precise": weighted({
    "precise-prefix-cache-scorer": 3,
    "kv-cache-utilization-scorer": 2,
    "queue-scorer": 2,
  }),
  default: generatePoolConfig({
    engine: "vllm",
    mode: "aggregated",
    blockSize: TRACE_BLOCK,
    refreshMs: DELAYS.scrapePeriod,
  }),
} satisfies Record<string, PoolConfig>;
