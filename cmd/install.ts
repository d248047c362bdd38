import { CRD_NAME, f5eppCrd, isOurCrd } from "../lib/api/crd.ts";
import { INFERENCE_POOL } from "../lib/api/kinds.ts";
import { CannotRun } from "../lib/failure.ts";
import type { KubeClient } from "../lib/kube/client.ts";
import { hasCode, missingKindMessage } from "../lib/kube/errors.ts";
import { CRD, crdNameOf, displayName, isTrue } from "../lib/kube/objects.ts";
import { formatObject, type ObjectFormat } from "../lib/print/objects.ts";
import { type ClusterFlags, clientFor } from "./cluster.ts";
import { note, print } from "./output.ts";

const ESTABLISH_TIMEOUT_MS = 30_000;

interface InstallFlags extends ClusterFlags {
  dryRun: "none" | "client" | "server";
  output?: ObjectFormat;
}

export async function install(flags: InstallFlags): Promise<void> {
  if (flags.dryRun === "client") return print(formatObject(f5eppCrd(), flags.output ?? "yaml"));

  const client = clientFor(flags);
  const before = await client.find(CRD, { name: CRD_NAME });
  const dryRun = flags.dryRun === "server";
  const foreign = before && !isOurCrd(before);
  const crd = foreign ? before : await client.apply(CRD, f5eppCrd(), { dryRun });
  if (!dryRun) await established(client);

  const verb = !before
    ? "created"
    : before.metadata.generation === crd.metadata.generation
      ? "unchanged"
      : "configured";
  print(
    flags.output
      ? formatObject(crd, flags.output)
      : `${displayName(crd)} ${verb}${dryRun ? " (server dry run)" : ""}`,
  );
  if (foreign)
    note(
      "warning: kubectl-epp did not install this CRD, so it was left alone; F5's controller is probably in charge",
    );
  if (await lacksPoolCrd(client)) note(`warning: ${missingKindMessage(INFERENCE_POOL)}`);
}

/** So that a `create` on the script's next line finds the kind served. */
async function established(client: KubeClient): Promise<void> {
  const deadline = performance.now() + ESTABLISH_TIMEOUT_MS;
  while (!isTrue((await client.get(CRD, { name: CRD_NAME })).status?.conditions, "Established")) {
    if (performance.now() > deadline) {
      throw new CannotRun(`the API server has not accepted the CRD; see "kubectl describe crd ${CRD_NAME}"`);
    }
    await Bun.sleep(50);
  }
}

function lacksPoolCrd(client: KubeClient): Promise<boolean> {
  return client.get(CRD, { name: crdNameOf(INFERENCE_POOL) }).then(
    () => false,
    (error) => hasCode(error, 404),
  );
}
