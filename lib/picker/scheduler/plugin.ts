import { z } from "zod";
import type { EngineName } from "../../cluster/api/choices.ts";
import type { IndexSettings } from "../cache/prefix-index.ts";
import type { ZmqSettings } from "../cache/zmq/transport.ts";
import type { Load, LoadSeries } from "../engines/load.ts";
import type { PrefixLevel } from "../report/report.ts";
import type { EngineSpeed } from "./engine-speed.ts";
import type { PrefillQueue } from "./prefill-queue.ts";
import type { RecentTraffic } from "./recent-traffic.ts";

/** One model server. The object lives as long as the server is in the pool, so it can key a WeakMap. */
export interface Endpoint {
  readonly name: string;
  /** `ip:port`, as the gateway is told. */
  readonly address: string;
  readonly labels: Readonly<Record<string, string>>;
  /** Requests that this picker sent there and has not seen end. */
  readonly inFlight: number;
  /** The prompt tokens of those requests. */
  readonly inFlightTokens: number;
  /** The part of them that was not cached, until each request's first token. */
  readonly uncachedTokensInFlight: number;
  /** Requests that the engine reports beyond those: sent by others, or through a gateway that shows no responses. Without its metrics, an estimate from its peers. */
  readonly unaccounted: number;
  /** The prompt tokens that it has yet to compute. Those deep in a prompt count for more. */
  readonly prefill: Pick<PrefillQueue, "tokensAt" | "tokensPerMs" | "prompts">;
  readonly speed: EngineSpeed;
  readonly recent: RecentTraffic;
  /** Undefined before the first scrape, and again once scrapes have failed for too long. */
  readonly load: Load | undefined;
  /** When `load` was read, on the clock of `ScoredRequest.at`. */
  readonly loadAt: number;
}

/** What the endpoints are believed to hold of one prompt. */
export interface Prefix {
  readonly level: PrefixLevel;
  /** An estimate at the level `bytes`. */
  readonly promptTokens: number;
  /** The prompt's tokens, up to what the index is configured to match. */
  readonly comparedTokens: number;
  cachedTokens(endpoint: Endpoint): number;
  /** A key for each block of the prompt's text, which also covers the blocks before it. */
  readonly textKeys: Float64Array;
  readonly textBlockTokens: number;
}

/** The share of a prompt that an endpoint holds, from 0 to 1. */
export type CachedShare = (prefix: Prefix, endpoint: Endpoint) => number;

export interface ScoredRequest {
  /** Milliseconds on a monotonic clock. */
  readonly at: number;
  /** After any rewrite. */
  readonly model: string;
  /** With lower-case names. */
  readonly headers: Readonly<Record<string, string | undefined>>;
  readonly priority: number;
  readonly hasMedia: boolean;
  readonly isStreamed: boolean;
  /** Undefined if the request has no prompt that the picker understands. */
  readonly prefix: Prefix | undefined;
}

/** A scorer's answer when it has nothing to go on. The reason becomes a metric label. */
export interface Abstention {
  abstained: string;
}

/** One score from 0 to 1 for each endpoint; higher is better. */
export type Score = (request: ScoredRequest, endpoints: readonly Endpoint[]) => number[] | Abstention;

/** A request in the flow-control queue, as a policy sees it. */
export interface QueuedRequest {
  readonly enqueuedAt: number;
  readonly deadline: number;
  readonly headers: ScoredRequest["headers"];
}

/** A flow that has requests in the queue. */
export interface QueuedFlow {
  readonly id: string;
  /** Its most urgent request. */
  readonly head: { readonly urgency: number; readonly enqueuedAt: number };
  /** Counts up with each release. */
  readonly servedAt: number;
}

/** The work that a request may have done on another endpoint before it reaches its destination. */
export type Stage = "prefill" | "encode";

/** What a plugin asks of the parts of the picker that do I/O. */
export interface PluginSettings {
  index: Partial<IndexSettings>;
  zmq: Omit<ZmqSettings, "transport">;
  nats: { topic?: string };
  tokenizer: { name?: string };
  scrape: { scheme: "http" | "https"; path: string; insecureSkipVerify?: boolean | undefined };
}

/** A plugin implements any of these hooks. None of them does I/O or waits. */
export interface Plugin {
  filter?<E extends Endpoint>(request: ScoredRequest, endpoints: readonly E[]): readonly E[];
  score?: Score;
  /** Indexes into `totals`: the winner, then any fallbacks. There is at least one total. Profiles may share a picker. */
  pick?(totals: readonly number[], profile: string): number[];
  /** Told the winner of each profile that lists the plugin. It may return headers for the response. */
  picked?(request: ScoredRequest, endpoint: Endpoint): Record<string, string> | undefined;
  /** Headers for a request whose prompt `computing` is to compute. `peers` are the others that may be asked for work. */
  requestHeaders?(
    request: ScoredRequest,
    computing: Endpoint,
    peers: readonly Endpoint[],
  ): Record<string, string> | undefined;

  /** A producer's view of the caches. */
  cachedShare?: CachedShare;
  /** A producer's count of an endpoint's tokens. */
  tokensInFlight?(endpoint: Endpoint): number;

  /** Names the profile that picks the destination, and those that pick for the other stages. A `header` may name another main one. */
  profiles?: { main?: string; header?: string; stages: { stage: Stage; profile: string; decider: string }[] };
  /** Whether a stage is worth an endpoint of its own. */
  splits?(request: ScoredRequest, destination: Endpoint): boolean;

  /** 1 or more is saturated. There is at least one endpoint. */
  saturation?(at: number, endpoints: readonly Endpoint[]): number;
  admits?(
    request: Pick<ScoredRequest, "at" | "headers" | "priority">,
    endpoints: readonly Endpoint[],
  ): boolean;
  /** Whether flow control may release a request of this priority. */
  releases?(priority: number, saturation: number): boolean;
  /** The flow of a request that names none. */
  flowOf?(headers: ScoredRequest["headers"]): string | undefined;
  /** Within a flow, the lowest goes first. */
  urgency?(request: QueuedRequest): number;
  /** One for each flow of a band. The lowest goes first. */
  turns?(flows: readonly QueuedFlow[], at: number): number[];
  /** Told of each request that has ended. */
  served?(flow: string, usage: { inputTokens: number; outputTokens: number }, at: number): void;

  seriesFor?(endpoint: Pick<Endpoint, "labels">): LoadSeries;
  settings?: Partial<PluginSettings>;
  /** Settings that give way to those of any other plugin. */
  defaults?: Partial<PluginSettings>;
  /** How it differs from the plugin of that name in the picker that the configuration was written for. */
  note?: string;
}

/** A plugin that is known to implement the hooks `K`. */
export type PluginWith<K extends keyof Plugin> = Plugin & Required<Pick<Plugin, K>>;

export interface PluginContext {
  engine: EngineName;
  /** The configuration has llm-d's `apiVersion`, so llm-d's defaults hold where they differ from upstream's. */
  isLlmD: boolean;
  /** The producers by name. A producer sees only those that are declared before it. */
  producers: ReadonlyMap<string, Plugin>;
}

export interface PluginType<S extends z.ZodType = z.ZodType> {
  type: string;
  /** Other projects' names for the same thing. */
  aliases?: readonly string[];
  /** Other plugins read from it, so it is created before them. */
  isProducer?: boolean;
  parameters: S;
  /** Does no I/O: a configuration is checked by creating its plugins. */
  create(parameters: z.output<S>, context: PluginContext): Plugin;
}

/** Only there to infer the type of `create`'s parameters. */
export function definePlugin<S extends z.ZodType>(plugin: PluginType<S>): PluginType<S> {
  return plugin;
}

/** A plugin type with no parameters and no state, so that every configuration can share one instance. */
export function statelessPlugin(type: string, plugin: Plugin): PluginType {
  return { type, parameters: z.strictObject({}), create: () => plugin };
}

export function abstain(reason: string): Abstention {
  return { abstained: reason };
}
