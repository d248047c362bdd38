const LABELS = 'engine="0",model_name="bench"';
const HISTOGRAMS = 25;
const BUCKETS = 25;

const range = (length: number): number[] => Array.from({ length }, (_, index) => index);

function family(name: string, type: string, samples: string[]): string {
  const lines = samples.map((rest) => `vllm:${name}${rest}\n`);
  return `# HELP vllm:${name} What it measures.\n# TYPE vllm:${name} ${type}\n${lines.join("")}`;
}

/** A metrics page of the size and shape of vLLM's: a few gauges, many histograms, and the cache's settings last. */
export function vllmPage(load: number): string {
  const gauges = ["num_requests_running", "num_requests_waiting", "kv_cache_usage_perc"];
  const histogram = [
    ...[...range(BUCKETS - 1), "+Inf"].map((bound) => `_bucket{${LABELS},le="${bound}"} 12345.0`),
    `_count{${LABELS}} 12345.0`,
    `_sum{${LABELS}} 67890.5`,
  ];
  const cache = `block_size="16",num_gpu_blocks="27000",${range(16).map((index) => `setting_number_${index}="None"`)}`;
  return [
    ...gauges.map((name) => family(name, "gauge", [`{${LABELS}} ${load}.0`])),
    ...range(HISTOGRAMS).map((index) => family(`request_histogram_${index}_seconds`, "histogram", histogram)),
    family("cache_config_info", "gauge", [`{${cache}} 1.0`]),
  ].join("");
}
