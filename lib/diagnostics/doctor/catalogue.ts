import type { ClusterSnapshot } from "../snapshot/snapshot.ts";
import type { Check, ServingCheck } from "./check.ts";
import { CONDITION_CHECKS } from "./checks/conditions/checks.ts";
import { BARE_CONFIG_CHECKS } from "./checks/configuration/bare-config.ts";
import { CONFIGURATION_CHECKS } from "./checks/configuration/checks.ts";
import { CONTROLLER_CHECKS, INSTALLATION_CHECKS } from "./checks/controller/checks.ts";
import { somethingChecked } from "./checks/controller/coverage.ts";
import { ENGINE_CHECKS, POOL_ENGINE_CHECKS, SERVER_ENGINE_CHECKS } from "./checks/engine/checks.ts";
import { FLUENTD_CHECKS } from "./checks/fluentd/checks.ts";
import { FUNCTION_CHECKS } from "./checks/functions/checks.ts";
import { HUGGING_FACE_CHECKS } from "./checks/hugging-face/checks.ts";
import { LIVE_CHECKS } from "./checks/live/checks.ts";
import { endpointsIdentified, tokenizerLoaded } from "./checks/live/standalone.ts";
import { poolFound } from "./checks/objectives/accepted.ts";
import { OBJECTIVE_CHECKS } from "./checks/objectives/checks.ts";
import { SERVING_CHECKS } from "./checks/serving/checks.ts";
import { TRIAL_CHECKS } from "./checks/trial/checks.ts";
import { POOL_WIRING_CHECKS, WIRING_CHECKS } from "./checks/wiring/checks.ts";

export type CodeDescription = Omit<Check, "run">;

export const PICKER_CHECKS: readonly Check[] = [
  ...CONTROLLER_CHECKS,
  ...CONDITION_CHECKS,
  ...WIRING_CHECKS,
  ...HUGGING_FACE_CHECKS,
  ...ENGINE_CHECKS,
  ...SERVING_CHECKS,
  ...FLUENTD_CHECKS,
  ...CONFIGURATION_CHECKS,
  ...OBJECTIVE_CHECKS,
  ...LIVE_CHECKS,
];

/** Those of a picker's checks that apply to a pool with no F5EPP. */
export const POOL_CHECKS: readonly ServingCheck[] = [
  ...POOL_WIRING_CHECKS,
  ...POOL_ENGINE_CHECKS,
  ...SERVING_CHECKS,
];

/** Those that apply to model servers with no pool. */
export const SERVER_CHECKS: readonly ServingCheck[] = [...SERVER_ENGINE_CHECKS, ...SERVING_CHECKS];

export const CLUSTER_CHECKS: readonly Check<ClusterSnapshot>[] = [
  ...INSTALLATION_CHECKS,
  poolFound,
  ...BARE_CONFIG_CHECKS,
];

/** Every code, in order. */
export const CODES: readonly CodeDescription[] = [
  ...PICKER_CHECKS,
  ...CLUSTER_CHECKS,
  ...FUNCTION_CHECKS,
  endpointsIdentified,
  tokenizerLoaded,
  somethingChecked,
  ...TRIAL_CHECKS,
].sort((a, b) => a.code.localeCompare(b.code));

/** By the first digit of a code. */
const AREAS: Readonly<Record<string, string>> = {
  1: "Controller and conditions",
  2: "Wiring",
  3: "Hugging Face",
  4: "Engine",
  5: "fluentd",
  6: "Configuration",
  7: "Objectives and rewrites",
  8: "Live",
  9: "Network functions",
};

export function areaOf(code: string): string {
  return AREAS[code.charAt(3)] ?? "";
}

export function describeCode(code: string): CodeDescription | undefined {
  return CODES.find((each) => each.code === code.toUpperCase());
}
