import type { Check } from "./check.ts";
import { WIRING_CHECKS } from "./checks/wiring/checks.ts";

export type Described = Omit<Check, "run">;

export const PICKER_CHECKS: readonly Check[] = [...WIRING_CHECKS];

/** Every code, in order. */
export const CODES: readonly Described[] = PICKER_CHECKS.toSorted((a, b) => a.code.localeCompare(b.code));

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

export function describeCode(code: string): Described | undefined {
  return CODES.find((each) => each.code === code.toUpperCase());
}
