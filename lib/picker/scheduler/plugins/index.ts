import type { PluginType } from "../plugin.ts";
import { agentIdentity } from "./admission/agent-identity.ts";
import { concurrencyDetector } from "./admission/concurrency-detector.ts";
import { latencySloAdmitter } from "./admission/latency-slo-admitter.ts";
import { flowPolicies } from "./admission/policies.ts";
import { probabilisticAdmitter } from "./admission/probabilistic-admitter.ts";
import { programAwareFairness } from "./admission/program-aware-fairness.ts";
import { softReflectiveCeiling, staticUsageLimit } from "./admission/usage-limits.ts";
import { utilizationDetector } from "./admission/utilization-detector.ts";
import { byLabelFilter } from "./filters/by-label.ts";
import { labelSelectorFilter } from "./filters/label-selector.ts";
import { prefixCacheAffinityFilter } from "./filters/prefix-cache-affinity.ts";
import { roleFilters } from "./filters/role.ts";
import { sloHeadroomTierFilter } from "./filters/slo-headroom-tier.ts";
import { maxScorePicker } from "./pickers/max-score.ts";
import { randomPicker } from "./pickers/random.ts";
import { weightedRandomPicker } from "./pickers/weighted-random.ts";
import { approxPrefixCacheProducer, burstPrefixCacheProducer } from "./producers/approx-prefix-cache.ts";
import { inFlightLoadProducer } from "./producers/in-flight-load.ts";
import { p2pSourceProducer } from "./producers/p2p-source.ts";
import { precisePrefixCacheProducer, precisePrefixCacheScorer } from "./producers/precise-prefix-cache.ts";
import { predictedLatencyProducer } from "./producers/predicted-latency.ts";
import { activeRequestScorer } from "./scorers/active-request.ts";
import {
  kvCacheUtilizationScorer,
  loadAwareScorer,
  queueScorer,
  runningRequestsScorer,
} from "./scorers/engine-load.ts";
import { firstTokenScorer } from "./scorers/first-token.ts";
import { inFlightScorer } from "./scorers/in-flight.ts";
import { latencyScorer } from "./scorers/latency.ts";
import { loraAffinityScorer } from "./scorers/lora-affinity.ts";
import { noHitLruScorer } from "./scorers/no-hit-lru.ts";
import { prefixCacheScorer } from "./scorers/prefix-cache.ts";
import { sessionAffinityScorer } from "./scorers/session-affinity.ts";
import { tokenLoadScorer } from "./scorers/token-load.ts";
import { alwaysOn, fileDiscovery, stageHeaders } from "./sources/built-in.ts";
import { coreMetricsExtractor } from "./sources/core-metrics-extractor.ts";
import { dynamoWire } from "./sources/dynamo-wire.ts";
import { metricsDataSource } from "./sources/metrics-data-source.ts";
import { tokenProducer } from "./sources/token-producer.ts";
import { zmqWire } from "./sources/zmq-wire.ts";
import { alwaysDecider, multimodalDecider, prefixBasedDecider } from "./stages/deciders.ts";
import { disaggProfileHandler, pdProfileHandler } from "./stages/disagg-profile-handler.ts";
import { headerProfileHandler } from "./stages/header-profile-handler.ts";
import { singleProfileHandler } from "./stages/single-profile-handler.ts";

export const BUILT_IN_PLUGINS: readonly PluginType[] = [
  concurrencyDetector,
  ...flowPolicies,
  programAwareFairness,
  probabilisticAdmitter,
  utilizationDetector,
  latencySloAdmitter,
  agentIdentity,
  softReflectiveCeiling,
  staticUsageLimit,
  byLabelFilter,
  labelSelectorFilter,
  ...roleFilters,
  prefixCacheAffinityFilter,
  sloHeadroomTierFilter,
  maxScorePicker,
  randomPicker,
  weightedRandomPicker,
  activeRequestScorer,
  firstTokenScorer,
  inFlightScorer,
  kvCacheUtilizationScorer,
  latencyScorer,
  loadAwareScorer,
  loraAffinityScorer,
  noHitLruScorer,
  precisePrefixCacheScorer,
  prefixCacheScorer,
  queueScorer,
  runningRequestsScorer,
  sessionAffinityScorer,
  tokenLoadScorer,
  approxPrefixCacheProducer,
  burstPrefixCacheProducer,
  precisePrefixCacheProducer,
  inFlightLoadProducer,
  p2pSourceProducer,
  predictedLatencyProducer,
  alwaysOn,
  fileDiscovery,
  stageHeaders,
  coreMetricsExtractor,
  dynamoWire,
  metricsDataSource,
  tokenProducer,
  zmqWire,
  prefixBasedDecider,
  alwaysDecider,
  multimodalDecider,
  disaggProfileHandler,
  pdProfileHandler,
  headerProfileHandler,
  singleProfileHandler,
];
