import { validateHeaderName, validateHeaderValue } from "node:http";
import { F5EPP_KIND, INFERENCE_POOL } from "../lib/cluster/api/kinds.ts";
import type { KubeClient } from "../lib/cluster/kube/client.ts";
import { keyOf } from "../lib/cluster/kube/objects.ts";
import { poolOf } from "../lib/controller/reconcile/snapshot.ts";
import { isLoopback } from "../lib/core/address.ts";
import { CannotRun, Invalid } from "../lib/core/failure.ts";
import { suggest } from "../lib/core/schema/problem.ts";
import { some } from "../lib/core/words.ts";
import { serversOf } from "../lib/diagnostics/doctor/checks/engine/servers.ts";
import { TRIAL_CHECKS } from "../lib/diagnostics/doctor/checks/trial/checks.ts";
import { diagnoseServing } from "../lib/diagnostics/doctor/diagnose.ts";
import { judge } from "../lib/diagnostics/doctor/judge.ts";
import { Assembler } from "../lib/diagnostics/snapshot/assemble.ts";
import { readInventory } from "../lib/diagnostics/snapshot/cluster.ts";
import { found, itemsOf, objectOf } from "../lib/diagnostics/snapshot/inventory.ts";
import { observe } from "../lib/diagnostics/snapshot/observe.ts";
import type { ServingSnapshot } from "../lib/diagnostics/snapshot/snapshot.ts";
import type { Trial } from "../lib/diagnostics/snapshot/trial.ts";
import { newPrompt, runAttempts } from "../lib/diagnostics/trial/attempts.ts";
import { type Entry, findEntry } from "../lib/diagnostics/trial/entry.ts";
import { firstModel, type TrialTarget } from "../lib/diagnostics/trial/send.ts";
import { atUrl, inCluster } from "../lib/diagnostics/trial/witnesses.ts";
import { serialize } from "../lib/ui/print/objects.ts";
import { requestRow, trialLines } from "../lib/ui/print/trial.ts";
import { type ClusterFlags, clientFor } from "./cluster.ts";
import { connectionOf } from "./doctor-sources.ts";
import { outputWidth, print, printStyled } from "./output.ts";
import { targetOf } from "./select.ts";

interface TestFlags extends ClusterFlags {
  url?: string;
  model?: string;
  header?: string[];
  insecure?: boolean;
  timeout: number;
  output?: "json" | "yaml";
}

interface Cluster {
  client: KubeClient;
  snapshot: ServingSnapshot;
}

export async function test(name: string | undefined, flags: TestFlags): Promise<void> {
  const headers = Object.fromEntries((flags.header ?? []).map(parseHeader));
  const cluster = flags.url && !name ? undefined : await readPool(targetOf(name).name, flags);
  const trial = await runTrial(cluster, headers, flags);

  const { snapshot } = cluster ?? {};
  const connection = connectionOf(flags);
  const findings = snapshot ? diagnoseServing(snapshot, connection).findings : [];
  const object = snapshot?.epp ??
    objectOf(snapshot?.pool) ?? { apiVersion: "", kind: "URL", metadata: { name: flags.url ?? "" } };
  const pickers = snapshot?.epp ? [keyOf(snapshot.epp.metadata)] : [];
  const diagnosis = judge(TRIAL_CHECKS, { ...trial, findings }, { object, pickers, connection });

  const report = {
    ...objectOf(trial.entry),
    model: trial.model,
    requests: trial.attempts.map(requestRow),
    ...diagnosis,
  };
  if (flags.output) print(serialize(report, flags.output));
  else printStyled(trialLines(trial, diagnosis, outputWidth()));
  const failed = diagnosis.findings.find(({ severity }) => severity === "error");
  if (failed) throw new Invalid(`the test failed; "kubectl epp explain ${failed.code}" says more`);
}

async function runTrial(
  cluster: Cluster | undefined,
  headers: Record<string, string>,
  flags: TestFlags,
): Promise<Trial> {
  using cleanup = new DisposableStack();
  const { url = "" } = flags;
  const { snapshot } = cluster ?? {};
  const namespace = snapshot?.namespace;
  const entry =
    cluster && !url
      ? await findEntry(cluster.client, cluster.snapshot, cleanup)
      : found<Entry>({ url, shown: url, headers: {} });
  if (entry.state !== "found") return { namespace, entry, attempts: [] };

  const target: TrialTarget = {
    url: entry.object.url,
    headers: { ...entry.object.headers, ...headers },
    tls: { serverName: entry.object.serverName, rejectUnauthorized: !flags.insecure },
    proxy: url && !isLoopback(new URL(url).hostname) ? undefined : false,
    timeoutMs: flags.timeout,
  };
  const model =
    flags.model ?? entry.object.model ?? (snapshot && servedModel(snapshot)) ?? (await firstModel(target));
  const witnesses = cluster ? inCluster(cluster.client, cluster.snapshot) : atUrl(target);
  const attempts = await runAttempts(target, model, newPrompt(snapshot?.spec?.blockSize), witnesses);
  return { namespace, entry: found({ url: entry.object.shown, via: entry.object.via }), model, attempts };
}

function servedModel(snapshot: ServingSnapshot): string | undefined {
  const reported = objectOf(snapshot.report)?.endpoints.map(({ model }) => model) ?? [];
  return [...serversOf(snapshot).map(({ settings }) => settings?.servedNames.value?.[0]), ...reported].find(
    Boolean,
  );
}

/** The F5EPP or else the pool of that name, or without one the namespace's only pool. */
async function readPool(name: string | undefined, flags: TestFlags): Promise<Cluster> {
  const client = await clientFor(flags);
  const namespace = client.defaultNamespace;
  const assembler = new Assembler(await readInventory(client, namespace), new Date());
  const epps = itemsOf(assembler.catalog.all(F5EPP_KIND));
  const pools = itemsOf(assembler.catalog.all(INFERENCE_POOL)).map(({ metadata }) => metadata.name);
  const names = [
    ...epps.map(({ metadata }) => metadata.name),
    ...pools.filter((pool) => !epps.some((epp) => poolOf(epp).name === pool)),
  ];
  if (names.length === 0)
    throw new Invalid(
      `no F5EPP or InferencePool in namespace ${namespace}; choose another with -n, or give --url`,
    );
  if (!name && names.length > 1) throw new CannotRun(`name one of ${some(names, 10)}`);

  const wanted = name ?? names[0] ?? "";
  const epp =
    epps.find(({ metadata }) => metadata.name === wanted) ??
    epps.find((each) => poolOf(each).name === wanted);
  if (epp) return { client, snapshot: assembler.gather(epp, await observe(client, [assembler.gather(epp)])) };
  if (pools.includes(wanted)) return { client, snapshot: assembler.gatherPool(namespace, wanted) };
  throw new Invalid(
    `no F5EPP or InferencePool "${wanted}" in namespace ${namespace}; ${suggest(wanted, names.slice(0, 20))}`,
  );
}

/** The error does not repeat the header, which may hold a credential. */
function parseHeader(text: string): [string, string] {
  const [, name = "", value = ""] = /^([^:]*):(.*)$/s.exec(text) ?? [];
  try {
    validateHeaderName(name.trim());
    validateHeaderValue(name, value.trim());
  } catch {
    throw new CannotRun('a --header is not valid; write it as "Name: value", on one line');
  }
  return [name.trim().toLowerCase(), value.trim()];
}
