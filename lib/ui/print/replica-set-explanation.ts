import type { SetExplanation } from "../../diagnostics/explain/replica-set.ts";
import { MARKS, overviewLines } from "./explanation.ts";
import { wrap } from "./layout.ts";
import { bold, dim, type Line } from "./style.ts";

export function setLines(explanation: SetExplanation, now: Date, width: number): Line[] {
  const labelled = (label: string, text: string): Line[] =>
    wrap([dim(`    ${label}  `), text], width, " ".repeat(10));
  return [
    ...overviewLines({ ...explanation, conditions: [] }, now, width),
    ...explanation.shortfalls.flatMap(({ severity, reason, message, evidence, advice }) => [
      [],
      ...wrap([MARKS[severity], " ", bold(reason), `: ${message}`], width, "    "),
      ...evidence.flatMap((seen) => labelled("seen", seen)),
      ...labelled("next", advice),
    ]),
  ];
}
