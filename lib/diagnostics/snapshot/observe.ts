import pLimit from "p-limit";
import { PORTS } from "../../cluster/api/names.ts";
import type { KubeClient, Ref } from "../../cluster/kube/client.ts";
import { keyOf, type Pod } from "../../cluster/kube/objects.ts";
import type { Read } from "../../core/read.ts";
import { reasonOf } from "./cluster.ts";
import { found, itemsOf, objectOf, unreadable } from "./inventory.ts";
import { SECRET } from "./kinds.ts";
import { logKey, noObservations, type Observations, pageKey } from "./observations.ts";
import { containersOf, notRead, pickerContainer, statusesOf } from "./picker-pods.ts";
import { PodReader } from "./pod-reader.ts";
import { factsOfSecret, type SecretFacts } from "./secret-facts.ts";
import { isReady } from "./servers.ts";
import type { PickerSnapshot } from "./snapshot.ts";

/** Higher values read faster and sample more workloads, for more load on the API server's proxy. */
const CONCURRENCY = 16;
const SAMPLED_WORKLOADS = 4;

/** Reads what the lists do not hold: Secrets' facts, logs, metrics and the pickers' own reports. */
export async function observe(client: KubeClient, pickers: readonly PickerSnapshot[]): Promise<Observations> {
  const observations = noObservations();
  const { secrets, logs, pages, reports } = observations;
  const pods = new PodReader(client);
  const limit = pLimit(CONCURRENCY);

  async function want<T>(
    into: Record<string, T | ReturnType<typeof notRead>>,
    key: string,
    read: () => Promise<T>,
  ): Promise<void> {
    // Pickers may share a Secret, or model servers.
    if (into[key]) return;
    into[key] = notRead(key);
    into[key] = await limit(read);
  }
  const wantPage = (pod: Pod, port: number): Promise<void> =>
    want(pages, pageKey(pod, port), () => pods.metrics(pod, port));
  const wantLog = (pod: Pod, container: string, previous = false): Promise<void> =>
    want(logs, logKey(pod, container, previous), () => pods.log(pod, container, previous));

  async function observePicker(pod: Pod, vendor: PickerSnapshot["vendor"]): Promise<void> {
    const main = pickerContainer(pod.spec)?.name;
    const key = keyOf(pod.metadata);
    const statuses = statusesOf(pod).filter(
      ({ state, lastState }) => state?.running || state?.terminated || lastState?.terminated,
    );
    const own = statuses.find(({ name }) => name === main);
    if (!own?.state?.running) reports[key] = { state: "unreadable", reason: "the picker is not running" };
    else if (vendor === "f5") reports[key] = { state: "failed", reason: "F5's picker has no report to read" };
    else await want(reports, key, () => pods.report(pod));

    // A working picker's report says more than its log and its metrics do.
    const suffices = isReady(pod) && Boolean(objectOf(reports[key])?.requests.routed);
    await Promise.all([
      ...statuses.filter((status) => status !== own || !suffices).map(({ name }) => wantLog(pod, name)),
      own?.lastState?.terminated && wantLog(pod, own.name, true),
      own?.state?.running && !suffices && wantPage(pod, PORTS.metrics),
    ]);
  }

  await Promise.all(
    pickers.flatMap((picker) => [
      ...secretsOf(picker).map((name) => {
        const ref = { namespace: picker.namespace, name };
        return want(secrets, keyOf(ref), () => readSecret(client, ref));
      }),
      ...itemsOf(picker.pickerPods).map(({ pod }) => observePicker(pod, picker.vendor)),
      ...sampleOf(picker).map((pod) => wantPage(pod, picker.scrapePort)),
    ]),
  );
  return observations;
}

/** Pods of one workload are alike. Our picker also reports on every one of them. */
function sampleOf({ serverPods, vendor }: PickerSnapshot): Pod[] {
  const ready = itemsOf(serverPods).filter(({ pod }) => isReady(pod));
  return [...Map.groupBy(ready, ({ workload }) => workload).values()]
    .slice(0, SAMPLED_WORKLOADS)
    .flatMap((alike) => alike.slice(0, vendor === "kubectl-epp" ? 1 : 3).map(({ pod }) => pod));
}

export function secretsOf({ spec, deployment }: PickerSnapshot): string[] {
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

/** Secret values are dropped on reading; only key names and derived facts are kept. */
function readSecret(client: KubeClient, ref: Ref): Promise<Read<SecretFacts>> {
  return client.find(SECRET, ref).then(
    (secret) => (secret ? found(factsOfSecret(secret)) : { state: "missing", kindMissing: false }),
    (error) => unreadable(reasonOf(error, "get secrets")),
  );
}
