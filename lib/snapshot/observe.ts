import pLimit from "p-limit";
import { PORTS } from "../api/names.ts";
import type { KubeClient, Ref } from "../kube/client.ts";
import { keyOf } from "../kube/objects.ts";
import { factsOfSecret, type SecretFacts } from "../probe/secret-facts.ts";
import { reasonOf } from "./cluster.ts";
import type { Gathered } from "./gathered.ts";
import { found, itemsOf, objectOf, unreadable } from "./inventory.ts";
import { SECRET } from "./kinds.ts";
import { logKey, noObservations, type Observations, pageKey } from "./observations.ts";
import { containersOf, NOT_READ, pickerContainer, statusOf } from "./picker-pods.ts";
import { PodReader } from "./pod-reader.ts";
import { isReady, scrapePort } from "./servers.ts";
import type { Read } from "./snapshot.ts";

const AT_ONCE = 16;
const SAMPLED_WORKLOADS = 4;

/** Reads what the lists do not hold: Secrets' facts, logs, metrics and the pickers' own reports. */
export async function observe(client: KubeClient, pickers: readonly Gathered[]): Promise<Observations> {
  const observations = noObservations();
  const { secrets, logs, pages, reports } = observations;
  const pods = new PodReader(client);
  const reads: (() => Promise<void>)[] = [];
  function want<T>(into: Record<string, T | typeof NOT_READ>, key: string, read: () => Promise<T>): void {
    // Pickers may share a Secret, or model servers.
    if (into[key]) return;
    into[key] = NOT_READ;
    reads.push(async () => {
      into[key] = await read();
    });
  }

  for (const picker of pickers) {
    const { namespace, vendor, spec } = picker;
    for (const name of secretsOf(picker))
      want(secrets, keyOf({ namespace, name }), () => readSecret(client, { namespace, name }));

    for (const { pod } of itemsOf(picker.pickerPods)) {
      const main = pickerContainer(pod.spec);
      for (const container of containersOf(pod.spec)) {
        const { state, lastState } = statusOf(pod, container) ?? {};
        const { name } = container;
        // Our picker's report says more than its log, as long as it runs.
        const isRedundant = container === main && vendor === "kubectl-epp" && isReady(pod);
        if (isRedundant || !(state?.running || state?.terminated || lastState?.terminated)) continue;
        want(logs, logKey(pod, name), () => pods.log(pod, name, false));
        if (container === main && lastState?.terminated)
          want(logs, logKey(pod, name, true), () => pods.log(pod, name, true));
      }
      if (!statusOf(pod, main)?.state?.running) continue;
      if (vendor !== "f5") want(reports, keyOf(pod.metadata), () => pods.report(pod));
      else reports[keyOf(pod.metadata)] = { state: "failed", reason: "F5's picker has no report to read" };
      if (vendor !== "kubectl-epp")
        want(pages, pageKey(pod, PORTS.metrics), () => pods.metrics(pod, PORTS.metrics));
    }

    const ready = itemsOf(picker.serverPods).filter(({ pod }) => isReady(pod));
    const alike = [...Map.groupBy(ready, ({ workload }) => workload).values()].slice(0, SAMPLED_WORKLOADS);
    for (const { pod } of alike.flatMap((group) => group.slice(0, vendor === "kubectl-epp" ? 1 : 3)))
      want(pages, pageKey(pod, scrapePort(spec)), () => pods.metrics(pod, scrapePort(spec)));
  }

  await pLimit(AT_ONCE).map(reads, (read) => read());
  return observations;
}

export function secretsOf({ spec, deployment }: Gathered): string[] {
  const pod = objectOf(deployment)?.spec.template.spec;
  return [
    spec.tokenizer.hfTokenSecret?.name,
    spec.fluentBit?.output.fluentd?.tls?.secretName,
    ...(pod?.volumes ?? []).map(({ secret }) => secret?.secretName),
    ...(pod?.imagePullSecrets ?? []).map(({ name }) => name),
    ...containersOf(pod).flatMap(({ env = [], envFrom = [] }) => [
      ...env.map(({ valueFrom }) => valueFrom?.secretKeyRef?.name),
      ...envFrom.map(({ secretRef }) => secretRef?.name),
    ]),
  ].filter((name): name is string => Boolean(name));
}

/** The values go no further than this function. */
function readSecret(client: KubeClient, ref: Ref): Promise<Read<SecretFacts>> {
  return client.find(SECRET, ref).then(
    (secret) => (secret ? found(factsOfSecret(secret)) : { state: "missing", kindMissing: false }),
    (error) => unreadable(reasonOf(error, "get secrets")),
  );
}
