// The series that each request adds to. Those that upstream's picker also has keep its names.
import { exponentialBuckets, type Histogram } from "prom-client";
import type { Release } from "../../admission/flow-control.ts";
import type { Outcome, Refusal } from "../../pick.ts";
import type { InFlightRequest } from "../../pool/in-flight-request.ts";
import type { PrefixLevel } from "../../report/report.ts";
import type { Prefix } from "../../scheduler/plugin.ts";
import { labelLimiter, type MetricRegistry } from "./registry.ts";

const MODELS = ["model_name", "target_model_name"];
const FLOW = ["fairness_id", "priority", "inference_pool", ...MODELS];

const SECONDS = [
  0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 1, 1.5, 2, 3, 5, 10, 20, 30, 60, 120, 300, 600, 1800,
];
const PICK_SECONDS = [0.00005, 0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1];
const TOKEN_SECONDS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10];
const BYTES = exponentialBuckets(64, 2, 21);
const TOKENS = [1, ...exponentialBuckets(8, 2, 18)];
const SHARES = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1];

const QUEUE_OUTCOMES: Record<Release, string> = {
  dispatched: "Dispatched",
  full: "RejectedCapacity",
  expired: "EvictedTTL",
  cancelled: "EvictedContextCancelled",
};

/** Records one request's metrics. The methods are in the order that they are called. */
export interface Meter {
  rewritten(rewrite: string): void;
  queued(ticket: { flow: string; priority: number; bytes: number }, turn: Release | Promise<Release>): void;
  refused(refusal: Refusal): void;
  picked(inFlight: InFlightRequest, prefix: Prefix | undefined, bodyBytes: number): void;
  firstByte(): void;
  done(outcome: Outcome): void;
}

/** The running totals that the read-only API repeats. */
export interface Totals {
  routed: number;
  inFlight: number;
  refused: Record<string, number>;
  promptTokens: number;
  cachedTokens: number;
  level: PrefixLevel | undefined;
  requestsByLevel: Record<string, number>;
  /** By profile, scorer and reason. */
  abstentions: Map<string, Map<string, Record<string, number>>>;
}

/** A model's name, and whether the pool serves it, if that is known. */
export type ModelLabel = { name: string; isServed: boolean | undefined };

export interface RequestMetrics {
  totals: Totals;
  meter(model: ModelLabel, target: ModelLabel, startedAt: number, tenant: string): Meter;
}

export function requestMetrics(series: MetricRegistry, pool: string): RequestMetrics {
  const histogram = (name: string, help: string, buckets: number[]): Histogram =>
    series.histogram(`inference_objective_${name}`, help, buckets, MODELS);
  const requests = series.counter("inference_objective_request_total", "Requests routed.", MODELS);
  const errors = series.counter("inference_objective_request_error_total", "Requests refused or failed.", [
    ...MODELS,
    "error_code",
  ]);
  const running = series.gauge("inference_objective_running_requests", "Requests in flight.", ["model_name"]);
  const seconds = histogram("request_duration_seconds", "Time to the end of the response.", SECONDS);
  const firstToken = histogram(
    "request_ttft_seconds",
    "Time to the first byte of the response's body.",
    SECONDS,
  );
  const perToken = histogram(
    "normalized_time_per_output_token_seconds",
    "Duration over output tokens.",
    TOKEN_SECONDS,
  );
  const interToken = series.histogram(
    "llm_d_epp_request_streaming_tpot_seconds",
    "Mean time between a streamed response's tokens.",
    TOKEN_SECONDS,
    MODELS,
  );
  const requestBytes = histogram("request_sizes", "Bytes in the request's body.", BYTES);
  const responseBytes = histogram("response_sizes", "Bytes in the response's body.", BYTES);
  const inputTokens = histogram("input_tokens", "Prompt tokens, by the engine's count.", TOKENS);
  const outputTokens = histogram("output_tokens", "Output tokens, by the engine's count.", TOKENS);
  const cachedTokens = histogram(
    "prompt_cached_tokens",
    "Prompt tokens that the engine found cached.",
    TOKENS,
  );

  const extension = (name: string): string => `inference_extension_${name}`;
  const pickSeconds = series.histogram(
    extension("scheduler_e2e_duration_seconds"),
    "Time to read, tokenize and schedule a request, without its time in the queue.",
    PICK_SECONDS,
  );
  const hitRatio = series.histogram(
    extension("prefix_indexer_hit_ratio"),
    "Share of each prompt believed to be cached where it went.",
    SHARES,
  );
  const rewrites = series.counter(extension("model_rewrite_decisions_total"), "Models rewritten.", [
    "model_rewrite_name",
    "model_name",
    "target_model",
  ]);
  const queueSize = series.gauge(extension("flow_control_queue_size"), "Requests that wait.", FLOW);
  const queueBytes = series.gauge(extension("flow_control_queue_bytes"), "Bytes that wait.", FLOW);
  const queueSeconds = series.histogram(
    extension("flow_control_request_queue_duration_seconds"),
    "Time in the queue.",
    SECONDS,
    [...FLOW, "outcome"],
  );
  const stages = series.counter("epp_stage_picks_total", "Requests with a prefill or encode endpoint.", [
    "stage",
  ]);
  const fallbacks = series.counter("epp_fallbacks_total", "Requests that a fallback endpoint served.");
  const tenantTokens = series.counter(
    "epp_tenant_tokens_total",
    "Tokens by the engine's count. Cached tokens are part of the input.",
    ["tenant", "type"],
  );

  const boundedTenants = labelLimiter(1000);
  // Names that cannot be checked have their own allowance, so they never crowd out those that are served.
  const servedModels = labelLimiter(100);
  const uncheckedModels = labelLimiter(100);
  const boundedFlows = labelLimiter(200);
  const totals: Totals = {
    routed: 0,
    inFlight: 0,
    refused: {},
    promptTokens: 0,
    cachedTokens: 0,
    level: undefined,
    requestsByLevel: {},
    abstentions: new Map(),
  };

  function countTokens(name: string, usage: NonNullable<Outcome["usage"]>): void {
    const [tenant] = boundedTenants(name);
    const counts = { input: usage.inputTokens, cached: usage.cachedTokens, output: usage.outputTokens };
    for (const [type, count = 0] of Object.entries(counts))
      if (count > 0 && Number.isFinite(count)) tenantTokens.inc({ tenant, type }, count);
  }

  function meter(model: ModelLabel, target: ModelLabel, startedAt: number, tenant: string): Meter {
    const bounded =
      model.isServed === undefined || target.isServed === undefined ? uncheckedModels : servedModels;
    const label = ({ name, isServed }: ModelLabel): string => (isServed === false && name ? "other" : name);
    const [model_name, target_model_name] = bounded(label(model), label(target));
    const labels = { model_name, target_model_name };
    const elapsed = (): number => (performance.now() - startedAt) / 1000;
    let queuedSeconds = 0;
    let firstByteSeconds = Number.NaN;
    let chosen: string | undefined;
    return {
      rewritten: (name) =>
        rewrites.inc({ model_rewrite_name: name, model_name, target_model: target_model_name }),
      queued({ flow, priority, bytes }, turn) {
        const [fairness_id] = boundedFlows(flow, model_name, target_model_name);
        const inFlow = { ...labels, fairness_id, priority, inference_pool: pool };
        const left = (release: Release): void =>
          queueSeconds.observe({ ...inFlow, outcome: QUEUE_OUTCOMES[release] }, queuedSeconds);
        if (!(turn instanceof Promise)) return left(turn);
        const before = elapsed();
        queueSize.inc(inFlow);
        queueBytes.inc(inFlow, bytes);
        void turn.then((release) => {
          queuedSeconds = elapsed() - before;
          queueSize.dec(inFlow);
          queueBytes.dec(inFlow, bytes);
          left(release);
        });
      },
      refused({ code }) {
        add(totals.refused, code);
        errors.inc({ ...labels, error_code: code });
      },
      picked(inFlight, prefix, bodyBytes) {
        chosen = inFlight.scheduled.destination.winner.address;
        countPick(totals, inFlight, prefix);
        requests.inc(labels);
        running.inc({ model_name });
        requestBytes.observe(labels, bodyBytes);
        pickSeconds.observe(elapsed() - queuedSeconds);
        if (prefix) hitRatio.observe(inFlight.cachedTokens / prefix.promptTokens);
        for (const stage in inFlight.scheduled.stages) stages.inc({ stage });
      },
      firstByte() {
        firstByteSeconds = elapsed();
        firstToken.observe(labels, firstByteSeconds);
      },
      done({ status = 200, usage, servedBy = chosen, ...outcome }) {
        totals.inFlight--;
        running.dec({ model_name });
        if (servedBy !== chosen) fallbacks.inc();
        if (status >= 400 || outcome.streamError) errors.inc({ ...labels, error_code: "ModelServerError" });
        if (usage) countTokens(tenant, usage);
        if (outcome.unobserved || outcome.cancelled) return;
        seconds.observe(labels, elapsed());
        // A histogram throws on anything else, such as the NaN of a missing content-length.
        const observe = (into: Histogram, value: number | undefined): void => {
          if (Number.isFinite(value)) into.observe(labels, value as number);
        };
        observe(responseBytes, outcome.responseBytes);
        observe(inputTokens, usage?.inputTokens);
        observe(cachedTokens, usage?.cachedTokens);
        observe(outputTokens, usage?.outputTokens);
        const tokens = usage?.outputTokens || outcome.chunks || 0;
        if (tokens > 1) observe(interToken, (elapsed() - firstByteSeconds) / (tokens - 1));
        observe(perToken, elapsed() / (usage?.outputTokens ?? 0));
      },
    };
  }
  return { totals, meter };
}

function countPick(totals: Totals, inFlight: InFlightRequest, prefix: Prefix | undefined): void {
  totals.routed++;
  totals.inFlight++;
  if (prefix) {
    totals.promptTokens += prefix.promptTokens;
    totals.cachedTokens += inFlight.cachedTokens;
    totals.level = prefix.level;
    add(totals.requestsByLevel, prefix.level);
  }
  for (const { profile, decision } of [
    inFlight.scheduled.destination,
    ...Object.values(inFlight.scheduled.stages),
  ]) {
    for (const vote of decision.votes) {
      if (!("abstained" in vote)) continue;
      add(totals.abstentions.getOrInsert(profile, new Map()).getOrInsert(vote.scorer, {}), vote.abstained);
    }
  }
}

function add(counts: Record<string, number>, key: string): void {
  counts[key] = (Object.hasOwn(counts, key) ? (counts[key] as number) : 0) + 1;
}
