import type { F5EPPSpec } from "../../cluster/api/f5epp.ts";
import { parseDuration } from "../../core/duration.ts";
import { ENGINES } from "../engines/engines.ts";
import { POOL_CONFIG_API_VERSION, type PoolConfig } from "./pool-config.ts";
import type { ProcessConfig } from "./process-config.ts";

const LONGEST_PREFIX_TOKENS = 2 ** 20;

type Plugins = PoolConfig["plugins"];

export interface PoolShape extends Pick<F5EPPSpec, "engine" | "mode" | "blockSize"> {
  refreshMs: number;
  /** Leaves out the tokenizer and cache events. */
  textOnly?: boolean;
}

/** The first weighs cache against load. The rest break its ties, and decide when it abstains. */
const WEIGHTS: Record<string, number> = {
  "first-token-scorer": 0.96,
  "prefix-cache": 0.01,
  "queue-scorer": 0.01,
  "kv-cache-utilization-scorer": 0.01,
  "in-flight-scorer": 0.01,
};

/** The age at which a metrics sample is stale: a few missed scrapes, and never less than a GC pause. */
export function staleAfterMs(refreshMs: number): number {
  return Math.max(2000, 3 * refreshMs);
}

export function poolShapeOf({ engine, mode, blockSize, server }: F5EPPSpec): PoolShape {
  return { engine, mode, blockSize, refreshMs: parseDuration(server.refreshMetricsInterval) };
}

export function generatePoolConfig(shape: PoolShape): PoolConfig {
  const { engine, mode, blockSize, refreshMs, textOnly } = shape;
  const staleness = Math.min(Math.ceil(staleAfterMs(refreshMs) / 1000), parseDuration("24h") / 1000);
  const isSplit = mode === "disaggregated";
  return {
    apiVersion: POOL_CONFIG_API_VERSION,
    kind: "EndpointPickerConfig",
    plugins: [
      plugin("core-metrics-extractor"),
      ...(textOnly
        ? []
        : [plugin("token-producer"), plugin(engine === "dynamo" ? "dynamo-wire" : "zmq-wire")]),
      plugin("utilization-detector", {
        queueDepthThreshold: 16,
        kvCacheUtilThreshold: 0.99,
        metricsStalenessThreshold: `${staleness}s`,
        // Diverting a request from the pod that caches it adds work just when the pool is busiest.
        headroom: 20,
      }),
      {
        ...plugin("prefix-cache-scorer", {
          blockSizeTokens: blockSize,
          maxPrefixBlocksToMatch: Math.ceil(LONGEST_PREFIX_TOKENS / blockSize),
        }),
        name: "prefix-cache",
      },
      ...Object.keys(WEIGHTS).flatMap((name) => (name === "prefix-cache" ? [] : plugin(name))),
      plugin("max-score-picker"),
      ...(isSplit ? splitPlugins(shape) : []),
    ],
    // The destination's profile is `default` in both modes, so that one override fits either.
    schedulingProfiles: isSplit
      ? [profile("default", "decode-filter"), profile("prefill", "prefill-filter")]
      : [profile("default")],
  };
}

function plugin(type: string, parameters?: Record<string, unknown>): Plugins[number] {
  return { name: type, type, ...(parameters && { parameters }) };
}

function profile(name: string, ...filters: string[]): NonNullable<PoolConfig["schedulingProfiles"]>[number] {
  return {
    name,
    plugins: [
      ...[...filters, "utilization-detector"].map((pluginRef) => ({ pluginRef })),
      ...Object.entries(WEIGHTS).map(([pluginRef, weight]) => ({ pluginRef, weight })),
      { pluginRef: "max-score-picker" },
    ],
  };
}

function splitPlugins({ engine, blockSize }: PoolShape): Plugins {
  // SGLang's decode servers refuse a request that names no prefill server. For the others, a
  // prompt that lacks no more than its last block is held: engines always compute that one.
  const decider =
    engine === "sglang"
      ? plugin("always-disagg-pd-decider")
      : plugin("prefix-based-pd-decider", { nonCachedTokens: blockSize + 1 });
  return [
    plugin("decode-filter"),
    plugin("prefill-filter"),
    { ...decider, name: "prefill-decider" },
    plugin("disagg-profile-handler", {
      profiles: { decode: "default", prefill: "prefill" },
      deciders: { prefill: "prefill-decider" },
    }),
  ];
}

export function generateProcessConfig(spec: F5EPPSpec): ProcessConfig {
  const { engine, mode, blockSize, natsURL, tokenizer, server } = spec;
  const { name, source, path, cacheClaim: _claim, hfTokenSecret: _secret, ...rendering } = tokenizer;
  const origin = source === "local" ? { source, path } : { source: "huggingface" as const };
  return {
    version: 1,
    engine,
    mode,
    blockSize,
    ...(natsURL && { natsURL }),
    tokenizer: { ...(name && { name, ...origin }), ...rendering },
    server: {
      modelServerMetricsPort: server.modelServerMetricsPort ?? ENGINES[engine].metricsPort,
      refreshMetricsInterval: server.refreshMetricsInterval,
    },
  };
}
