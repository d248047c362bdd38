// doctor --probe: the only place where a Secret's value is used, and where one leaves the cluster.

import pLimit from "p-limit";
import type { KubeClient } from "../lib/cluster/kube/client.ts";
import { keyOf } from "../lib/cluster/kube/objects.ts";
import { messageOf } from "../lib/core/failure.ts";
import {
  certificateSecret,
  fluentdOf,
  usesTls,
} from "../lib/diagnostics/doctor/checks/fluentd/forwarding.ts";
import {
  picker,
  tokenRef,
  usesHub,
  wantedName,
} from "../lib/diagnostics/doctor/checks/hugging-face/source.ts";
import { probeFluentd } from "../lib/diagnostics/probe/fluentd.ts";
import { askHub } from "../lib/diagnostics/probe/hub.ts";
import { objectOf } from "../lib/diagnostics/snapshot/inventory.ts";
import { SECRET } from "../lib/diagnostics/snapshot/kinds.ts";
import type { Probes } from "../lib/diagnostics/snapshot/probe-results.ts";
import { valuesOf } from "../lib/diagnostics/snapshot/secret-facts.ts";
import type { PickerSnapshot } from "../lib/diagnostics/snapshot/snapshot.ts";
import { note } from "./output.ts";

/** More finishes sooner, but bursts against the Hub's rate limit. */
const CONCURRENCY = 8;

/** By each picker's `namespace/name`. `hub` is the one that the operator chose, if any. */
export async function runProbes(
  client: KubeClient,
  pickers: readonly PickerSnapshot[],
  hub: string | undefined,
): Promise<Record<string, Probes>> {
  note("Probing from this machine. The pods' own network may differ.");
  const entries = await pLimit(CONCURRENCY).map(pickers, async (snapshot) => {
    const key = keyOf(snapshot.epp.metadata);
    const say = (what: string): void => note(`${key}: ${what}`);
    const notChecked = (error: unknown) => ({ state: "not-checked", reason: messageOf(error) }) as const;
    const [hubResult, fluentdResult] = await Promise.all([
      hubProbe(client, snapshot, hub, say).catch(notChecked),
      fluentdProbe(client, snapshot, say).catch(notChecked),
    ]);
    return [key, { hub: hubResult, fluentd: fluentdResult }];
  });
  return Object.fromEntries(entries);
}

async function readValues(client: KubeClient, namespace: string, name: string): Promise<Map<string, string>> {
  const secret = await client.find(SECRET, { namespace, name });
  return secret ? valuesOf(secret) : new Map();
}

async function hubProbe(
  client: KubeClient,
  snapshot: PickerSnapshot,
  chosen: string | undefined,
  say: (what: string) => void,
): Promise<Probes["hub"]> {
  if (!usesHub(snapshot)) return undefined;
  const repository = wantedName(snapshot);
  if (!repository) throw new Error("no tokenizer is pinned, and the model's name is not known");
  const { env = [], envFrom = [] } = picker(snapshot) ?? {};
  const sets = (variable: string): boolean => envFrom.length > 0 || env.some(({ name }) => name === variable);
  // A mirror's token must not go to the public Hub, and no token may go where a manifest points.
  if (!chosen && sets("HF_ENDPOINT"))
    throw new Error("the picker's pod may use a Hub of its own; name it with --hub to probe it");
  const ref = tokenRef(snapshot);
  if (!ref && sets("HF_TOKEN"))
    throw new Error("the picker's token may come from somewhere other than a Secret's key");
  const token = ref && (await readValues(client, snapshot.namespace, ref.name)).get(ref.key);
  const credential = token?.trim() ? `with the token in Secret ${ref?.name}` : "without a token";
  return askHub(repository, { endpoint: chosen, token }, (hub) =>
    say(`asking ${hub} for ${repository}, ${credential}`),
  );
}

async function fluentdProbe(
  client: KubeClient,
  snapshot: PickerSnapshot,
  say: (what: string) => void,
): Promise<Probes["fluentd"]> {
  const { host, port = 0 } = fluentdOf(snapshot) ?? {};
  if (!host || !usesTls(snapshot)) return undefined;
  const name = certificateSecret(snapshot);
  if (!name) throw new Error("the client certificate's Secret is not known");
  const secret = snapshot.secret(name);
  // A certificate that cannot be loaded is a finding already.
  if (secret.state !== "unreadable" && !objectOf(secret)?.tls.keyMatches) return undefined;
  const { namespace } = snapshot;
  const files = await readValues(client, namespace, name);
  return probeFluentd(client, { namespace, host, port, files }, (via) =>
    say(`connecting to ${via}, with the certificate in Secret ${name}`),
  );
}
