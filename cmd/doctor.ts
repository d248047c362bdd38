import { controllerOf, keyOf } from "../lib/cluster/kube/objects.ts";
import { NETWORK_FUNCTION, NETWORK_FUNCTION_SET } from "../lib/controller/network-functions/kinds.ts";
import { poolOf } from "../lib/controller/reconcile/snapshot.ts";
import { CannotRun, Invalid } from "../lib/core/failure.ts";
import { count } from "../lib/core/words.ts";
import { CODES } from "../lib/diagnostics/doctor/catalogue.ts";
import { SEVERITIES, type Severity } from "../lib/diagnostics/doctor/check.ts";
import { diagnoseAll, diagnoseSets, subjectsOf } from "../lib/diagnostics/doctor/diagnose.ts";
import type { Diagnosis } from "../lib/diagnostics/doctor/finding.ts";
import { toBundle } from "../lib/diagnostics/snapshot/bundle.ts";
import { writeBundle } from "../lib/diagnostics/snapshot/bundle-file.ts";
import type { PickerSnapshot } from "../lib/diagnostics/snapshot/snapshot.ts";
import { clusterSnapshotOf } from "../lib/diagnostics/snapshot/survey.ts";
import { diagnosePools } from "../lib/diagnostics/standalone/diagnose-pools.ts";
import { PickerApi } from "../lib/diagnostics/standalone/picker-api.ts";
import { poolsNamed } from "../lib/diagnostics/standalone/pool-snapshot.ts";
import { doctorLines } from "../lib/ui/print/doctor.ts";
import { toSarif } from "../lib/ui/print/doctor-sarif.ts";
import { serialize } from "../lib/ui/print/objects.ts";
import { clientFor, describeScope } from "./cluster.ts";
import { connectionOf, examineCluster, examineFiles, type SourceFlags } from "./doctor-sources.ts";
import { note, outputWidth, print, printStyled } from "./output.ts";
import { selectObjects, targetOf } from "./select.ts";

interface DoctorFlags extends SourceFlags {
  output?: "json" | "yaml" | "sarif";
  verbose?: boolean;
  failOn: Severity | "never";
  ignore?: string[];
  bundle?: string;
  url?: string;
}

export async function doctor(argument: string | undefined, flags: DoctorFlags): Promise<void> {
  const unknownCode = flags.ignore?.find((ignored) => !CODES.some(({ code }) => code === ignored));
  if (unknownCode)
    note(`warning: --ignore: there is no code ${unknownCode}; docs/reference/codes.md lists them`);

  if (flags.url) {
    const report = await new PickerApi(flags.url).report();
    const pools = poolsNamed(report, argument);
    const subjects = { pools: pools.map(({ pool }) => pool), modelServers: [] };
    return conclude(diagnosePools(flags.url, report, pools), [], flags, subjects);
  }

  const { kind, name } = targetOf(argument);
  if (kind === NETWORK_FUNCTION_SET) return conclude(await examineSets(name, flags), [], flags);

  const { evidence, assembler, pickers } = await (flags.filename
    ? examineFiles(name, flags.filename, flags)
    : examineCluster(name, flags));
  const pools = evidence.chosen && new Set(pickers.map(({ epp }) => keyOf(poolOf(epp))));
  const cluster = clusterSnapshotOf(assembler, pools);
  if (flags.bundle) {
    await writeBundle(flags.bundle, toBundle(evidence, cluster, pickers));
    note(`Saved ${flags.bundle}. It holds no Secret's value, but it does hold names, addresses and logs.`);
  }
  conclude(diagnoseAll(cluster, pickers, connectionOf(flags)), pickers, flags, subjectsOf(cluster.others));
}

async function examineSets(name: string | undefined, flags: DoctorFlags): Promise<Diagnosis> {
  if (flags.filename)
    throw new CannotRun("-f checks every NetworkFunctionReplicaSet in the files; leave out the name");
  if (flags.bundle) throw new CannotRun("--bundle saves only pickers; use -o yaml to keep this report");
  const client = await clientFor(flags);
  const { objects, scope } = await selectObjects(client, NETWORK_FUNCTION_SET, name, flags);
  if (objects.length === 0) note(`No ${NETWORK_FUNCTION_SET.kind} in ${describeScope(scope)}.`);
  const { items } = await client.list(NETWORK_FUNCTION, { namespace: scope.namespace });
  const byOwner = Map.groupBy(items, (item) => controllerOf(item)?.uid);
  const snapshots = objects.map((set) => ({ set, functions: byOwner.get(set.metadata.uid) ?? [] }));
  return diagnoseSets(snapshots, new Date(), connectionOf(flags));
}

function conclude(
  whole: Diagnosis,
  pickers: readonly PickerSnapshot[],
  flags: DoctorFlags,
  subjects = subjectsOf([]),
): void {
  const { output, ignore = [], failOn, verbose = false } = flags;
  const isWanted = ({ code }: { code: string }): boolean => !ignore.includes(code);
  const diagnosis = {
    ...whole,
    findings: whole.findings.filter(isWanted),
    notChecked: whole.notChecked.filter(isWanted),
  };
  const ignored = whole.findings.length - diagnosis.findings.length;

  const report = {
    pickers: pickers.map(({ epp }) => keyOf(epp.metadata)),
    ...subjects,
    ...diagnosis,
    ignored,
  };
  if (!output)
    printStyled(doctorLines(diagnosis, pickers, { width: outputWidth(), verbose, ignored, ...subjects }));
  else print(output === "sarif" ? serialize(toSarif(diagnosis), "json") : serialize(report, output));

  const failing = failOn === "never" ? [] : SEVERITIES.slice(0, SEVERITIES.indexOf(failOn) + 1);
  const failures = diagnosis.findings.filter(({ severity }) => failing.includes(severity));
  if (failures.length > 0)
    throw new Invalid(`${count(failures.length, "finding")} at or above --fail-on=${failOn}`);
}
