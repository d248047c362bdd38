import type { EngineModel } from "../simulator/engine.ts";

// Llama 3.1 8B in BF16 on one H200, whose spare memory holds about a million tokens of its KV cache.
// The figures are worked out from the two's published sizes, and were not measured on a GPU.
const PARAMETERS = 8.03e9;
const LAYERS = 32;
const HIDDEN = 4096;
const KV_BYTES_PER_TOKEN = 128 * 1024;
const FLOPS = 989e12;
const BYTES_PER_SECOND = 4.8e12;
// Assumed: the shares of those peaks that an engine reaches.
const COMPUTE_EFFICIENCY = 0.45;
const MEMORY_EFFICIENCY = 0.7;

const tokensPerSecond: number = (FLOPS * COMPUTE_EFFICIENCY) / (2 * PARAMETERS);
const msToRead = (bytes: number): number => (1000 * bytes) / (BYTES_PER_SECOND * MEMORY_EFFICIENCY);

/** A replay's engines take their block size from the trace, since no finer sharing is known. */
export type PodModel = Omit<EngineModel, "blockSize"> & {
  /** A request's fixed time outside the engine's steps, such as on the network. */
  overheadMs?: number;
  /** The whole prompt is tokenized, cached or not, before the scheduler sees it. */
  tokenizeTokensPerSecond: number;
};

export const DEFAULT_POD: PodModel = {
  cacheTokens: 1_000_000,
  // vLLM's defaults for its API server on this class of GPU.
  maxRunning: 1024,
  prefillTokensPerStep: 8192,
  asyncScheduling: true,
  prefillTokensPerSecond: tokensPerSecond,
  prefillHalvingTokens: (2 * PARAMETERS) / (4 * LAYERS * HIDDEN),
  stepMs: msToRead(2 * PARAMETERS),
  stepMsPerSequence: 1000 / tokensPerSecond,
  stepMsPerContextToken: msToRead(KV_BYTES_PER_TOKEN),
  // As measured of vLLM's Python server on one core.
  tokenizeTokensPerSecond: 300_000,
};

/** The same engine, with every step `factor` times longer. */
export function slower(model: PodModel, factor: number): PodModel {
  return {
    ...model,
    prefillTokensPerSecond: model.prefillTokensPerSecond / factor,
    stepMs: model.stepMs * factor,
    stepMsPerSequence: model.stepMsPerSequence * factor,
    stepMsPerContextToken: model.stepMsPerContextToken * factor,
  };
}

/**
 * One engine with all of the fleet's memory and speed, and so with no routing to get wrong. Each pod still reads
 * its weights in every step. The pods are taken to differ only by a factor of speed.
 */
export function pooled(fleet: readonly PodModel[]): PodModel {
  const [first] = fleet as [PodModel];
  const total = (read: (model: PodModel) => number): number => fleet.reduce((sum, pod) => sum + read(pod), 0);
  const model = slower(first, first.prefillTokensPerSecond / total((pod) => pod.prefillTokensPerSecond));
  return {
    ...model,
    stepMs: model.stepMs * fleet.length,
    cacheTokens: total((pod) => pod.cacheTokens),
    maxRunning: total((pod) => pod.maxRunning),
    prefillTokensPerStep: total((pod) => pod.prefillTokensPerStep),
  };
}
