import { count } from "../../../core/words.ts";
import type { Finding, NotChecked } from "../../../diagnostics/doctor/finding.ts";
import { findingLines } from "../../print/doctor.ts";
import { MARKS } from "../../print/explanation.ts";
import { wrap } from "../../print/layout.ts";
import { dim, type Line } from "../../print/style.ts";
import { type Page, tablePage } from "../page.ts";
import type { OpenPicker } from "../view-state.ts";

/** A finding, or the checks that one reason kept from running. */
type Row = Finding | { reason: string; checks: NotChecked[] };

export function doctorPage({ diagnosis }: OpenPicker): Page {
  const { findings = [], notChecked = [], passed = [] } = diagnosis ?? {};
  const unchecked = [...Map.groupBy(notChecked, ({ reason }) => reason)].map(([reason, checks]) => ({
    reason,
    checks,
  }));
  const summary = `${count(findings.length, "finding")}, ${notChecked.length} not checked, ${passed.length} passed`;
  return tablePage<Row>(
    {
      rows: [...findings, ...unchecked],
      keyOf: (row) =>
        "code" in row ? `${row.code} ${row.object.kind} ${row.object.name} ${row.field}` : row.reason,
      textOf: (row) => JSON.stringify(Object.values(row)),
      empty: "✓ Nothing is wrong.",
      columns: [
        {
          title: "CODE",
          width: 8,
          cell: (row) =>
            "code" in row
              ? { ...MARKS[row.severity], text: `${MARKS[row.severity].text} ${row.code}` }
              : dim("?"),
        },
        {
          title: "FINDING",
          cell: (row) => ("code" in row ? row.message : dim(`Not checked: ${row.reason}`)),
        },
      ],
      detail,
      detailHeight: 20,
      copy: { what: "fix", text: (row) => ("code" in row ? row.fix : row.reason) },
    },
    [[dim(summary)]],
  );
}

function detail(row: Row, width: number): Line[] {
  const lines: Line[] =
    "code" in row
      ? findingLines(row, width)
      : [
          [`Not checked: ${row.reason}`],
          ...row.checks.map(({ code, claim }) => [dim(`    ${code} ${claim}`)]),
        ];
  // A fix is too wide for the screen more often than not; `c` copies it whole.
  return lines.flatMap((line) => wrap(line, width, " ".repeat(13)));
}
