import type { KubeObject } from "../../cluster/kube/objects.ts";
import type { Path } from "../../core/schema/problem.ts";
import type { PickerSnapshot, ServingSnapshot } from "../snapshot/snapshot.ts";
import type { Shell } from "./shell.ts";

/** Gravest first. */
export const SEVERITIES = ["error", "warning", "info"] as const;

export type Severity = (typeof SEVERITIES)[number];

/** Something wrong, as a check describes it. */
export interface Fault {
  /** Defaults to the check's. */
  severity?: Severity;
  /** One line, with what it leads to: "The tokenizer did not load, so prefix-cache routing is off". */
  message: string;
  /** A further sentence on what users will notice. */
  consequence?: string;
  /** What was seen, and where. */
  evidence: readonly string[];
  cause?: string;
  /** The conclusion rests on a guess, such as what F5's platform does. */
  inferred?: boolean;
  fix: readonly Shell[];
  /** What to change, and the field. The default is the F5EPP. */
  object?: KubeObject;
  path?: Path;
  /** Replaces the check's list. */
  causedBy?: readonly string[];
  /** The only codes that it can be the root cause of, where its check's other faults explain more. */
  explainsOnly?: readonly string[];
}

export type Verdict = typeof PASS | typeof SKIP | { unknown: string } | Fault | readonly Fault[];

export const PASS = "pass";
/** The claim says nothing about this picker, as when a feature is off. */
export const SKIP = "skip";

/** The claim applies, and could not be judged. Takes a reason, or the read that failed. */
export function unknown(why: string | { state: string; reason?: string }): Verdict {
  return {
    unknown: typeof why === "string" ? why : (why.reason ?? "an object that it needs does not exist"),
  };
}

export interface Check<Subject = PickerSnapshot> {
  /** Never reused or renumbered. */
  code: string;
  /** The usual severity of its findings. */
  severity: Severity;
  /** What holds when it passes: "The pool names its picker's Service". */
  claim: string;
  /** For `explain CODE` and docs/reference/codes.md: a paragraph on what goes wrong, how it is found and what fixes it. */
  explanation: string;
  /**
   * Codes of possible root causes. When one has an error or a warning, this check's findings are folded into
   * it, and raise its severity if they are graver. "EPP12" stands for every code that starts so.
   */
  causedBy?: readonly string[];
  /** A catch-all check, whose evidence is not added to the root cause that it is folded into. */
  isLastResort?: boolean;
  /** Pure. An empty list passes. */
  run(subject: Subject): Verdict;
}

/** A check that needs no F5EPP. */
export type ServingCheck = Check<ServingSnapshot>;

/** The F5EPP's field, for a fault's `path`. */
export function specPath(dotted: string): Path {
  return ["spec", ...dotted.split(".")];
}
