// What explain prints with no cluster.
import type { Field } from "../../cluster/api/reference.ts";
import type { CodeDescription } from "../../diagnostics/doctor/catalogue.ts";
import { aligned, type Cell, wrap } from "./layout.ts";
import { accent, bold, dim, type Line } from "./style.ts";

/** Paragraphs are easier to read at this width than at a wide terminal's, or unwrapped. */
const PROSE_WIDTH = 100;

export function codeLines(
  { code, severity, claim, explanation, area, causedBy }: CodeDescription & { area: string },
  width: number,
): Line[] {
  const room = Math.min(width, PROSE_WIDTH);
  const causes = causedBy?.map((prefix) => prefix.padEnd(code.length, "x")).join(", ");
  return [
    ...wrap([bold(code), ` checks that: ${claim}`], room, "  "),
    [],
    ...explanation.split("\n").flatMap((paragraph) => wrap([paragraph], room)),
    [],
    ...aligned(
      [
        [dim("area"), area],
        [dim("severity"), severity],
        ...(causes ? [[dim("may follow from"), causes]] : []),
        [dim("to leave it out"), `kubectl epp doctor --ignore ${code}`],
      ],
      room,
    ),
  ];
}

export function fieldLines(field: Field, width: number): Line[] {
  const room = Math.min(width, PROSE_WIDTH);
  const { path, description, rules, fields } = field;
  const children = fields.map((child): Cell[] => [
    accent(child.path.slice(path.length + 1)),
    [child.description, dim(` (${traitsOf(child)})`)],
  ]);
  return [
    ...wrap([bold(path), `: ${traitsOf(field)}`], room, "  "),
    ...(description ? [[], ...wrap([description], room)] : []),
    ...(rules.length > 0
      ? [[], [bold("RULES")], ...rules.flatMap((rule) => wrap([`- ${rule}`], room, "  "))]
      : []),
    ...(fields.length > 0 ? [[], [bold("FIELDS")], ...aligned(children, room)] : []),
  ];
}

function traitsOf({ type, required, default: preset }: Field): string {
  return [type, required && "required", preset !== undefined && `default ${JSON.stringify(preset)}`]
    .filter(Boolean)
    .join("; ");
}
