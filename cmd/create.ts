import {
  F5EPP_KIND,
  INFERENCE_POOL,
  type InferencePool,
  type StoredF5EPP,
} from "../lib/cluster/api/kinds.ts";
import { PORTS, pickerName } from "../lib/cluster/api/names.ts";
import type { KubeClient, Ref } from "../lib/cluster/kube/client.ts";
import { displayName, type KubeObject } from "../lib/cluster/kube/objects.ts";
import { liveReader } from "../lib/controller/reconcile/snapshot.ts";
import { waitUntilAvailable } from "../lib/controller/reconcile/wait.ts";
import { renderF5EPP } from "../lib/controller/render/children.ts";
import { Invalid } from "../lib/core/failure.ts";
import { formatPath, type Problem } from "../lib/core/schema/problem.ts";
import { DEFAULT_PICKER_IMAGE } from "../lib/core/version.ts";
import { type Choices, infer } from "../lib/diagnostics/create/infer.ts";
import { f5eppFor, type PickerChoices, poolFor, routeFor } from "../lib/diagnostics/create/manifests.ts";
import {
  gatewayProblem,
  readWorkloads,
  reusablePool,
  type WorkloadName,
} from "../lib/diagnostics/create/read.ts";
import { createAll, type Planned } from "../lib/diagnostics/create/write.ts";
import { HTTP_ROUTE } from "../lib/diagnostics/snapshot/kinds.ts";
import { formatManifests, formatObject, type ObjectFormat } from "../lib/ui/print/objects.ts";
import { table } from "../lib/ui/print/text.ts";
import { type ClusterFlags, clientFor } from "./cluster.ts";
import { note, print } from "./output.ts";

interface CreateFlags extends ClusterFlags, Partial<Choices> {
  gateway?: Ref;
  hostname?: string[];
  dryRun: "none" | "client" | "server";
  output?: ObjectFormat;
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

const ROUTE_KIND = { ...HTTP_ROUTE, installAdvice: "install the Gateway API's CRDs, or drop --gateway" };

/** An F5EPP alone, for a pool that the user writes. */
export async function create(name: string | undefined, flags: CreateFlags & PickerChoices): Promise<void> {
  const epp = checkedF5EPP({ name: name ?? pickerName(flags.pool), namespace: flags.namespace }, flags);
  if (flags.dryRun === "client") return show([epp], flags);

  const client = await clientFor(flags);
  const metadata = { ...epp.metadata, namespace: client.defaultNamespace };
  await write(client, [[F5EPP_KIND, { ...epp, metadata }]], flags);
  const pool = await liveReader(client)(INFERENCE_POOL, { ...metadata, name: flags.pool });
  if (pool.state === "found") warnIfPoolLooksElsewhere(pool.object);
  await wait(client, { ...epp, metadata }, flags);
}

/** All that a running model server needs: its pool, its picker, and with `--gateway` a route. */
export async function createFrom(
  name: string | undefined,
  from: WorkloadName,
  flags: CreateFlags,
): Promise<void> {
  const client = await clientFor(flags);
  const namespace = client.defaultNamespace;
  const { source, others } = await readWorkloads(client, from);
  const { choices, sources, warnings } = infer(source, others, flags);
  note(`From ${displayName(source.object)}:\n${table(sources).replace(/^/gm, "  ")}`);

  const epp = checkedF5EPP({ name: name ?? pickerName(choices.pool), namespace }, choices);
  const poolRef = { name: choices.pool, namespace };
  const existing = flags.dryRun === "client" ? undefined : await reusablePool(client, poolRef, source);
  const pool = existing ?? poolFor(poolRef, choices);
  const planned: Planned[] = existing ? [] : [[INFERENCE_POOL, pool]];
  planned.push([F5EPP_KIND, epp]);
  if (flags.gateway) planned.push([ROUTE_KIND, routeFor(pool, flags.gateway, flags.hostname)]);
  const unwelcome = flags.gateway && (await gatewayProblem(client, flags.gateway));

  for (const warning of warnings) note(`warning: ${warning}; "kubectl epp doctor" gives the fix`);
  if (unwelcome) note(`warning: ${unwelcome}`);
  if (existing) note(`${displayName(existing)} already selects these pods, and is left as it is`);
  warnIfPoolLooksElsewhere(pool);

  if (flags.dryRun === "client")
    return show(
      planned.map(([, object]) => object),
      flags,
      formatManifests,
    );
  await write(client, planned, flags, formatManifests);
  await wait(client, epp, flags);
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
  note(`${displayName(epp)} is Available`);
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
