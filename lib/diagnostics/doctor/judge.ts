import type { KubeObject } from "../../cluster/kube/objects.ts";
import { messageOf } from "../../core/failure.ts";
import { formatPath } from "../../core/schema/problem.ts";
import { redact } from "../snapshot/redact.ts";
import type { Platform } from "../snapshot/snapshot.ts";
import { type Check, type Fault, PASS, SEVERITIES, SKIP, unknown, type Verdict } from "./check.ts";
import type { Diagnosis, Finding } from "./finding.ts";

export interface CheckContext {
  /** What a fault is about unless it says otherwise. */
  object: KubeObject;
  pickers: string[];
  locate?: Platform["locate"];
  /** Flags that aim a fix's kubectl at the same cluster. */
  connection: readonly string[];
}

interface RaisedFinding {
  finding: Finding;
  causedBy: readonly string[];
  explainsOnly?: readonly string[];
  /** The evidence that this finding adds to its root cause. */
  rootEvidence: readonly string[];
}

export function judge<Subject>(
  checks: readonly Check<Subject>[],
  subject: Subject,
  context: CheckContext,
): Diagnosis {
  const raised: RaisedFinding[] = [];
  const notChecked: Diagnosis["notChecked"] = [];
  const passed: string[] = [];
  for (const check of checks) {
    const { code, claim } = check;
    const verdict = attempt(check, subject);
    if (verdict === SKIP) continue;
    if (verdict !== PASS && "unknown" in verdict) {
      notChecked.push({ code, claim, reason: redact(verdict.unknown), pickers: context.pickers });
      continue;
    }
    const faults = verdict === PASS ? [] : [verdict].flat();
    if (faults.length === 0) passed.push(code);
    for (const fault of faults) {
      const finding = toFinding(check, fault, context);
      const rootEvidence = check.isLastResort ? [] : finding.evidence.slice(0, 1);
      const { causedBy = check.causedBy ?? [], explainsOnly } = fault;
      raised.push({ finding, causedBy, explainsOnly, rootEvidence });
    }
  }
  return { findings: bySeverity(foldSymptoms(raised)), notChecked, passed };
}

export const CHECK_FAILED = "this check failed, which is a bug in kubectl-epp";

/** One object of a shape that nobody foresaw must not cost the whole report. */
function attempt<Subject>(check: Check<Subject>, subject: Subject): Verdict {
  try {
    return check.run(subject);
  } catch (error) {
    return unknown(`${CHECK_FAILED}: ${messageOf(error)}`);
  }
}

export function bySeverity(findings: readonly Finding[]): Finding[] {
  return findings.toSorted((a, b) => rank(a) - rank(b) || a.code.localeCompare(b.code));
}

function rank({ severity }: Finding): number {
  return SEVERITIES.indexOf(severity);
}

/** Leaves the root causes, each with the symptoms that it explains. */
function foldSymptoms(raised: readonly RaisedFinding[]): Finding[] {
  const firstOfCode = new Map<string, RaisedFinding>();
  for (const each of raised)
    if (each.finding.severity !== "info") firstOfCode.getOrInsert(each.finding.code, each);
  const causes = [...firstOfCode.values()];

  const foldedInto = new Map<RaisedFinding, RaisedFinding>();
  const rootOf = (symptom: RaisedFinding): RaisedFinding => {
    const cause = foldedInto.get(symptom);
    return cause ? rootOf(cause) : symptom;
  };
  for (const symptom of raised) {
    const cause = symptom.causedBy
      .flatMap((prefix) => causes.filter(({ finding }) => finding.code.startsWith(prefix)))
      .filter(({ explainsOnly }) => explainsOnly?.includes(symptom.finding.code) ?? true)
      // Two checks may each name the other.
      .find((each) => each.finding.code !== symptom.finding.code && rootOf(each) !== symptom);
    if (cause) foldedInto.set(symptom, cause);
  }

  for (const symptom of foldedInto.keys()) {
    const root = rootOf(symptom).finding;
    const { code, severity } = symptom.finding;
    if (rank(symptom.finding) < rank(root)) root.severity = severity;
    if (root.explains.includes(code)) continue;
    root.explains.push(code);
    root.evidence = [...new Set([...root.evidence, ...symptom.rootEvidence])];
  }
  return raised.filter((each) => !foldedInto.has(each)).map(({ finding }) => finding);
}

function toFinding({ code, severity }: Omit<Check, "run">, fault: Fault, context: CheckContext): Finding {
  const { object = context.object, path = [], consequence, cause } = fault;
  const [, file, line, column] = /^(.*):(\d+):(\d+)$/s.exec(context.locate?.(object, path) ?? "") ?? [];
  return {
    code,
    severity: fault.severity ?? severity,
    object: { kind: object.kind, namespace: object.metadata.namespace, name: object.metadata.name },
    ...(path.length > 0 && { field: formatPath(path) }),
    ...(file && { location: { file, line: Number(line), column: Number(column) } }),
    message: redact(fault.message),
    ...(consequence && { consequence: redact(consequence) }),
    evidence: fault.evidence.map(redact),
    ...(cause && { cause: redact(cause) }),
    inferred: fault.inferred ?? false,
    fix: fault.fix.map((step) => step(context.connection)).join("\n"),
    explains: [],
    pickers: context.pickers,
  };
}
