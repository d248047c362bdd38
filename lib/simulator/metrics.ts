import type { Engine } from "./engine.ts";

/** The engine's state under vLLM's metric names. */
export function vllmMetrics({ load, totals, model }: Engine, modelName: string): string {
  const labels = `engine="0",model_name=${JSON.stringify(modelName)}`;
  const cacheConfig = `block_size="${model.blockSize}",engine="0",num_gpu_blocks="${Math.floor(model.cacheTokens / model.blockSize)}"`;
  const series: [name: string, value: number, labels?: string][] = [
    ["num_requests_running", load.running],
    ["num_requests_waiting", load.waiting],
    ["kv_cache_usage_perc", load.kvUsage],
    ["prefix_cache_queries_total", totals.promptTokens],
    ["prefix_cache_hits_total", totals.cachedTokens],
    ["prompt_tokens_total", totals.promptTokens],
    ["generation_tokens_total", totals.generatedTokens],
    ["request_success_total", totals.finished],
    ["cache_config_info", 1, cacheConfig],
  ];
  return series
    .map(([name, value, own = labels]) => {
      const type = name.endsWith("_total") ? "counter" : "gauge";
      return `# TYPE vllm:${name} ${type}\nvllm:${name}{${own}} ${value}\n`;
    })
    .join("");
}
