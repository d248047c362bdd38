import type { EngineModel } from "../../lib/simulation/simulator/engine.ts";

/** The unit of a trace's `hash_ids`. No finer sharing is known, so it is the engines' block too. */
export const TRACE_BLOCK = 512;

// Llama 3.1 8B in BF16 on one H200, whose spare memory holds about a million tokens of its KV cache.
// The figures are worked out from the two's published sizes, and were not measured on a GPU.
const PARAMETERS = 8.03e9;
const LAYERS = 32;
const HIDDEN = 4096;
const KV_BYTES_PER_TOKEN = 128 * 1024;
const FLOPS = 989e12;
const BYTES_PER_SECOND = 4.8e12;
// Assumed: the shares of those peaks that an engine reaches, and the length of a typical context.
const COMPUTE_EFFICIENCY = 0.45;
const MEMORY_EFFICIENCY = 0.7;
const CONTEXT_TOKENS = 12_000;

const flopsPerToken: number = 2 * PARAMETERS + 4 * LAYERS * HIDDEN * CONTEXT_TOKENS;
const msToRead = (bytes: number): number => (1000 * bytes) / (BYTES_PER_SECOND * MEMORY_EFFICIENCY);

export const ENGINE_MODEL: EngineModel = {
  blockSize: TRACE_BLOCK,
  cacheTokens: 1_000_000,
  // vLLM's defaults for its API server on this class of GPU.
  maxRunning: 1024,
  prefillTokensPerStep: 8192,
  prefillTokensPerSecond: (FLOPS * COMPUTE_EFFICIENCY) / flopsPerToken,
  stepMs: msToRead(2 * PARAMETERS),
  stepMsPerSequence: msToRead(KV_BYTES_PER_TOKEN * CONTEXT_TOKENS),
};

/** How late the picker learns things, in milliseconds. */
export const DELAYS = { scrapePeriod: 50, scrape: 10, event: 20, response: 1 } as const;
