// All that embedders may import. Each name here must keep working in later releases.
export type { Rewrite } from "./admission/rewrites.ts";
export { f5eppCrd } from "./api/crd.ts";
export { type F5EPP, type F5EPPSpec, parseF5EPP, spec as f5eppSpecSchema } from "./api/f5epp.ts";
export type { F5EPPStatus } from "./api/status.ts";
export { type PoolConfig, poolConfig as poolConfigSchema } from "./config/pool-config.ts";
export { diagnoseFiles } from "./diagnose-files.ts";
export type { Diagnosis, Finding } from "./doctor/finding.ts";
export type { Logger } from "./log.ts";
export type { Outcome, Picked, Picker, PickerOptions, PickRequest, Refused } from "./picker/contract.ts";
export type { EndpointSpec } from "./picker/endpoint.ts";
export { createPicker } from "./picker/picker.ts";
export { type Rendered, renderF5EPP } from "./render/children.ts";
export type { RenderOptions } from "./render/options.ts";
export {
  type DecisionReport,
  type PickerReport,
  pickerReport as pickerReportSchema,
} from "./report/report.ts";
export type { Abstention, Endpoint, Request as ScoredRequest, Score } from "./scheduler/plugin.ts";
export type { Decision, Vote } from "./scheduler/schedule.ts";
export { type Checked, formatProblem, type Problem } from "./schema/problem.ts";
