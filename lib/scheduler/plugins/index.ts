import type { PluginType } from "../plugin.ts";
import { coreMetricsExtractor } from "./core-metrics-extractor.ts";
import { inFlightScorer } from "./in-flight.ts";
import { kvCacheUtilizationScorer } from "./kv-cache-utilization.ts";
import { maxScorePicker } from "./max-score.ts";
import { prefixCacheScorer } from "./prefix-cache.ts";
import { queueScorer } from "./queue.ts";
import { singleProfileHandler } from "./single-profile-handler.ts";
import { utilizationDetector } from "./utilization-detector.ts";

export const BUILT_IN_PLUGINS: readonly PluginType[] = [
  coreMetricsExtractor,
  inFlightScorer,
  kvCacheUtilizationScorer,
  maxScorePicker,
  prefixCacheScorer,
  queueScorer,
  singleProfileHandler,
  utilizationDetector,
];
