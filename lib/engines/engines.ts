import type { EngineName } from "../api/choices.ts";
import type { LoadSeries } from "./load.ts";
import type { Series } from "./metrics-page.ts";

export interface Engine {
  metricsPort: number;
  series: LoadSeries;
}

const named = (...names: string[]): Series[] => names.map((name) => ({ name, labels: {} }));

const vllm = {
  waiting: named("vllm:num_requests_waiting"),
  running: named("vllm:num_requests_running"),
  kvUsage: named("vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc"),
  cacheTokens: named("vllm:cache_config_info"),
  lora: named("vllm:lora_requests_info"),
} satisfies LoadSeries;

/** SGLang's own gateway rewrites the colon. */
const sglangNamed = (name: string): Series[] => named(`sglang:${name}`, `sglang_${name}`);

const sglang = {
  waiting: sglangNamed("num_queue_reqs"),
  running: sglangNamed("num_running_reqs"),
  kvUsage: sglangNamed("token_usage"),
  cacheTokens: sglangNamed("cache_config_info"),
  blockSize: sglangNamed("page_size"),
  blocks: sglangNamed("num_pages"),
} satisfies LoadSeries;

const dynamoNamed = (name: string): Series[] =>
  named(`dynamo_component_${name}`, `dynamo_component_kvstats_${name}`);

// A Dynamo worker passes on the series of the engine inside it. Its own say less, so they come last.
const dynamo: LoadSeries = {
  waiting: [...vllm.waiting, ...sglang.waiting],
  running: [...vllm.running, ...sglang.running, ...named("dynamo_component_inflight_requests")],
  kvUsage: [...vllm.kvUsage, ...sglang.kvUsage, ...dynamoNamed("gpu_cache_usage_percent")],
  cacheTokens: [...vllm.cacheTokens, ...sglang.cacheTokens],
  lora: vllm.lora,
  blockSize: sglang.blockSize,
  blocks: [...sglang.blocks, ...dynamoNamed("total_blocks")],
};

export const ENGINES: Record<EngineName, Engine> = {
  vllm: { metricsPort: 8000, series: vllm },
  sglang: { metricsPort: 30000, series: sglang },
  dynamo: { metricsPort: 9090, series: dynamo },
};
