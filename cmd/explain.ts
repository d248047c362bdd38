import { fieldAt } from "../lib/cluster/api/reference.ts";
import { CannotRun, Invalid } from "../lib/core/failure.ts";
import { formatProblem } from "../lib/core/schema/problem.ts";
import { areaOf, CODES, describeCode } from "../lib/diagnostics/doctor/catalogue.ts";
import { serialize } from "../lib/ui/print/objects.ts";
import { codeLines, fieldLines } from "../lib/ui/print/reference.ts";
import type { Line } from "../lib/ui/print/style.ts";
import type { ClusterFlags } from "./cluster.ts";
import { outputWidth, print, printStyled } from "./output.ts";

export interface ExplainFlags extends ClusterFlags {
  url?: string;
  request?: string;
  requests?: boolean;
  limit: number;
  output?: "json" | "yaml";
}

/** What `explain` prints: `value` for -o, and `lines` for the terminal. */
export interface Answer {
  value: object;
  lines(width: number): Line[];
}

const CODE = /^EPP\d+$/i;
const FIELD = /^\.?(?:f5-?epps?\.)?((?:spec|status)(?:[.[].*)?)$/is;

export async function explain(subject: string | undefined, flags: ExplainFlags): Promise<void> {
  const offline = subject === undefined ? undefined : explainOffline(subject);
  if (offline && (flags.request !== undefined || flags.requests))
    throw new CannotRun(
      `--request and --requests need an F5EPP; if one is named ${subject}, write f5epp/${subject}`,
    );
  const { value, lines } = offline ?? (await explainRunning(subject, flags));
  if (flags.output) print(serialize(value, flags.output));
  else printStyled(lines(outputWidth()));
}

async function explainRunning(subject: string | undefined, flags: ExplainFlags): Promise<Answer> {
  if (flags.url) return (await import("./by-url.ts")).explainByUrl(flags.url, subject, flags);
  if (subject === undefined)
    throw new CannotRun("explain needs an F5EPP's name, a code, spec.FIELD or --url");
  return (await import("./explain-live.ts")).explainLive(subject, flags);
}

function explainOffline(subject: string): Answer | undefined {
  if (CODE.test(subject)) return explainCode(subject);
  const path = FIELD.exec(subject)?.[1];
  if (!path) return undefined;
  const field = fieldAt(path);
  if (!field.ok) throw new Invalid(field.problems.map(formatProblem).join("\n"));
  return { value: field.value, lines: (width) => fieldLines(field.value, width) };
}

function explainCode(typed: string): Answer {
  const check = describeCode(typed);
  if (!check) {
    const codes = CODES.map(({ code }) => code);
    const near = codes.filter((code) => areaOf(code) === areaOf(typed));
    const choices =
      near.length > 0
        ? `those for ${areaOf(typed)} are ${near.join(", ")}`
        : `they run from ${codes[0]} to ${codes.at(-1)}`;
    throw new Invalid(`no check has the code ${typed}; ${choices}`);
  }
  const { code, severity, claim, explanation, causedBy } = check;
  const value = { code, area: areaOf(code), severity, claim, explanation, causedBy };
  return { value, lines: (width) => codeLines(value, width) };
}
