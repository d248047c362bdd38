import type { EngineName, MODES, Trustable } from "../../cluster/api/choices.ts";
import { type Logger, SILENT } from "../../core/log.ts";
import { type Rewrite, Rewriter } from "../admission/rewrites.ts";
import type { PoolConfig } from "../config/pool-config.ts";
import type { Picked, PickRequest, Refused } from "../pick.ts";
import { type EndpointSpec, inService } from "../pool/endpoint.ts";
import { EndpointPool } from "../pool/endpoint-pool.ts";
import type { ReadMetrics } from "../pool/scraper.ts";
import type { DecisionReport, PickerReport } from "../report/report.ts";
import type { Score } from "../scheduler/plugin.ts";
import { TokenizerService } from "../tokenizer/service.ts";
import type { TokenizerSettings } from "../tokenizer/settings.ts";
import { LLM_D_NAMES } from "./metrics/llm-d-names.ts";
import { MetricRegistry } from "./metrics/registry.ts";
import { requestMetrics } from "./metrics/requests.ts";
import { stateMetrics } from "./metrics/state.ts";
import { resolveOptions } from "./options.ts";
import type { Prompt } from "./prompt.ts";
import { Router } from "./router.ts";
import { reportOn } from "./state.ts";
import type { Telemetry } from "./telemetry.ts";

export interface PickerOptions {
  endpoints?: readonly (string | EndpointSpec)[];
  /** Defaults to `vllm`. */
  engine?: EngineName;
  /** Defaults to `aggregated`. It shapes the generated `config`. */
  mode?: (typeof MODES)[number];
  /** The engines' KV-cache block, in tokens. Defaults to 16. */
  blockSize?: number;
  /** Where Dynamo publishes cache events. */
  natsURL?: string;
  /**
   * The tokenizer to load; `{}` takes the one that the engines' metrics name. Without this or a `config`,
   * the picker compares prompts as text, downloads nothing and follows no cache events.
   */
  tokenizer?: TokenizerSettings;
  /** Where `HF_TOKEN`, `HF_ENDPOINT` and the like are read. Defaults to the process's environment. */
  env?: Readonly<Record<string, string | undefined>>;
  /** The content of a pool.yaml. Defaults to the one generated for an F5EPP. */
  config?: PoolConfig;
  /** Your own scorers, by name. Each joins the generated profile with weight 1, or is a plugin type for `config`. */
  scorers?: Readonly<Record<string, Score>>;
  /** How often each endpoint is scraped. Defaults to 50. */
  refreshMs?: number;
  /** Replaces the HTTP request for each endpoint's metrics. The picker then asks for no `/v1/models` either. */
  readMetrics?: ReadMetrics;
  /** For engines that want an API key for `/metrics`, `/v1/models` or rendering. It is never added to a request. */
  apiKey?: string;
  /** What requests may decide for themselves. By default neither is obeyed. */
  trust?: readonly Trustable[];
  /** The body bytes that may wait at each priority, where `config` sets no `maxBytes`. Defaults to 1 GB. */
  maxQueuedBytes?: number;
  /** The `name` label of the pool's metrics. */
  poolName?: string;
  logger?: Logger;
}

/** What the commands give a picker beyond an embedder's options. */
export interface HostedPickerOptions extends PickerOptions {
  telemetry?: Telemetry;
  /** Go on every metric, to tell this picker from others on the same page. */
  metricLabels?: Record<string, string>;
}

export interface HostedPicker extends Picker {
  pick(request: PickRequest, prompt?: Prompt): Promise<Picked | Refused>;
}

export interface Picker {
  pick(request: PickRequest): Promise<Picked | Refused>;
  /** Replaces the pool. Endpoints that stay keep what is known about them. */
  setEndpoints(endpoints: readonly (string | EndpointSpec)[]): void;
  /** Replaces the priority of each objective that `x-gateway-inference-objective` may name. */
  setPriorities(priorities: Readonly<Record<string, number>>): void;
  /** The priority that a request with these headers gets. */
  priorityOf(headers: NonNullable<PickRequest["headers"]>): number;
  /** Replaces the model rewrites. Give the oldest first. */
  setRewrites(rewrites: readonly Rewrite[]): void;
  /** Scrapes every endpoint now, and waits for the answers. */
  refresh(): Promise<void>;
  /** The picker's own metrics, as a Prometheus text page. */
  metrics(): Promise<string>;
  /** The state of the picker and of each endpoint. */
  report(): PickerReport;
  /** The latest decisions, newest first. */
  decisions(options?: { limit?: number }): DecisionReport[];
  /** The latest decision for a request id, while it is remembered. */
  decision(id: string): DecisionReport | undefined;
  /** Stops scraping, closes every connection and refuses the requests that wait. */
  close(): void;
}

/** A picker that listens on no socket: hand it a request, and it names the endpoint. */
export function createPicker(options: PickerOptions = {}): Picker {
  const picker = createHostedPicker(options);
  return { ...picker, pick: (request) => picker.pick(request) };
}

export function createHostedPicker(options: HostedPickerOptions): HostedPicker {
  const { poolName = "", env = process.env, logger = SILENT } = options;
  const setup = resolveOptions(options);
  const { engine, routing, refreshMs, events } = setup;

  const series = new MetricRegistry(options.metricLabels);
  const metrics = requestMetrics(series, poolName);
  const scrapeErrors = series.counter("epp_scrape_errors_total", "Failed reads of metrics.", ["reason"]);
  const tokenizer =
    setup.tokenizer &&
    new TokenizerService(setup.tokenizer, {
      logger,
      env,
      engine,
      apiKey: options.apiKey,
      pods: () => inService(pool.endpoints),
    });
  const pool: EndpointPool = new EndpointPool({
    index: setup.index,
    events,
    intervalMs: refreshMs,
    source: routing.settings.scrape,
    seriesFor: routing.seriesFor,
    readMetrics: options.readMetrics,
    apiKey: options.apiKey,
    profiles: routing.profiles,
    requiresStages: engine === "sglang",
    logger,
    onModel: (model) => tokenizer?.discovered(model),
    onFailure: (reason) => scrapeErrors.inc({ reason }),
  });
  const router = new Router({
    engine,
    routing,
    pool,
    tokenizer,
    metrics,
    telemetry: options.telemetry,
    trust: options.trust ?? [],
    maxQueuedBytes: options.maxQueuedBytes,
    logger,
  });

  const parts = { ...setup, poolName, pool, router, tokenizer, totals: metrics.totals };
  const startedAt = performance.now();
  const report = (): PickerReport => reportOn({ ...parts, startedAt });
  let scraped: PickerReport;
  stateMetrics(series, () => scraped);
  series.observed("epp_pool_demand", "Saturated endpoints that the work would fill.", ["name", "role"], () =>
    [...router.demand()].map(([role, demand]) => [[poolName, role], demand]),
  );

  pool.setEndpoints(options.endpoints ?? []);
  return {
    pick: (request, prompt) => router.pick(request, prompt),
    setEndpoints: (specs) => pool.setEndpoints(specs),
    setPriorities(priorities) {
      router.priorities = new Map(Object.entries(priorities));
    },
    priorityOf: (headers) => router.priorityOf(headers),
    setRewrites(rewrites) {
      router.rewriter = new Rewriter(rewrites);
    },
    refresh: () => pool.refresh(),
    metrics() {
      scraped = report();
      return series.text(LLM_D_NAMES);
    },
    report,
    decisions: ({ limit } = {}) => router.log.latest(limit),
    decision: (id) => router.log.find(id),
    close() {
      router.queue?.close();
      pool.close();
      tokenizer?.close();
    },
  };
}
