import { count } from "../../core/words.ts";
import { describeCode } from "../../diagnostics/doctor/catalogue.ts";
import type { Diagnosis } from "../../diagnostics/doctor/finding.ts";
import type { Trial, TrialRequest } from "../../diagnostics/snapshot/trial.ts";
import { findingLines, notCheckedLines } from "./doctor.ts";
import { wrap } from "./layout.ts";
import { good, type Line } from "./style.ts";
import { table } from "./text.ts";

/** These fields are those of `test -o json`. One that is not known is absent. */
export function requestRow({
  status,
  failure,
  ttftMs,
  promptTokens,
  cachedTokens,
  decision,
  answeredBy,
}: TrialRequest) {
  const { id, chosen } = decision.state === "found" ? decision.object : {};
  return { id, status, failure, chosen, answeredBy, ttftMs, promptTokens, cachedTokens };
}

export function trialLines(
  { entry, model, attempts }: Trial,
  { findings, notChecked, passed }: Diagnosis,
  width: number,
): Line[] {
  const rows = attempts
    .map(requestRow)
    .map((row, index) => [
      index === 0 ? "new" : "repeat",
      String(row.status ?? "-"),
      row.chosen ?? "-",
      row.answeredBy ?? "-",
      row.ttftMs === undefined ? "-" : `${row.ttftMs} ms`,
      row.cachedTokens === undefined ? "-" : `${row.cachedTokens} of ${row.promptTokens ?? "?"}`,
    ]);
  const heading = ["PROMPT", "STATUS", "PICKER CHOSE", "ANSWERED BY", "FIRST TOKEN", "CACHED TOKENS"];
  const sent =
    entry.state === "found"
      ? [
          ...wrap(
            [
              `Sent ${count(attempts.length, "request")}${model ? ` for ${model}` : ""} to ${entry.object.url}${entry.object.via ? `, by port-forward to ${entry.object.via}` : ""}.`,
            ],
            width,
          ),
          [],
          ...table([heading, ...rows])
            .split("\n")
            .map((line) => [line]),
          [],
        ]
      : [];
  return [
    ...sent,
    ...passed.map((code): Line => [good("✓"), ` ${describeCode(code)?.claim}`]),
    ...findings.flatMap((finding) => findingLines(finding, width)),
    ...notChecked.flatMap((check) => notCheckedLines(check.reason, [check], { width, verbose: true })),
  ];
}
