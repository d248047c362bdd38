import type { EngineName } from "../../cluster/api/choices.ts";
import type { LoadSeries } from "./load.ts";
import type { SeriesSelector } from "./metrics-page.ts";

interface EngineProfile {
  metricsPort: number;
  series: LoadSeries;
}

const named = (...names: string[]): SeriesSelector[] => names.map((name) => ({ name, labels: {} }));

const vllm = {
  waiting: named("vllm:num_requests_waiting"),
  running: named("vllm:num_requests_running"),
  kvUsage: named("vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc"),
  cacheTokens: named("vllm:cache_config_info"),
  lora: named("vllm:lora_requests_info"),
  awake: [{ name: "vllm:engine_sleep_state", labels: { sleep_state: "awake" } }],
  generatedTokens: named("vllm:generation_tokens_total"),
  promptTokens: named("vllm:prompt_tokens_total"),
  totals: {
    cacheQueryTokens: named("vllm:prefix_cache_queries_total"),
    cacheHitTokens: named("vllm:prefix_cache_hits_total"),
    offloadedHitTokens: named("vllm:external_prefix_cache_hits_total"),
    firstTokenSeconds: named("vllm:time_to_first_token_seconds_sum"),
    firstTokens: named("vllm:time_to_first_token_seconds_count"),
    interTokenSeconds: named("vllm:inter_token_latency_seconds_sum"),
    interTokens: named("vllm:inter_token_latency_seconds_count"),
  },
} satisfies LoadSeries;

/** SGLang's own gateway rewrites the colon. */
const sglangNamed = (name: string): SeriesSelector[] => named(`sglang:${name}`, `sglang_${name}`);

/** Older releases lack the label, so any of their requests may be one that was not streamed. */
const sglangUnstreamed = (name: string): SeriesSelector[] =>
  sglangNamed(name).flatMap(({ name }) =>
    ["false", ""].map((value) => ({ name, labels: { is_streaming: value } })),
  );

const sglang = {
  waiting: sglangNamed("num_queue_reqs"),
  bootstrapping: sglangNamed("num_prefill_bootstrap_queue_reqs"),
  preallocating: sglangNamed("num_decode_prealloc_queue_reqs"),
  transferring: sglangNamed("num_decode_transfer_queue_reqs"),
  running: sglangNamed("num_running_reqs"),
  kvUsage: sglangNamed("token_usage"),
  cacheTokens: sglangNamed("cache_config_info"),
  blockSize: sglangNamed("page_size"),
  blocks: sglangNamed("num_pages"),
  promptTokens: sglangNamed("prompt_tokens_total"),
  totals: {
    cacheQueryTokens: sglangNamed("prompt_tokens_total"),
    cacheHitTokens: sglangNamed("cached_tokens_total"),
    offloadedHitTokens: [],
    firstTokenSeconds: sglangNamed("time_to_first_token_seconds_sum"),
    firstTokens: sglangNamed("time_to_first_token_seconds_count"),
    lateFirstTokenSeconds: sglangUnstreamed("time_to_first_token_seconds_sum"),
    lateFirstTokens: sglangUnstreamed("time_to_first_token_seconds_count"),
    interTokenSeconds: sglangNamed("inter_token_latency_seconds_sum"),
    interTokens: sglangNamed("inter_token_latency_seconds_count"),
    replies: sglangNamed("num_requests_total"),
    outputTokens: sglangNamed("generation_tokens_total"),
  },
} satisfies LoadSeries;

const dynamoNamed = (name: string): SeriesSelector[] =>
  named(`dynamo_component_${name}`, `dynamo_component_kvstats_${name}`);

// A Dynamo worker passes on the series of the engine inside it. Its own say less, so they come last.
const dynamo: LoadSeries = {
  waiting: [...vllm.waiting, ...sglang.waiting],
  bootstrapping: sglang.bootstrapping,
  preallocating: sglang.preallocating,
  transferring: sglang.transferring,
  running: [...vllm.running, ...sglang.running, ...named("dynamo_component_inflight_requests")],
  kvUsage: [...vllm.kvUsage, ...sglang.kvUsage, ...dynamoNamed("gpu_cache_usage_percent")],
  cacheTokens: [...vllm.cacheTokens, ...sglang.cacheTokens],
  lora: vllm.lora,
  blockSize: sglang.blockSize,
  blocks: [...sglang.blocks, ...dynamoNamed("total_blocks")],
  awake: vllm.awake,
  generatedTokens: vllm.generatedTokens,
  promptTokens: [...vllm.promptTokens, ...sglang.promptTokens],
  // It streams every reply from its engine, so no first token is late.
  totals: Object.fromEntries(
    (Object.keys(vllm.totals) as (keyof typeof vllm.totals)[]).map((figure) => [
      figure,
      [...vllm.totals[figure], ...sglang.totals[figure]],
    ]),
  ),
};

export const ENGINES: Record<EngineName, EngineProfile> = {
  vllm: { metricsPort: 8000, series: vllm },
  sglang: { metricsPort: 30000, series: sglang },
  dynamo: { metricsPort: 9090, series: dynamo },
};
