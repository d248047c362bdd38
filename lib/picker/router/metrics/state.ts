// The series that repeat the picker's report, so that a dashboard and doctor cannot disagree.
import { type EndpointReport, type PickerReport, PREFIX_LEVELS } from "../../report/report.ts";
import { mean } from "../../scheduler/ranking.ts";
import type { MetricRegistry } from "./registry.ts";

type Read<T> = (source: T) => number | undefined;

/** `report` is called for each series, so it should be cheap. */
export function stateMetrics(series: MetricRegistry, report: () => PickerReport): void {
  const ofPool = (name: string, help: string, read: Read<PickerReport>, label = "name"): void =>
    series.observed(name, help, [label], () => [[[report().pool], read(report())]]);
  const ofEach = (name: string, help: string, read: Read<EndpointReport>): void =>
    series.observed(name, help, ["name", "model_server_pod"], () =>
      report().endpoints.map((endpoint) => [[report().pool, endpoint.name], read(endpoint)]),
    );
  const by = (label: string, name: string, help: string, read: (report: PickerReport) => object): void =>
    series.observed(name, help, [label], () =>
      Object.entries(read(report())).map(([key, value]) => [[key], value]),
    );
  const average =
    (read: Read<EndpointReport>): Read<PickerReport> =>
    ({ endpoints }) => {
      const known = endpoints.flatMap((endpoint) => read(endpoint) ?? []);
      return known.length > 0 ? mean(known) : undefined;
    };

  ofPool("inference_pool_ready_pods", "Endpoints in the pool.", ({ endpoints }) => endpoints.length);
  ofPool(
    "inference_pool_average_queue_size",
    "Mean of the known queues.",
    average((e) => e.waiting),
  );
  ofPool(
    "inference_pool_average_running_requests",
    "Mean of the known batches.",
    average((e) => e.running),
  );
  ofPool(
    "inference_pool_average_kv_cache_utilization",
    "Mean of the known KV use.",
    average((e) => e.kvUsage),
  );
  ofPool(
    "inference_extension_flow_control_pool_saturation",
    "1 or more is saturated.",
    (r) => r.saturation,
    "inference_pool",
  );
  series.observed("inference_extension_prefix_indexer_size", "Blocks in the prefix index.", [], () => [
    [[], report().endpoints.reduce((sum, { indexedBlocks }) => sum + indexedBlocks, 0)],
  ]);
  series.observed(
    "inference_extension_scheduler_attempts_total",
    "Requests routed or refused.",
    ["status"],
    () => [
      [["success"], report().requests.routed],
      [["failure"], Object.values(report().requests.refused).reduce((sum, count) => sum + count, 0)],
    ],
  );

  ofEach("inference_pool_per_pod_queue_size", "Requests waiting at the endpoint.", (e) => e.waiting);
  ofEach("epp_endpoint_kv_cache_utilization", "Share of its KV cache in use.", (e) => e.kvUsage);
  ofEach("epp_endpoint_in_flight_requests", "Requests picked and not yet ended.", (e) => e.inFlight);
  ofEach("epp_endpoint_picks_total", "Requests sent to the endpoint.", (e) => e.picks);
  ofEach("epp_endpoint_metrics_up", "1 while its load is known.", (e) =>
    Number((e.waiting ?? e.running ?? e.kvUsage) !== undefined),
  );
  ofEach("epp_endpoint_events_up", "1 while its cache events can arrive.", ({ events: { state } }) =>
    state === "off" ? undefined : Number(state !== "connecting"),
  );

  const ofEachBy = (label: string, name: string, help: string, read: (e: EndpointReport) => object): void =>
    series.observed(name, help, ["name", "model_server_pod", label], () =>
      report().endpoints.flatMap((endpoint) =>
        Object.entries(read(endpoint)).map(([key, value]): [string[], number] => [
          [report().pool, endpoint.name, key],
          value,
        ]),
      ),
    );
  const seconds = (ms: number | undefined): number | undefined => ms && ms / 1000;
  const present = (trouble?: { reason: string }): object => (trouble ? { [trouble.reason]: 1 } : {});
  ofEach("epp_endpoint_responses_total", "Requests that have ended.", (e) => e.responses?.total);
  ofEachBy(
    "reason",
    "epp_endpoint_errors_total",
    "Those that ended badly.",
    (e) => e.responses?.errors ?? {},
  );
  ofEach("epp_endpoint_ttft_seconds", "Recent mean time to first token.", (e) =>
    seconds(e.responses?.ttftMs),
  );
  ofEach("epp_endpoint_inter_token_seconds", "Recent mean time between tokens.", (e) =>
    seconds(e.responses?.interTokenMs),
  );
  ofEach(
    "epp_endpoint_slowness_ratio",
    "Its time over its median peer's, for equal work.",
    (e) => e.speed?.slowness,
  );
  ofEachBy("reason", "epp_endpoint_ejected", "1 while it is ejected.", (e) => present(e.ejection));
  ofEach("epp_endpoint_ejections_total", "Times that it was ejected.", (e) => e.ejections);
  ofEach(
    "epp_endpoint_predicted_hit_ratio",
    "Recent share of prompt tokens believed cached.",
    (e) => e.audit?.predictedHitRate,
  );
  ofEach(
    "epp_endpoint_actual_hit_ratio",
    "Recent share that the engine found cached.",
    (e) => e.audit?.actualHitRate,
  );
  ofEachBy("reason", "epp_endpoint_predictions_off", "1 while the engine contradicts the picker.", (e) =>
    present(e.audit?.trouble),
  );

  ofPool("epp_prefix_prompt_tokens_total", "Prompt tokens routed.", (r) => r.prefix.promptTokens);
  ofPool("epp_prefix_cached_tokens_total", "Those believed to be cached.", (r) => r.prefix.cachedTokens);
  by("level", "epp_prefix_requests_total", "Requests, by what prefix affinity rested on.", ({ prefix }) =>
    Object.fromEntries(PREFIX_LEVELS.map((level) => [level, prefix.requestsByLevel[level] ?? 0])),
  );
  ofPool("epp_cache_events_total", "Cache events received.", (r) => r.events.received);
  by("reason", "epp_cache_events_dropped_total", "Cache events not used.", (r) => r.events.dropped);
  by(
    "reason",
    "epp_tokenizer_skipped_total",
    "Requests that were not tokenized.",
    (r) => r.tokenizer.skipped,
  );
  series.observed(
    "epp_tokenizer_state",
    "1 for the tokenizer's state, with why it failed.",
    ["state", "reason"],
    () => [[[report().tokenizer.state, report().tokenizer.trouble?.reason ?? ""], 1]],
  );
  series.observed(
    "epp_scorer_abstentions_total",
    "Picks made without a scorer's say.",
    ["scorer", "reason"],
    () =>
      report().scorers.flatMap(({ name, abstained }) =>
        Object.entries(abstained).map(([reason, count]): [string[], number] => [[name, reason], count]),
      ),
  );

  series.observed("epp_build_info", "The picker's version.", ["version"], () => [[[report().version], 1]]);
  series.observed("process_resident_memory_bytes", "Resident memory.", [], () => [
    [[], process.memoryUsage.rss()],
  ]);
  series.observed("process_cpu_seconds_total", "User and system CPU time.", [], () => {
    const { user, system } = process.cpuUsage();
    return [[[], (user + system) / 1e6]];
  });
}
