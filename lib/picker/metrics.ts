import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Decision } from "../scheduler/schedule.ts";
import { VERSION } from "../version.ts";
import type { TrackedEndpoint } from "./endpoint.ts";

/** Clients choose `model`, so only this many of their names become label values. */
const MAX_MODELS = 100;
const MAX_MODEL_LENGTH = 256;
const MODEL_LABELS = ["model_name", "target_model_name"];

/** The picker's Prometheus series. Those that upstream's picker also has keep its names. */
export class PickerMetrics {
  readonly #registry = new Registry();
  readonly #models = new Set<string>();
  readonly #requests = this.#counter("inference_objective_request_total", "Requests routed.", MODEL_LABELS);
  readonly #errors = this.#counter("inference_objective_request_error_total", "Requests refused.", [
    ...MODEL_LABELS,
    "error_code",
  ]);
  readonly #abstentions = this.#counter(
    "epp_scorer_abstentions_total",
    "Picks made without a scorer's say.",
    ["scorer", "reason"],
  );
  readonly #scrapeErrors = this.#counter(
    "epp_scrape_errors_total",
    "Failed reads of an endpoint's metrics.",
    ["reason"],
  );
  readonly #requestSeconds = new Histogram({
    name: "inference_objective_request_duration_seconds",
    help: "Time from a pick to the end of its response.",
    labelNames: MODEL_LABELS,
    buckets: [0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800],
    registers: [this.#registry],
  });
  readonly #pickSeconds = new Histogram({
    name: "inference_extension_scheduler_e2e_duration_seconds",
    help: "Time to read a prompt and pick its endpoint.",
    buckets: [0.00005, 0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1],
    registers: [this.#registry],
  });

  constructor(pool: string, endpoints: () => readonly TrackedEndpoint[]) {
    type Read = (endpoint: TrackedEndpoint) => number | undefined;
    const ofPool = (name: string, help: string, read: () => number | undefined): void =>
      this.#observed(name, help, ["name"], () => [[[pool], read()]]);
    const ofEach = (name: string, help: string, read: Read): void =>
      this.#observed(name, help, ["name", "model_server_pod"], () =>
        endpoints().map((endpoint) => [[pool, endpoint.name], read(endpoint)]),
      );
    const mean = (read: Read): number | undefined => {
      const known = endpoints().flatMap((endpoint) => read(endpoint) ?? []);
      return known.length > 0 ? known.reduce((sum, value) => sum + value) / known.length : undefined;
    };
    const waiting: Read = ({ load }) => load?.waiting;
    const kvUsage: Read = ({ load }) => load?.kvUsage;

    ofPool("inference_pool_ready_pods", "Endpoints in the pool.", () => endpoints().length);
    ofPool("inference_pool_average_queue_size", "Mean of the known queues.", () => mean(waiting));
    ofPool("inference_pool_average_kv_cache_utilization", "Mean of the known KV-cache use.", () =>
      mean(kvUsage),
    );
    ofEach("inference_pool_per_pod_queue_size", "Requests waiting at the endpoint.", waiting);
    ofEach("epp_endpoint_kv_cache_utilization", "Share of the endpoint's KV cache in use.", kvUsage);
    ofEach(
      "epp_endpoint_in_flight_requests",
      "Requests picked and not yet ended.",
      ({ inFlight }) => inFlight,
    );
    ofEach("epp_endpoint_picks_total", "Requests sent to the endpoint.", ({ picks }) => picks);
    ofEach("epp_endpoint_metrics_up", "1 while the endpoint's load is known.", ({ load }) => (load ? 1 : 0));

    this.#observed("epp_build_info", "The picker's version.", ["version"], () => [[[VERSION], 1]]);
    this.#observed("process_resident_memory_bytes", "Resident memory.", [], () => [
      [[], process.memoryUsage.rss()],
    ]);
    this.#observed("process_cpu_seconds_total", "User and system CPU time.", [], () => {
      const { user, system } = process.cpuUsage();
      return [[[], (user + system) / 1e6]];
    });
  }

  /** Returns what to call when the request ends. */
  picked(model: string, decision: Decision, startedAt: number): () => void {
    const labels = this.#modelLabels(model);
    const pickedAt = performance.now();
    this.#requests.inc(labels);
    this.#pickSeconds.observe((pickedAt - startedAt) / 1000);
    for (const vote of decision.votes) {
      if ("abstained" in vote) this.#abstentions.inc({ scorer: vote.scorer, reason: vote.abstained });
    }
    return () => this.#requestSeconds.observe(labels, (performance.now() - pickedAt) / 1000);
  }

  refused(model: string, code: string): void {
    this.#errors.inc({ ...this.#modelLabels(model), error_code: code });
  }

  scrapeFailed(reason: string): void {
    this.#scrapeErrors.inc({ reason });
  }

  text(): Promise<string> {
    return this.#registry.metrics();
  }

  #modelLabels(model: string): Record<string, string> {
    if (this.#models.size < MAX_MODELS && model.length <= MAX_MODEL_LENGTH) this.#models.add(model);
    const name = this.#models.has(model) ? model : "other";
    return { model_name: name, target_model_name: name };
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.#registry] });
  }

  /** A series computed when it is scraped: picks pay nothing for it, and a departed endpoint leaves no trace. */
  #observed(
    name: string,
    help: string,
    labelNames: string[],
    read: () => [string[], number | undefined][],
  ): void {
    const options = { name, help, labelNames, registers: [this.#registry], collect };
    const metric = name.endsWith("_total") ? new Counter(options) : new Gauge(options);
    function collect(): void {
      metric.reset();
      for (const [labels, value] of read()) if (value !== undefined) metric.labels(...labels).inc(value);
    }
  }
}
