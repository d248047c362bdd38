export type { Rewrite } from "./admission/rewrites.ts";
export type { PoolConfig } from "./config/pool-config.ts";
export type { Logger } from "./log.ts";
export type { Outcome, Picked, Picker, PickerOptions, PickRequest, Refused } from "./picker/contract.ts";
export type { EndpointSpec } from "./picker/endpoint.ts";
export { createPicker } from "./picker/picker.ts";
export type { DecisionReport, PickerReport } from "./report/report.ts";
export type { Abstention, Endpoint, Request as ScoredRequest, Score } from "./scheduler/plugin.ts";
export type { Decision, Vote } from "./scheduler/schedule.ts";
