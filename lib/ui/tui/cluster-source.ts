import { F5EPP_KIND } from "../../cluster/api/kinds.ts";
import { PORTS } from "../../cluster/api/names.ts";
import type { KubeClient } from "../../cluster/kube/client.ts";
import { hasCode } from "../../cluster/kube/errors.ts";
import type { Pod } from "../../cluster/kube/objects.ts";
import { EVENT, type KubeEvent, keyOf, NAMESPACE } from "../../cluster/kube/objects.ts";
import { CannotRun } from "../../core/failure.ts";
import { type RecentDecisions, recentRequests } from "../../diagnostics/explain/ask.ts";
import { readInventory } from "../../diagnostics/snapshot/cluster.ts";
import { type Inventory, itemsOf } from "../../diagnostics/snapshot/inventory.ts";
import { noObservations, type Observations, pageKey } from "../../diagnostics/snapshot/observations.ts";
import { observe } from "../../diagnostics/snapshot/observe.ts";
import { containerStatusOf, containersOf, pickerContainer } from "../../diagnostics/snapshot/picker-pods.ts";
import { PodReader } from "../../diagnostics/snapshot/pod-reader.ts";
import { isReady } from "../../diagnostics/snapshot/servers.ts";
import type { PickerSnapshot } from "../../diagnostics/snapshot/snapshot.ts";
import type { ContainerLog, DataSource } from "./view-state.ts";
import { WatchCache } from "./watch-cache.ts";

/** Shorter times show an outage sooner, but cost more requests and take a slow API server for a dead one. */
const HEARTBEAT_MS = 2000;
const REQUEST_TIMEOUT_MS = 5000;
/** When the inventory is rebuilt, after a change and without one. Sooner is fresher, and costs more CPU. */
const REBUILD_MS = { afterChange: 1000, always: 5000 };
/** Higher limits show more decisions and pods, for more traffic through the API server at each refresh. */
const DECISIONS_SHOWN = 100;
const MAX_PODS_SCRAPED = 32;

interface Watched {
  namespace: string | undefined;
  cache: WatchCache;
  built?: { inventory: Inventory; at: number };
  dueAt: number;
}

/** A cluster: its objects from watches, and its pods through the API server's proxy. It only reads. */
export class ClusterSource implements DataSource {
  readonly context: string;
  readonly connection: readonly string[];
  readonly faults = [];
  readonly #client: KubeClient;
  readonly #shortTimeoutClient: KubeClient;
  #watched: Watched | undefined;
  #answeredAt = Date.now();

  constructor(client: KubeClient, connection: readonly string[]) {
    this.#client = client;
    this.#shortTimeoutClient = client.withTimeout(REQUEST_TIMEOUT_MS);
    this.context = client.contextName;
    this.connection = connection;
  }

  async inventory(namespace: string | undefined): Promise<Inventory> {
    try {
      if (Date.now() - this.#answeredAt > HEARTBEAT_MS) await this.#heartbeat();
      const watched = this.#watch(namespace);
      // First and alone, so that a refusal is not followed by a list of every other kind.
      await watched.cache.list(F5EPP_KIND, { namespace });
      if (watched.cache.outage) throw new CannotRun(watched.cache.outage);
      if (!watched.built || Date.now() >= watched.dueAt) {
        watched.dueAt = Date.now() + REBUILD_MS.always;
        watched.built = { inventory: await readInventory(watched.cache, namespace), at: Date.now() };
      }
      return watched.built.inventory;
    } catch (error) {
      // A watch can outlive a lost route without ever failing, so all of them start afresh.
      this.close();
      this.#answeredAt = 0;
      throw error;
    }
  }

  async observe(snapshot: PickerSnapshot): Promise<Observations> {
    return this.#unlessOutage(await observe(this.#client, [snapshot]));
  }

  async pulse(snapshot: PickerSnapshot, isOpen: boolean): Promise<Partial<Observations>> {
    const reader = new PodReader(this.#client);
    const { reports, pages } = noObservations();
    const pickers = runningPods(snapshot);
    if (snapshot.vendor !== "f5") {
      await Promise.all(
        pickers.map(async (pod) => (reports[keyOf(pod.metadata)] = await reader.report(pod))),
      );
      return this.#unlessOutage({ reports });
    }
    // F5's picker says nothing of each pod, so the model servers are asked themselves.
    const servers = itemsOf(snapshot.serverPods).flatMap(({ pod }) => (isOpen && isReady(pod) ? pod : []));
    const targets = [
      ...pickers.map((pod) => ({ pod, port: PORTS.metrics })),
      ...servers.slice(0, MAX_PODS_SCRAPED).map((pod) => ({ pod, port: snapshot.scrapePort })),
    ];
    await Promise.all(
      targets.map(async ({ pod, port }) => (pages[pageKey(pod, port)] = await reader.metrics(pod, port))),
    );
    return this.#unlessOutage({ pages });
  }

  async decisions(snapshot: PickerSnapshot): Promise<RecentDecisions> {
    if (snapshot.vendor === "f5")
      throw new CannotRun("F5's picker keeps no record of them, and logs picks only at its debug level");
    const recent = await recentRequests(
      this.#shortTimeoutClient,
      requirePods(snapshot, runningPods(snapshot)),
      DECISIONS_SHOWN,
    );
    if (recent.unanswered.length > 0) await this.#heartbeat();
    return recent;
  }

  async events(namespace: string): Promise<KubeEvent[]> {
    return (await (this.#watched?.cache ?? this.#client).list(EVENT, { namespace })).items;
  }

  async logs(snapshot: PickerSnapshot): Promise<ContainerLog[]> {
    const reader = new PodReader(this.#client);
    const pods = requirePods(
      snapshot,
      itemsOf(snapshot.pickerPods).map(({ pod }) => pod),
    );
    const runs = pods.flatMap((pod) =>
      containersOf(pod.spec).flatMap((container) => {
        const { state, lastState } = containerStatusOf(pod, container) ?? {};
        // Between two runs, the current log is the one that ended.
        const withPrevious = state?.running && lastState?.terminated;
        return (withPrevious ? [true, false] : [false]).map((previous) => ({
          pod,
          container: container.name,
          previous,
        }));
      }),
    );
    const reads = await Promise.all(
      runs.map(async (run) => ({ ...run, read: await reader.log(run.pod, run.container, run.previous) })),
    );
    const logs = reads.flatMap(({ pod, container, read }) =>
      read.state === "found" ? { pod: pod.metadata.name, container, text: read.object } : [],
    );
    const first = reads[0]?.read;
    if (logs.length === 0 && first?.state === "unreadable") throw new CannotRun(first.reason);
    return logs;
  }

  async namespaces(): Promise<string[]> {
    return (await this.#shortTimeoutClient.list(NAMESPACE, {})).items.map(({ metadata }) => metadata.name);
  }

  close(): void {
    this.#watched?.cache.close();
    this.#watched = undefined;
  }

  /** Reads that failed with the whole connection are thrown away, so that the screen keeps the last good ones. */
  async #unlessOutage<T extends Partial<Observations>>(observed: T): Promise<T> {
    const reads = Object.values({ ...observed.reports, ...observed.pages, ...observed.logs });
    if (reads.some(({ state }) => state === "unreadable")) await this.#heartbeat();
    return observed;
  }

  /** A quiet watch and a dead one look the same, so something is asked that costs the server next to nothing. */
  async #heartbeat(): Promise<void> {
    await this.#shortTimeoutClient
      .find(F5EPP_KIND, { namespace: this.#client.defaultNamespace, name: "heartbeat" })
      .catch((error) => {
        if (!hasCode(error, 403)) throw error;
      });
    this.#answeredAt = Date.now();
  }

  #watch(namespace: string | undefined): Watched {
    if (this.#watched && this.#watched.namespace === namespace) return this.#watched;
    this.close();
    const cache = new WatchCache(this.#client, (kind) => {
      const soonest = kind.kind === F5EPP_KIND.kind ? 0 : (watched.built?.at ?? 0) + REBUILD_MS.afterChange;
      watched.dueAt = Math.min(watched.dueAt, soonest);
    });
    const watched: Watched = { namespace, cache, dueAt: 0 };
    this.#watched = watched;
    return watched;
  }
}

function runningPods({ pickerPods }: PickerSnapshot): Pod[] {
  return itemsOf(pickerPods).flatMap(({ pod }) =>
    containerStatusOf(pod, pickerContainer(pod.spec))?.state?.running ? pod : [],
  );
}

function requirePods({ pickerPods }: PickerSnapshot, pods: Pod[]): Pod[] {
  if (pods.length > 0) return pods;
  throw new CannotRun(pickerPods.state === "unreadable" ? pickerPods.reason : "no picker pod is running");
}
