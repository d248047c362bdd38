// What embedders see of the picker.
import type { Rewrite } from "../admission/rewrites.ts";
import type { EngineName, MODES } from "../api/choices.ts";
import type { PoolConfig } from "../config/pool-config.ts";
import type { Logger } from "../log.ts";
import type { DecisionReport, PickerReport } from "../report/report.ts";
import type { Score } from "../scheduler/plugin.ts";
import type { Decision } from "../scheduler/schedule.ts";
import type { EndpointSpec } from "./endpoint.ts";
import type { ReadMetrics } from "./scraper.ts";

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
  tokenizer?: { name?: string; source?: "huggingface" | "local"; path?: string };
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
  /** The `name` label of the pool's metrics. */
  poolName?: string;
  logger?: Logger;
}

export interface PickRequest {
  /** The HTTP request's body. Without one, the pick is by load alone. */
  body?: string | Uint8Array;
  /** With lower-case names. */
  headers?: Readonly<Record<string, string | undefined>>;
  /** If given, only endpoints with one of these IP addresses are considered. A port is ignored. */
  subset?: readonly string[];
  /** Takes the request out of the flow-control queue. */
  signal?: AbortSignal;
}

/** What became of a request. Whatever is not known may be left out. */
export interface Outcome {
  status?: number;
  usage?: { inputTokens?: number; outputTokens?: number; cachedTokens?: number };
  responseBytes?: number;
  /** The address that answered, which may be a fallback. */
  servedBy?: string;
  /** The pieces that a streamed body came in. They stand in for tokens where there is no usage. */
  chunks?: number;
  /** The response began well and then failed: it held an error event, or its connection broke. */
  streamError?: boolean;
  /** It ended early, and the client may be why. */
  cancelled?: boolean;
  /** The gateway will show no response, so the engine's own counts stand in for this request. */
  unobserved?: boolean;
}

export interface Picked {
  ok: true;
  /** Where to send the request: `IP:PORT`. */
  address: string;
  /** Where to try next. Empty unless the profile's picker has a `maxNumOfEndpoints` above 1. */
  fallbacks: string[];
  /** To set on the request. */
  headers: Record<string, string>;
  /** To send instead of the client's, if a rewrite or the engine needs a field changed. */
  body?: Uint8Array;
  /** To set on the response. */
  responseHeaders: Record<string, string>;
  decision: Decision;
  /** Call when the response's body begins. It tells the picker that the prompt has been computed. */
  firstByte(): void;
  /** Call when the response ends or fails. Until then the request counts as in flight. */
  done(outcome?: Outcome): void;
}

export interface Refused {
  ok: false;
  /** The HTTP status to answer with. */
  status: number;
  code: string;
  message: string;
}

export interface Picker {
  pick(request: PickRequest): Promise<Picked | Refused>;
  /** Replaces the pool. Endpoints that stay keep what is known about them. */
  setEndpoints(endpoints: readonly (string | EndpointSpec)[]): void;
  /** Replaces the priority of each objective that `x-gateway-inference-objective` may name. */
  setPriorities(priorities: Readonly<Record<string, number>>): void;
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
