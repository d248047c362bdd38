import { CONDITION_TYPES } from "../../cluster/api/status.ts";
import { isTrue } from "../../cluster/kube/objects.ts";
import { count, some } from "../../core/words.ts";
import { describeCode } from "../../diagnostics/doctor/catalogue.ts";
import { SEVERITIES, type Severity } from "../../diagnostics/doctor/check.ts";
import { somethingChecked } from "../../diagnostics/doctor/checks/controller/coverage.ts";
import type { Diagnosis, Finding, NotChecked } from "../../diagnostics/doctor/finding.ts";
import { itemsOf } from "../../diagnostics/snapshot/inventory.ts";
import { isReady } from "../../diagnostics/snapshot/servers.ts";
import type { PickerSnapshot } from "../../diagnostics/snapshot/snapshot.ts";
import { wrap } from "./layout.ts";
import { accent, bad, bold, dim, good, type Line, type Span, warn } from "./style.ts";

const MARKS: Record<Severity, (code: string) => Span> = {
  error: (code) => bad(`✗ ${code}`),
  warning: (code) => warn(`! ${code}`),
  info: (code) => accent(`i ${code}`),
};

const INDENT = "    ";
const LABEL_WIDTH = 7;
const UNDER_LABEL = INDENT + " ".repeat(LABEL_WIDTH);
/** Further claims that share a reason are only counted, unless the report is verbose. */
const MAX_CLAIMS = 3;

interface DoctorView {
  width: number;
  verbose: boolean;
  ignored: number;
  /** What was checked besides the pickers. */
  pools?: readonly string[];
  modelServers?: readonly string[];
}

export function doctorLines(
  diagnosis: Diagnosis,
  pickers: readonly PickerSnapshot[],
  view: DoctorView,
): Line[] {
  const { findings, notChecked, passed } = diagnosis;
  const [only] = pickers.length === 1 ? pickers : [];
  const byReason = Map.groupBy(notChecked, ({ reason }) => reason);
  const body = [
    ...(only ? overview(only) : []),
    ...(view.verbose ? passed : []).map((code): Line => [good(`✓ ${code}`), ` ${describeCode(code)?.claim}`]),
    ...findings.flatMap((finding) => findingLines(finding, view.width, !only)),
    ...[...byReason].flatMap(([reason, checks]) => notCheckedLines(reason, checks, view)),
  ];
  return [
    ...body,
    ...(body.length > 0 ? [[]] : []),
    ...wrap(summary(diagnosis, pickers.length, view), view.width),
  ];
}

/** A fix is never wrapped, so that it can be pasted. */
export function findingLines(finding: Finding, width: number, withPickers = false): Line[] {
  const { code, severity, object, field, location, message, consequence, inferred, pickers } = finding;
  const labelled = (label: string, texts: readonly (string | undefined)[]): Line[] =>
    texts
      .filter((text) => text !== undefined)
      .map((text, index) => [INDENT, dim((index === 0 ? label : "").padEnd(LABEL_WIDTH)), text]);
  const name = `${object.kind} ${object.namespace ? `${object.namespace}/` : ""}${object.name}`;
  const place = [location && `${location.file}:${location.line}:${location.column}`, name, field]
    .filter(Boolean)
    .join(", ");
  const isOwn = ["F5EPP", "Pool"].includes(object.kind) && pickers.length === 1;
  return [
    ...wrap([MARKS[severity](code), " ", bold(message), inferred ? dim(" (inferred)") : ""], width, INDENT),
    ...(consequence ? wrap([INDENT, consequence], width, INDENT) : []),
    ...[
      ...labelled("in", code === somethingChecked.code ? [] : [place]),
      ...labelled("hits", withPickers && !isOwn && pickers.length > 0 ? [some(pickers)] : []),
      ...labelled("seen", finding.evidence),
      ...labelled("cause", [finding.cause]),
    ].flatMap((line) => wrap(line, width, UNDER_LABEL)),
    ...labelled("fix", finding.fix.split("\n")),
  ];
}

function overview({ epp, pool, serverPods }: PickerSnapshot): Line[] {
  const holding = CONDITION_TYPES.filter((type) => isTrue(epp.status?.conditions, type));
  const isCurrent = (epp.status?.observedGeneration ?? epp.metadata.generation) === epp.metadata.generation;
  const ready = itemsOf(serverPods).filter(({ pod }) => isReady(pod)).length;
  return [
    isCurrent && holding.join(", "),
    pool.state === "found" &&
      ready > 0 &&
      `InferencePool ${pool.object.metadata.name} has ${count(ready, "ready pod")}`,
  ].flatMap((text) => (text ? [[good("✓"), ` ${text}`]] : []));
}

export function notCheckedLines(
  reason: string,
  checks: readonly NotChecked[],
  { width, verbose }: Pick<DoctorView, "width" | "verbose">,
): Line[] {
  const shown = verbose || checks.length <= MAX_CLAIMS + 1 ? checks : checks.slice(0, MAX_CLAIMS);
  const claims = shown.map(({ code, claim }): Line => [INDENT, dim(`${code} ${claim}`)]);
  if (shown !== checks)
    claims.push([INDENT, dim(`and ${checks.length - shown.length} more, which -v lists`)]);
  return [[warn("?"), ` Not checked: ${reason}`], ...claims].flatMap((line) => wrap(line, width, INDENT));
}

function summary(
  { findings, notChecked, passed }: Diagnosis,
  pickers: number,
  { ignored, pools = [], modelServers = [] }: DoctorView,
): Line {
  const bySeverity = SEVERITIES.flatMap((severity) => {
    const { length } = findings.filter((finding) => finding.severity === severity);
    return length > 0 ? [count(length, severity === "info" ? "note" : severity)] : [];
  });
  const unchecked = new Set(notChecked.map(({ code }) => code)).size;
  const parts = [
    ...bySeverity,
    ignored > 0 && `${ignored} ignored`,
    unchecked > 0 && `${unchecked} not checked`,
    `${passed.length} passed`,
  ];
  const more = findings[0] ? ` More: kubectl epp explain ${findings[0].code}` : "";
  const subjects = [
    pickers > (pools.length + modelServers.length > 0 ? 0 : 1) && count(pickers, "picker"),
    pools.length > 0 && `${count(pools.length, "pool")} with no F5EPP`,
    modelServers.length > 0 && `${count(modelServers.length, "model server")} with no pool`,
  ].filter(Boolean);
  return [
    `${subjects.length > 0 ? `${subjects.join(", ")}: ` : ""}${parts.filter(Boolean).join(", ")}.`,
    dim(more),
  ];
}
