import type { Severity } from "./check.ts";

interface ObjectName {
  kind: string;
  namespace?: string;
  name: string;
}

/** These fields are those of `doctor -o json`. */
export interface Finding {
  code: string;
  severity: Severity;
  /** What to change. */
  object: ObjectName;
  field?: string;
  /** Only for an object from a file. */
  location?: { file: string; line: number; column: number };
  message: string;
  consequence?: string;
  evidence: string[];
  cause?: string;
  inferred: boolean;
  /** Lines of shell. A step to take by hand is a comment. */
  fix: string;
  /** Codes of the symptoms that were folded into this one. */
  explains: string[];
  /** Each F5EPP that it affects, as `namespace/name`. */
  pickers: string[];
}

export interface NotChecked {
  code: string;
  claim: string;
  reason: string;
  pickers: string[];
}

export interface Diagnosis {
  /** Gravest first. */
  findings: Finding[];
  notChecked: NotChecked[];
  /** Codes. */
  passed: string[];
}
