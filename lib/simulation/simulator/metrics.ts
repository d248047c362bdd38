import type { EngineName } from "../../cluster/api/choices.ts";
import { workerIdOf } from "../../picker/engines/worker-id.ts";
import type { Engine } from "./engine.ts";

type Line = [name: string, value: number, labels?: string];

/** The engine's state under a real one's metric names. */
export function metricsPage(
  flavor: EngineName,
  engine: Engine,
  modelName: string,
  podName: string,
  asleep = false,
): string {
  const model = `model_name=${JSON.stringify(modelName)}`;
  if (flavor === "sglang")
    return render("sglang", `engine_type="unified",${model},tp_rank="0"`, sglang(engine));
  // A Dynamo worker adds its labels to those of the engine inside it.
  const worker = flavor === "dynamo" ? dynamoLabels(podName) : "";
  const labels = `${worker}engine="0",${model}`;
  const awake: Line = ["engine_sleep_state", Number(!asleep), `${labels},sleep_state="awake"`];
  return render("vllm", labels, [...vllm(engine), awake]);
}

function dynamoLabels(podName: string): string {
  return `dynamo_component="backend",dynamo_endpoint="generate",worker_id="${BigInt(workerIdOf(podName)).toString(16)}",`;
}

function vllm({ load, totals, model }: Engine): Line[] {
  const blocks = Math.floor(model.cacheTokens / model.blockSize);
  return [
    ["num_requests_running", load.running],
    ["num_requests_waiting", load.waiting],
    ["kv_cache_usage_perc", load.kvUsage],
    ["prefix_cache_queries_total", totals.promptTokens],
    ["prefix_cache_hits_total", totals.cachedTokens],
    ["prompt_tokens_total", totals.promptTokens],
    ["generation_tokens_total", totals.generatedTokens],
    ...latencies(totals),
    ["request_success_total", totals.finished],
    ["cache_config_info", 1, `block_size="${model.blockSize}",engine="0",num_gpu_blocks="${blocks}"`],
  ];
}

function sglang({ load, totals, model }: Engine): Line[] {
  return [
    ["num_running_reqs", load.running],
    ["num_queue_reqs", load.waiting],
    ["token_usage", load.kvUsage],
    ["prompt_tokens_total", totals.promptTokens],
    ["cached_tokens_total", totals.cachedTokens],
    ["generation_tokens_total", totals.generatedTokens],
    ...latencies(totals),
    ["num_requests_total", totals.finished],
    ["page_size", model.blockSize],
    ["num_pages", Math.floor(model.cacheTokens / model.blockSize)],
  ];
}

/** Only the parts of these histograms that a picker needs. */
function latencies({ firstTokens, firstTokenMs }: Engine["totals"]): Line[] {
  return [
    ["time_to_first_token_seconds_sum", firstTokenMs / 1000],
    ["time_to_first_token_seconds_count", firstTokens],
  ];
}

function render(prefix: string, labels: string, lines: readonly Line[]): string {
  return lines
    .map(([name, value, own = labels]) => {
      const type = name.endsWith("_total") ? "counter" : "gauge";
      return `# TYPE ${prefix}:${name} ${type}\n${prefix}:${name}{${own}} ${value}\n`;
    })
    .join("");
}
