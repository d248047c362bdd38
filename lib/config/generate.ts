import type { F5EPPSpec } from "../api/f5epp.ts";
import { parseDuration } from "../duration.ts";
import { ENGINES } from "../engines/engines.ts";
import { POOL_CONFIG_API_VERSION, type PoolConfig } from "./pool-config.ts";
import type { ProcessConfig } from "./process-config.ts";

/** How old a sample may get before it is distrusted: a few missed scrapes, and never less than a GC pause. */
export function staleAfterMs(refreshMs: number): number {
  return Math.max(2000, 3 * refreshMs);
}

export function generatePoolConfig(refreshMs: number, blockSize = 16): PoolConfig {
  const staleness = Math.min(Math.ceil(staleAfterMs(refreshMs) / 1000), parseDuration("24h") / 1000);
  return {
    apiVersion: POOL_CONFIG_API_VERSION,
    kind: "EndpointPickerConfig",
    plugins: [
      { name: "core-metrics-extractor", type: "core-metrics-extractor" },
      {
        name: "utilization-detector",
        type: "utilization-detector",
        parameters: {
          queueDepthThreshold: 16,
          kvCacheUtilThreshold: 0.99,
          metricsStalenessThreshold: `${staleness}s`,
          headroom: 0,
        },
      },
      {
        name: "prefix-cache",
        type: "prefix-cache-scorer",
        parameters: { blockSizeTokens: blockSize, maxPrefixBlocksToMatch: 16_384 },
      },
      { name: "queue-scorer", type: "queue-scorer" },
      { name: "kv-cache-utilization-scorer", type: "kv-cache-utilization-scorer" },
      { name: "in-flight-scorer", type: "in-flight-scorer" },
      { name: "max-score-picker", type: "max-score-picker" },
    ],
    schedulingProfiles: [
      {
        name: "default",
        plugins: [
          { pluginRef: "utilization-detector" },
          // Prefix affinity outweighs a queue or a fuller cache, but not a lead in flight: that is
          // what stops a shared system prompt from drawing every request to one pod.
          { pluginRef: "prefix-cache", weight: 0.35 },
          { pluginRef: "queue-scorer", weight: 0.15 },
          { pluginRef: "kv-cache-utilization-scorer", weight: 0.1 },
          { pluginRef: "in-flight-scorer", weight: 0.4 },
          { pluginRef: "max-score-picker" },
        ],
      },
    ],
  };
}

export function generateProcessConfig({ engine, server }: F5EPPSpec): ProcessConfig {
  return {
    version: 1,
    engine,
    server: {
      modelServerMetricsPort: server.modelServerMetricsPort ?? ENGINES[engine].metricsPort,
      refreshMetricsInterval: server.refreshMetricsInterval,
    },
  };
}
