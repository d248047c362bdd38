// All that embedders may import. Each name here must keep working in later releases.

export { f5eppCrd } from "./cluster/api/crd.ts";
export { type F5EPP, type F5EPPSpec, parseF5EPP, spec as f5eppSpecSchema } from "./cluster/api/f5epp.ts";
export type { F5EPPStatus } from "./cluster/api/status.ts";
export { type Rendered, renderF5EPP } from "./controller/render/children.ts";
export type { RenderOptions } from "./controller/render/options.ts";
export type { Logger } from "./core/log.ts";
export { type Checked, formatProblem, type Problem } from "./core/schema/problem.ts";
export { diagnoseFiles } from "./diagnostics/diagnose-files.ts";
export type { Diagnosis, Finding } from "./diagnostics/doctor/finding.ts";
export type { Rewrite } from "./picker/admission/rewrites.ts";
export { type PoolConfig, poolConfig as poolConfigSchema } from "./picker/config/pool-config.ts";
export type { Outcome, Picked, PickRequest, Refused } from "./picker/pick.ts";
export type { EndpointSpec } from "./picker/pool/endpoint.ts";
export {
  type DecisionReport,
  type PickerReport,
  pickerReport as pickerReportSchema,
} from "./picker/report/report.ts";
export type { Picker, PickerOptions } from "./picker/router/picker.ts";
export { createPicker } from "./picker/router/picker.ts";
export type { Abstention, Endpoint, Score, ScoredRequest } from "./picker/scheduler/plugin.ts";
export type { Decision, Vote } from "./picker/scheduler/schedule.ts";
export { ModelRenamer } from "./picker/server/model-renamer.ts";
