// doctor --probe: the only place where a Secret's value is used, and where one leaves the cluster.

import pLimit from "p-limit";
import { certificateSecret, fluentdOf, usesTls } from "../lib/doctor/checks/fluentd/forwarding.ts";
import { picker, tokenRef, usesHub, wantedName } from "../lib/doctor/checks/hugging-face/source.ts";
import { messageOf } from "../lib/failure.ts";
import type { KubeClient } from "../lib/kube/client.ts";
import { keyOf } from "../lib/kube/objects.ts";
import { probeFluentd } from "../lib/probe/fluentd.ts";
import { askHub } from "../lib/probe/hub.ts";
import type { Probes } from "../lib/probe/results.ts";
import { valuesOf } from "../lib/probe/secret-facts.ts";
import type { Gathered } from "../lib/snapshot/gathered.ts";
import { objectOf } from "../lib/snapshot/inventory.ts";
import { SECRET } from "../lib/snapshot/kinds.ts";
import { note } from "./output.ts";

const AT_ONCE = 8;

/** By each picker's `namespace/name`. `hub` is the one that the operator chose, if any. */
export async function runProbes(
  client: KubeClient,
  pickers: readonly Gathered[],
  hub: string | undefined,
): Promise<Record<string, Probes>> {
  note("Probing from this machine. The pods' own network may differ.");
  const entries = await pLimit(AT_ONCE).map(pickers, async (gathered) => {
    const key = keyOf(gathered.epp.metadata);
    const say = (what: string): void => note(`${key}: ${what}`);
    const notChecked = (error: unknown) => ({ state: "not-checked", reason: messageOf(error) }) as const;
    const [asked, shaken] = await Promise.all([
      hubProbe(client, gathered, hub, say).catch(notChecked),
      fluentdProbe(client, gathered, say).catch(notChecked),
    ]);
    return [key, { hub: asked, fluentd: shaken }];
  });
  return Object.fromEntries(entries);
}

async function readValues(client: KubeClient, namespace: string, name: string): Promise<Map<string, string>> {
  const secret = await client.find(SECRET, { namespace, name });
  return secret ? valuesOf(secret) : new Map();
}

async function hubProbe(
  client: KubeClient,
  gathered: Gathered,
  chosen: string | undefined,
  say: (what: string) => void,
): Promise<Probes["hub"]> {
  if (!usesHub(gathered)) return undefined;
  const repository = wantedName(gathered);
  if (!repository) throw new Error("no tokenizer is pinned, and the model's name is not known");
  const { env = [], envFrom = [] } = picker(gathered) ?? {};
  const sets = (variable: string): boolean => envFrom.length > 0 || env.some(({ name }) => name === variable);
  // A mirror's token must not go to the public Hub, and no token may go where a manifest points.
  if (!chosen && sets("HF_ENDPOINT"))
    throw new Error("the picker's pod may use a Hub of its own; name it with --hub to probe it");
  const ref = tokenRef(gathered);
  if (!ref && sets("HF_TOKEN"))
    throw new Error("the picker's token may come from somewhere other than a Secret's key");
  const token = ref && (await readValues(client, gathered.namespace, ref.name)).get(ref.key);
  const credential = token?.trim() ? `with the token in Secret ${ref?.name}` : "without a token";
  return askHub(repository, { endpoint: chosen, token }, (hub) =>
    say(`asking ${hub} for ${repository}, ${credential}`),
  );
}

async function fluentdProbe(
  client: KubeClient,
  gathered: Gathered,
  say: (what: string) => void,
): Promise<Probes["fluentd"]> {
  const { host, port = 0 } = fluentdOf(gathered) ?? {};
  if (!host || !usesTls(gathered)) return undefined;
  const name = certificateSecret(gathered);
  if (!name) throw new Error("the client certificate's Secret is not known");
  const secret = gathered.secret(name);
  // A certificate that cannot be loaded is a finding already.
  if (secret.state !== "unreadable" && !objectOf(secret)?.tls.keyMatches) return undefined;
  const { namespace } = gathered;
  const files = await readValues(client, namespace, name);
  return probeFluentd(client, { namespace, host, port, files }, (via) =>
    say(`connecting to ${via}, with the certificate in Secret ${name}`),
  );
}
