import type { z } from "zod";
import type { EngineName } from "../api/choices.ts";
import type { Load, LoadSeries } from "../engines/load.ts";

/** One model server. The object lives as long as the server is in the pool, so it can key a WeakMap. */
export interface Endpoint {
  readonly name: string;
  /** `ip:port`, as the gateway is told. */
  readonly address: string;
  readonly labels: Readonly<Record<string, string>>;
  /** Requests that this picker sent there and has not seen end. */
  readonly inFlight: number;
  /** Undefined before the first scrape, and again once scrapes have failed for too long. */
  readonly load: Load | undefined;
  /** When `load` was read, on the clock of `Request.at`. */
  readonly loadAt: number;
}

export interface Request {
  /** Milliseconds on a monotonic clock. */
  readonly at: number;
  readonly model: string;
  readonly cacheSalt: string;
  /** The prompt in the order that an engine reads it, one part per message. Empty if not understood. */
  readonly prompt: readonly string[];
}

/** A scorer's answer when it has nothing to go on. The reason becomes a metric label. */
export interface Abstention {
  abstained: string;
}

export interface Scorer {
  role: "scorer";
  /** One score from 0 to 1 for each endpoint; higher is better. */
  score(request: Request, endpoints: readonly Endpoint[]): number[] | Abstention;
  picked?(request: Request, endpoint: Endpoint): void;
}

export interface Filter {
  role: "filter";
  filter<E extends Endpoint>(request: Request, endpoints: readonly E[]): readonly E[];
}

export interface Picker {
  role: "picker";
  /** The index of the winner. There is at least one total. */
  pick(totals: readonly number[]): number;
}

export interface Extractor {
  role: "extractor";
  seriesFor(endpoint: Endpoint): LoadSeries;
}

export interface ProfileHandler {
  role: "profile handler";
}

export type Plugin = Scorer | Filter | Picker | Extractor | ProfileHandler;

export interface PluginContext {
  engine: EngineName;
}

export interface PluginType<S extends z.ZodType = z.ZodType> {
  type: string;
  parameters: S;
  /** Does no I/O: a configuration is checked by creating its plugins. */
  create(parameters: z.output<S>, context: PluginContext): Plugin;
}

/** Only there to infer the type of `create`'s parameters. */
export function definePlugin<S extends z.ZodType>(plugin: PluginType<S>): PluginType<S> {
  return plugin;
}

export function abstain(reason: string): Abstention {
  return { abstained: reason };
}
