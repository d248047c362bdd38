import {
  F5EPP_KIND,
  INFERENCE_POOL,
  type InferencePool,
  type StoredF5EPP,
} from "../lib/cluster/api/kinds.ts";
import { PORTS, pickerName } from "../lib/cluster/api/names.ts";
import type { KubeClient, Ref } from "../lib/cluster/kube/client.ts";
import { displayName, type KubeObject } from "../lib/cluster/kube/objects.ts";
import { readManifests } from "../lib/cluster/manifest/files.ts";
import { liveReader } from "../lib/controller/reconcile/snapshot.ts";
import { waitUntilAvailable } from "../lib/controller/reconcile/wait.ts";
import { renderF5EPP } from "../lib/controller/render/children.ts";
import { Invalid } from "../lib/core/failure.ts";
import { formatPath, formatProblem, type Problem } from "../lib/core/schema/problem.ts";
import { DEFAULT_PICKER_IMAGE } from "../lib/core/version.ts";
import { type Choices, infer } from "../lib/diagnostics/create/infer.ts";
import { f5eppFor, type PickerChoices, poolFor } from "../lib/diagnostics/create/manifests.ts";
import { planNetworkPolicy } from "../lib/diagnostics/create/network-policy.ts";
import {
  findWorkloads,
  gatewayFacts,
  readCatalog,
  reusablePool,
  type WorkloadName,
} from "../lib/diagnostics/create/read.ts";
import { refuseIfWrong, review } from "../lib/diagnostics/create/review.ts";
import { planRoute, type RouteChoices } from "../lib/diagnostics/create/route.ts";
import { createAll, type Planned, refusalOf } from "../lib/diagnostics/create/write.ts";
import type { Finding } from "../lib/diagnostics/doctor/finding.ts";
import { fromManifests } from "../lib/diagnostics/snapshot/files.ts";
import { Catalog } from "../lib/diagnostics/snapshot/inventory.ts";
import { NETWORK_POLICY } from "../lib/diagnostics/snapshot/kinds.ts";
import { formatManifests, formatObject, type ObjectFormat } from "../lib/ui/print/objects.ts";
import { table } from "../lib/ui/print/text.ts";
import { type ClusterFlags, clientFor } from "./cluster.ts";
import { note, print } from "./output.ts";

interface CreateFlags extends ClusterFlags, Partial<Choices>, Partial<RouteChoices> {
  filename?: string[];
  gatewayClass?: string;
  dryRun: "none" | "client" | "server";
  output?: ObjectFormat;
  force?: boolean;
  wait?: boolean;
  timeout: number;
}

const FLAG_FOR_FIELD: Record<string, string> = {
  "metadata.name": "NAME",
  "metadata.namespace": "--namespace",
  "spec.poolRef.name": "--pool",
  "spec.engine": "--engine",
  "spec.mode": "--mode",
  "spec.blockSize": "--block-size",
  "spec.natsURL": "--nats-url",
  "spec.tokenizer": "--tokenizer",
  "spec.tokenizer.name": "--tokenizer",
  "spec.tokenizer.hfTokenSecret.name": "--hf-token-secret",
  "spec.tokenizer.hfTokenSecret.key": "--hf-token-secret",
  "spec.server.modelServerMetricsPort": "--model-server-metrics-port",
  "spec.replicas": "--replicas",
};

/** An F5EPP alone, for a pool that the user writes. */
export async function create(name: string | undefined, flags: CreateFlags & PickerChoices): Promise<void> {
  const epp = checkedF5EPP({ name: name ?? pickerName(flags.pool), namespace: flags.namespace }, flags);
  if (flags.dryRun === "client") return show([epp], flags);

  const client = await clientFor(flags);
  const metadata = { ...epp.metadata, namespace: client.defaultNamespace };
  await write(client, [[F5EPP_KIND, { ...epp, metadata }]], flags);
  const pool = await liveReader(client)(INFERENCE_POOL, { ...metadata, name: flags.pool });
  if (pool.state === "found") {
    warnIfPoolLooksElsewhere(pool.object);
    warnOf(review({ ...epp, metadata }, pool.object, await readCatalog(client, { workloads: true })));
  }
  await wait(client, { ...epp, metadata }, flags);
}

/** A route alone, for a pool that exists. */
export async function createRoute(name: string, flags: CreateFlags): Promise<void> {
  const client = await clientFor(flags);
  const namespace = client.defaultNamespace;
  const pool = await client.find(INFERENCE_POOL, { namespace, name });
  if (!pool) throw new Invalid(`no InferencePool ${name} in namespace ${namespace}; make one with --from`);
  await finish(client, await routing(client, pool, undefined, flags), flags);
}

/** All that a model server needs: its pool, its picker, and with `--gateway` a route. */
export async function createFrom(
  name: string | undefined,
  from: WorkloadName | undefined,
  flags: CreateFlags,
): Promise<void> {
  const { filename, dryRun } = flags;
  const client = filename && dryRun === "client" ? undefined : await clientFor(flags);
  const catalog =
    client && !filename
      ? await readCatalog(client, { workloads: true })
      : await readFiles(filename ?? [], client?.defaultNamespace ?? flags.namespace);
  const { source, others } = findWorkloads(catalog, from, filename ? undefined : client?.defaultNamespace);
  const [{ object }] = source;
  const { namespace } = object.metadata;
  const { choices, sources, warnings } = infer(source, others, flags);
  note(`From ${displayName(object)}:\n${table(sources).replace(/^/gm, "  ")}`);

  const epp = await storable(client, { name: name ?? pickerName(choices.pool), namespace }, choices, flags);
  const poolRef = { name: choices.pool, namespace };
  const existing =
    client && flags.dryRun !== "client" ? await reusablePool(client, poolRef, source) : undefined;
  const pool = existing ?? poolFor(poolRef, choices);
  const errors = review(epp, pool, catalog);
  // A value that the user gives says that the spec was misread, and doctor reads it in the same way.
  const isOverridden = sources.some(([flag, , from]) => from === "given" && flag !== "--selector");
  const inferred = isOverridden ? [] : [epp, ...(existing ? [] : [pool])];
  if (!flags.force) refuseIfWrong(errors, inferred);
  const planned: Planned[] = existing ? [] : [[INFERENCE_POOL, pool]];
  planned.push([F5EPP_KIND, epp], ...(await routing(client, pool, catalog, flags)));
  // Other gateways may be using a pool that exists.
  const policy =
    client && flags.gateway && !existing && (await planNetworkPolicy(client, poolRef, flags.gateway));
  if (typeof policy === "string")
    note(`warning: no NetworkPolicy keeps other pods from the picker: ${policy}`);
  else if (policy) planned.push([NETWORK_POLICY, policy]);

  warnOf(errors, warnings);
  if (existing) note(`${displayName(existing)} already selects these pods, and is left as it is`);
  warnIfPoolLooksElsewhere(pool);
  await finish(client, planned, flags);
  if (client) await wait(client, epp, flags);
}

function warnOf(errors: readonly Finding[], warnings: readonly string[] = []): void {
  for (const warning of [...errors.map(({ code, message }) => `${message} (${code})`), ...warnings])
    note(`warning: ${warning}; "kubectl epp doctor" gives the fix`);
}

async function readFiles(paths: readonly string[], namespace: string | undefined): Promise<Catalog> {
  const { inventory, warnings } = fromManifests(await readManifests(paths), namespace);
  for (const warning of warnings) note(`warning: ${warning}`);
  const problems = (inventory.rejected ?? []).flatMap(({ object, problems }) =>
    problems.map((problem) => `${inventory.locate?.(object, problem.path)}: ${formatProblem(problem)}`),
  );
  if (problems.length > 0) throw new Invalid(problems.join("\n"));
  return new Catalog(inventory);
}

/** The route and its policies. The Gateway is looked for in the cluster or, with no client, in the files. */
async function routing(
  client: KubeClient | undefined,
  pool: InferencePool,
  files: Catalog | undefined,
  flags: CreateFlags,
): Promise<Planned[]> {
  const { gateway } = flags;
  const catalog = gateway && (client ? await readCatalog(client, { workloads: false, gateway }) : files);
  if (!gateway || !catalog) return [];
  const facts = gatewayFacts(catalog, gateway, pool.metadata.namespace ?? "", flags.gatewayClass);
  const { route, policies, notes } = planRoute(pool, { ...flags, gateway }, facts);
  for (const line of [...notes, ...facts.warnings.map((warning) => `warning: ${warning}`)]) note(line);

  const planned = [route];
  for (const policy of policies) {
    const refusal = client && flags.dryRun !== "client" && (await refusalOf(client, policy));
    if (refusal)
      note(`warning: the ${policy[0].kind} is left out, so the gateway's default limits stay: ${refusal}`);
    else planned.push(policy);
  }
  return planned;
}

async function finish(client: KubeClient | undefined, planned: Planned[], flags: CreateFlags): Promise<void> {
  if (client && flags.dryRun !== "client") return write(client, planned, flags, formatManifests);
  show(
    planned.map(([, object]) => object),
    flags,
    formatManifests,
  );
}

/** F5's own CRD has no fields for rendering, so those that were only inferred are left out there. */
async function storable(
  client: KubeClient | undefined,
  metadata: Ref,
  choices: Choices,
  flags: CreateFlags,
): Promise<StoredF5EPP> {
  const epp = checkedF5EPP(metadata, choices);
  if (!client || flags.dryRun === "client" || Bun.deepEquals(choices.rendering, flags.rendering)) return epp;
  if (!(await refusalOf(client, [F5EPP_KIND, epp]))?.includes('unknown field "spec.tokenizer.')) return epp;
  note(
    "warning: this cluster's F5EPP cannot say how the engine renders chats, so those settings are left out",
  );
  return f5eppFor(metadata, { ...choices, rendering: flags.rendering });
}

function checkedF5EPP(metadata: Ref, choices: PickerChoices): StoredF5EPP {
  const epp = f5eppFor(metadata, choices);
  const checked = renderF5EPP(epp, { pickerImage: DEFAULT_PICKER_IMAGE });
  if (!checked.ok) throw new Invalid(checked.problems.map(byFlag).join("\n"));
  for (const warning of checked.value.warnings) note(`warning: ${byFlag(warning)}`);
  return epp;
}

function byFlag({ path, message }: Problem): string {
  const field = formatPath(path);
  return `${FLAG_FOR_FIELD[field] ?? "a flag"} (${field}): ${message}`;
}

type Format = typeof formatManifests;

const formatOne: Format = (objects, format) => objects.map((object) => formatObject(object, format)).join("");

async function write(
  client: KubeClient,
  planned: Planned[],
  flags: CreateFlags,
  format?: Format,
): Promise<void> {
  show(await createAll(client, planned, { dryRun: flags.dryRun === "server" }), flags, format);
}

function show(objects: KubeObject[], { output, dryRun }: CreateFlags, format = formatOne): void {
  const suffix = { none: "", client: " (dry run)", server: " (server dry run)" }[dryRun];
  print(
    output
      ? format(objects, output)
      : objects.map((object) => `${displayName(object)} created${suffix}`).join("\n"),
  );
}

async function wait(client: KubeClient, epp: StoredF5EPP, flags: CreateFlags): Promise<void> {
  if (!flags.wait || flags.dryRun !== "none") return;
  await waitUntilAvailable(client, epp.metadata, flags.timeout, (detail) => note(`waiting: ${detail}`));
  const { name, namespace } = epp.metadata;
  note(`${displayName(epp)} is Available; try it with "kubectl epp test ${name} -n ${namespace}"`);
}

/** The Service is named after the pool, not the F5EPP, and a pool that names another is never consulted. */
function warnIfPoolLooksElsewhere({
  metadata: { name },
  spec: { endpointPickerRef: ref },
}: InferencePool): void {
  if (ref?.name === pickerName(name) && ref.port?.number === PORTS.extProc) return;
  note(
    `warning: gateways will not ask this picker; set spec.endpointPickerRef of InferencePool ${name} to name ${pickerName(name)}, port ${PORTS.extProc}`,
  );
}
