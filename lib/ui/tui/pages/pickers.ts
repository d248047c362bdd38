import { summarize } from "../../../controller/reconcile/status.ts";
import { count, percent } from "../../../core/words.ts";
import { SEVERITIES } from "../../../diagnostics/doctor/check.ts";
import type { Finding } from "../../../diagnostics/doctor/finding.ts";
import { conditionChain } from "../../../diagnostics/explain/explanation.ts";
import { conditionMark, MARKS } from "../../print/explanation.ts";
import { amount } from "../../print/figures.ts";
import { type Cell, wrap } from "../../print/layout.ts";
import { bad, bold, dim, good, type Line, warn } from "../../print/style.ts";
import { type Column, columnWidth, type Page, tablePage } from "../page.ts";
import { hitRates, requestRates } from "../trend.ts";
import type { PickerRow, ViewState } from "../view-state.ts";
import { graphsLine } from "./traffic.ts";

/** All but the name and the finding, with their gaps. */
const FIXED_WIDTH = 39;
const CODE_WIDTH = 9;

export function pickersPage({ pickers, namespace, outage, isStandalone }: ViewState, width: number): Page {
  if (!pickers)
    return { text: [[], [dim(outage ? "Press n to choose another namespace." : "Listing F5EPPs…")]] };
  const nameOf = ({ key, epp }: PickerRow): string => (namespace ? epp.metadata.name : key);
  const nameWidth = columnWidth("NAME", pickers.map(nameOf), Math.min(60, width - FIXED_WIDTH - CODE_WIDTH));
  const empty = namespace
    ? `No F5EPP in namespace ${namespace}. Press 0 for all namespaces, or n to choose one.`
    : 'No F5EPP in any namespace. Make one with "kubectl epp create".';
  return tablePage(
    {
      rows: pickers,
      columns: [{ title: "NAME", width: nameWidth, cell: nameOf }, ...COLUMNS.slice(isStandalone ? 1 : 0)],
      keyOf: ({ key }) => key,
      textOf: (row) => {
        const findings = row.diagnosis?.findings.map(
          ({ severity, code, message }) => `${severity} ${code} ${message}`,
        );
        return [row.key, row.epp.spec?.engine, summarize(row.epp).word, ...(findings ?? [])].join(" ");
      },
      empty: isStandalone ? 'No endpoint has answered yet. "kubectl epp doctor --url" says why.' : empty,
      detail: (row, room) => detail(row, room, isStandalone),
      detailHeight: 5,
      open: ({ key }) => ({ picker: key }),
      copy: { what: "name", text: ({ epp }) => epp.metadata.name },
    },
    pickers.length > 0 ? [tally(pickers)] : [],
  );
}

function worstOf({ diagnosis }: PickerRow): Finding | undefined {
  return diagnosis?.findings[0];
}

const rateOf = ({ samples }: PickerRow): number | undefined => requestRates(samples, 1)[0];
const hitRateOf = ({ samples }: PickerRow): number | undefined => hitRates(samples, 1)[0];
const readyOf = ({ epp }: PickerRow): [ready: number, wanted: number] => [
  epp.status?.readyReplicas ?? 0,
  epp.spec?.replicas ?? 1,
];

/** Each sorts what needs attention to the top. */
const COLUMNS: readonly Column<PickerRow>[] = [
  {
    title: "A R P V",
    width: 7,
    cell: ({ epp }) =>
      conditionChain(epp)
        .flatMap((link) => [" ", conditionMark(link)])
        .slice(1),
  },
  { title: "ENGINE", width: 6, cell: ({ epp }) => epp.spec?.engine ?? "-" },
  {
    title: "READY",
    width: 5,
    cell: (row) => {
      const [ready, wanted] = readyOf(row);
      return (ready < wanted ? warn : String)(`${ready}/${wanted}`);
    },
  },
  {
    title: "REQ/S",
    width: 6,
    align: "right",
    cell: (row) => amount(rateOf(row)),
    rank: (row) => -(rateOf(row) ?? -1),
  },
  {
    title: "HIT",
    width: 4,
    align: "right",
    cell: (row) => percent(hitRateOf(row)),
    rank: (row) => hitRateOf(row) ?? 2,
  },
  {
    title: "FINDING",
    cell: findingCell,
    rank: (row) => {
      const worst = worstOf(row);
      return worst ? `${SEVERITIES.indexOf(worst.severity)}${worst.code}` : "9";
    },
  },
];

function findingCell(row: PickerRow): Cell {
  const worst = worstOf(row);
  if (worst)
    return [MARKS[worst.severity], " ", { ...MARKS[worst.severity], text: worst.code }, ` ${worst.message}`];
  if (!row.diagnosis) return dim("…");
  const unchecked = row.diagnosis.notChecked.length;
  return [MARKS.ok, dim(unchecked > 0 ? ` none, ${unchecked} not checked` : " none")];
}

function tally(pickers: readonly PickerRow[]): Line {
  const having = (severity: string): number =>
    pickers.filter((row) => worstOf(row)?.severity === severity).length;
  const [errors, warnings] = [having("error"), having("warning")];
  const pending = pickers.filter(({ diagnosis }) => !diagnosis).length;
  const fine = pickers.length - errors - warnings - pending;
  return [
    count(pickers.length, "picker"),
    errors > 0 ? bad(`   ✗ ${errors} with errors`) : "",
    warnings > 0 ? warn(`   ! ${warnings} with warnings`) : "",
    fine > 0 ? good(`   ✓ ${fine} well`) : "",
    pending > 0 ? dim(`   … ${pending} to check`) : "",
  ];
}

function detail({ key, epp, diagnosis, samples }: PickerRow, width: number, isStandalone = false): Line[] {
  const why = !isStandalone && summarize(epp).why;
  const findings = diagnosis?.findings ?? [];
  const conditions = conditionChain(epp).flatMap((link) => ["  ", conditionMark(link), dim(` ${link.type}`)]);
  return [
    isStandalone ? [bold(epp.metadata.name)] : [bold(key), ...conditions],
    ...findings.flatMap(({ severity, code, message }) =>
      wrap([MARKS[severity], ` ${code} ${message}`], width, "  "),
    ),
    ...(why && findings.length === 0 ? wrap([why], width) : []),
    ...(samples.some(({ requests }) => requests !== undefined) ? [graphsLine(samples, width)] : []),
  ];
}
