import type { EngineName } from "../api/choices.ts";
import type { LoadSeries } from "./load.ts";
import type { Series } from "./metrics-page.ts";

export interface Engine {
  metricsPort: number;
  series: LoadSeries;
}

const named = (...names: string[]): Series[] => names.map((name) => ({ name, labels: {} }));

const vllm: LoadSeries = {
  waiting: named("vllm:num_requests_waiting"),
  running: named("vllm:num_requests_running"),
  kvUsage: named("vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc"),
  cacheTokens: named("vllm:cache_config_info"),
};

const sglang: LoadSeries = {
  waiting: named("sglang:num_queue_reqs"),
  running: named("sglang:num_running_reqs"),
  kvUsage: named("sglang:token_usage"),
  cacheTokens: named("sglang:cache_config_info"),
};

// A Dynamo worker passes on the series of the engine inside it.
const dynamo: LoadSeries = {
  waiting: [...vllm.waiting, ...sglang.waiting],
  running: [...vllm.running, ...sglang.running],
  kvUsage: [...vllm.kvUsage, ...sglang.kvUsage],
  cacheTokens: [...vllm.cacheTokens, ...sglang.cacheTokens],
};

export const ENGINES: Record<EngineName, Engine> = {
  vllm: { metricsPort: 8000, series: vllm },
  sglang: { metricsPort: 30000, series: sglang },
  dynamo: { metricsPort: 9090, series: dynamo },
};
