import { F5EPP_KIND, INFERENCE_POOL, type StoredF5EPP } from "../lib/api/kinds.ts";
import { PORTS, pickerName } from "../lib/api/names.ts";
import { Invalid } from "../lib/failure.ts";
import type { KubeClient } from "../lib/kube/client.ts";
import { hasCode } from "../lib/kube/errors.ts";
import { displayName, typeMeta } from "../lib/kube/objects.ts";
import { formatObject, type ObjectFormat } from "../lib/print/objects.ts";
import { waitUntilAvailable } from "../lib/reconcile/wait.ts";
import { renderF5EPP } from "../lib/render/children.ts";
import { formatPath, type Problem } from "../lib/schema/problem.ts";
import { liveReader } from "../lib/snapshot/snapshot.ts";
import { DEFAULT_PICKER_IMAGE } from "../lib/version.ts";
import { type ClusterFlags, clientFor } from "./cluster.ts";
import { note, print } from "./output.ts";

interface CreateFlags extends ClusterFlags {
  pool: string;
  engine: string;
  mode?: string;
  blockSize?: number;
  natsUrl?: string;
  tokenizer?: string;
  modelServerMetricsPort?: number;
  replicas?: number;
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
  "spec.server.modelServerMetricsPort": "--model-server-metrics-port",
  "spec.replicas": "--replicas",
};

export async function create(name: string | undefined, flags: CreateFlags): Promise<void> {
  const manifest = manifestFor(name ?? pickerName(flags.pool), flags);
  const checked = renderF5EPP(manifest, { pickerImage: DEFAULT_PICKER_IMAGE });
  if (!checked.ok) throw new Invalid(checked.problems.map(byFlag).join("\n"));
  for (const warning of checked.value.warnings) note(`warning: ${byFlag(warning)}`);

  const show = (epp: StoredF5EPP, suffix = ""): void =>
    print(flags.output ? formatObject(epp, flags.output) : `${displayName(epp)} created${suffix}`);
  if (flags.dryRun === "client") return show(manifest, " (dry run)");

  const client = clientFor(flags);
  const metadata = { ...manifest.metadata, namespace: client.defaultNamespace };
  const dryRun = flags.dryRun === "server";
  const created = await client.create(F5EPP_KIND, { ...manifest, metadata }, { dryRun }).catch((error) => {
    if (hasCode(error, 409))
      throw new Invalid(`${error.message}; change it with "kubectl edit f5epp ${metadata.name}"`);
    if (hasCode(error, 404) && !error.kindMissing)
      throw new Invalid(`${error.message}; create it, or choose another with -n`);
    throw error;
  });
  show(created, dryRun ? " (server dry run)" : "");
  await warnIfPoolLooksElsewhere(client, flags.pool);

  if (!flags.wait || dryRun) return;
  await waitUntilAvailable(client, metadata, flags.timeout, (detail) => note(`waiting: ${detail}`));
  note(`${displayName(created)} is Available`);
}

/** Only what was asked for: the defaults stay the server's to fill in. */
function manifestFor(name: string, flags: CreateFlags): StoredF5EPP {
  const { namespace, pool, engine, mode, blockSize, natsUrl, tokenizer, modelServerMetricsPort, replicas } =
    flags;
  const spec = {
    poolRef: { name: pool },
    engine,
    mode,
    blockSize,
    natsURL: natsUrl,
    tokenizer: tokenizer === undefined ? undefined : { name: tokenizer },
    server: modelServerMetricsPort === undefined ? undefined : { modelServerMetricsPort },
    replicas,
  };
  return { ...typeMeta(F5EPP_KIND), metadata: { name, namespace }, spec };
}

function byFlag({ path, message }: Problem): string {
  const field = formatPath(path);
  return `${FLAG_FOR_FIELD[field] ?? "a flag"} (${field}): ${message}`;
}

/** The Service is named after the pool, not the F5EPP, and a pool that names another is never consulted. */
async function warnIfPoolLooksElsewhere(client: KubeClient, name: string): Promise<void> {
  const pool = await liveReader(client)(INFERENCE_POOL, { namespace: client.defaultNamespace, name });
  if (pool.state !== "found") return;
  const ref = pool.object.spec.endpointPickerRef;
  if (ref?.name === pickerName(name) && ref.port?.number === PORTS.extProc) return;
  note(
    `warning: gateways will not ask this picker; set spec.endpointPickerRef of InferencePool ${name} to name ${pickerName(name)}, port ${PORTS.extProc}`,
  );
}
