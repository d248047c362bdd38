import { CODES } from "../lib/doctor/catalogue.ts";
import { SEVERITIES, type Severity } from "../lib/doctor/check.ts";
import { diagnoseAll } from "../lib/doctor/diagnose.ts";
import type { Diagnosis } from "../lib/doctor/finding.ts";
import { Invalid } from "../lib/failure.ts";
import { keyOf } from "../lib/kube/objects.ts";
import { toYaml } from "../lib/manifest/yaml.ts";
import { doctorLines } from "../lib/print/doctor.ts";
import { toSarif } from "../lib/print/doctor-sarif.ts";
import { toBundle } from "../lib/snapshot/bundle.ts";
import { writeBundle } from "../lib/snapshot/bundle-file.ts";
import type { Gathered } from "../lib/snapshot/gathered.ts";
import { poolOf } from "../lib/snapshot/snapshot.ts";
import { surveyOf } from "../lib/snapshot/survey.ts";
import { count } from "../lib/words.ts";
import { connectionOf, examineCluster, examineFiles, type SourceFlags } from "./doctor-sources.ts";
import { note, outputWidth, print, printStyled } from "./output.ts";

interface DoctorFlags extends SourceFlags {
  output?: "json" | "yaml" | "sarif";
  verbose?: boolean;
  failOn: Severity | "never";
  ignore?: string[];
  bundle?: string;
}

export async function doctor(name: string | undefined, flags: DoctorFlags): Promise<void> {
  const unknownCode = flags.ignore?.find((ignored) => !CODES.some(({ code }) => code === ignored));
  if (unknownCode) note(`warning: --ignore: there is no code ${unknownCode}; docs/codes.md lists them`);

  const { evidence, assembler, pickers } = await (flags.filename
    ? examineFiles(name, flags.filename, flags)
    : examineCluster(name, flags));
  if (flags.bundle) {
    await writeBundle(flags.bundle, toBundle(evidence, assembler.platform, pickers));
    note(`Saved ${flags.bundle}. It holds no Secret's value, but it does hold names, addresses and logs.`);
  }
  const pools = evidence.chosen && new Set(pickers.map(({ epp }) => keyOf(poolOf(epp))));
  const survey = surveyOf(assembler, evidence.inventory.rejected, pools);
  conclude(diagnoseAll(survey, pickers, connectionOf(flags)), pickers, flags);
}

function conclude(whole: Diagnosis, pickers: readonly Gathered[], flags: DoctorFlags): void {
  const { output, ignore = [], failOn, verbose = false } = flags;
  const isWanted = ({ code }: { code: string }): boolean => !ignore.includes(code);
  const diagnosis = {
    ...whole,
    findings: whole.findings.filter(isWanted),
    notChecked: whole.notChecked.filter(isWanted),
  };
  const ignored = whole.findings.length - diagnosis.findings.length;

  const report = { pickers: pickers.map(({ epp }) => keyOf(epp.metadata)), ...diagnosis, ignored };
  if (!output) printStyled(doctorLines(diagnosis, pickers, { width: outputWidth(), verbose, ignored }));
  else if (output === "yaml") print(toYaml(report).trimEnd());
  else print(JSON.stringify(output === "sarif" ? toSarif(diagnosis) : report, null, 2));

  const failing = failOn === "never" ? [] : SEVERITIES.slice(0, SEVERITIES.indexOf(failOn) + 1);
  const failures = diagnosis.findings.filter(({ severity }) => failing.includes(severity));
  if (failures.length > 0)
    throw new Invalid(`${count(failures.length, "finding")} at or above --fail-on=${failOn}`);
}
