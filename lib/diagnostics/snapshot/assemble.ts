import { isOurCrd } from "../../cluster/api/crd.ts";
import { F5EPP_KIND, INFERENCE_POOL, type StoredF5EPP } from "../../cluster/api/kinds.ts";
import { configMapName, MANAGED_BY, MANAGER, pickerName } from "../../cluster/api/names.ts";
import {
  type Attachment,
  INFERENCE_MODEL_REWRITE,
  INFERENCE_OBJECTIVE,
} from "../../cluster/api/objectives.ts";
import {
  CONFIG_MAP,
  DEPLOYMENT,
  type Deployment,
  EVENT,
  type Kind,
  type KubeEvent,
  type KubeObject,
  keyOf,
  SERVICE,
} from "../../cluster/kube/objects.ts";
import { poolSnapshot } from "../../controller/reconcile/snapshot.ts";
import { selectorFor } from "../../controller/render/pod.ts";
import type { Read } from "../../core/read.ts";
import { workloadOf } from "../workload/kinds.ts";
import { labelsOf, type Workload } from "../workload/workload.ts";
import {
  Catalog,
  found,
  type Index,
  type Inventory,
  itemsOf,
  mapRead,
  objectOf,
  unreadable,
} from "./inventory.ts";
import {
  AI_GATEWAY_ROUTE,
  CLAIM,
  DESTINATION_RULE,
  GATEWAY,
  GATEWAY_CLASS,
  type Gateway,
  HTTP_ROUTE,
  type HttpRoute,
  NETWORK_POLICY,
  REFERENCE_GRANT,
} from "./kinds.ts";
import { noObservations, type Observations, pageKey } from "./observations.ts";
import { activeReport, notRead, pickerContainer, pickerPod } from "./picker-pods.ts";
import { platformOf } from "./platform.ts";
import { backendsOf, byPrecedence, matchesOf, overlap, type RouteMatch } from "./routes.ts";
import { salvageSpec } from "./salvage.ts";
import { scrapePortOf } from "./scrape-port.ts";
import { nearMiss, podsMatching, workloadsMatching } from "./servers.ts";
import type { AttachedRoute, PickerSnapshot, Platform, PodRead, ServingSnapshot } from "./snapshot.ts";

type PageOf = (pod: KubeObject) => PodRead<string> | undefined;

const byNamespace = <T extends KubeObject>(kind: Kind<T>): Index<T> => ({
  kind,
  keys: ({ metadata }) => [metadata.namespace ?? ""],
});
const byPool = <T extends KubeObject & Pick<Attachment, "spec">>(kind: Kind<T>): Index<T> => ({
  kind,
  keys: ({ metadata, spec }) => [keyOf({ namespace: metadata.namespace, name: spec?.poolRef?.name ?? "" })],
});

export const CLAIMANTS = byPool(F5EPP_KIND);
const OBJECTIVES = byPool(INFERENCE_OBJECTIVE);
const REWRITES = byPool(INFERENCE_MODEL_REWRITE);
const POOLS = byNamespace(INFERENCE_POOL);
const POLICIES = byNamespace(NETWORK_POLICY);
const DESTINATION_RULES = byNamespace(DESTINATION_RULE);
const GRANTS = byNamespace(REFERENCE_GRANT);
const GATEWAYS: Index<Gateway> = { kind: GATEWAY, keys: ({ metadata }) => [metadata.name] };
const ROUTES: Index<HttpRoute> = { kind: HTTP_ROUTE, keys: (route) => backendsOf(route).map(keyOf) };
const AI_ROUTES: Index<HttpRoute> = { ...ROUTES, kind: AI_GATEWAY_ROUTE };
const WARNINGS: Index<KubeEvent> = {
  kind: EVENT,
  keys: ({ type, metadata, involvedObject }) =>
    type === "Warning" ? [`${involvedObject?.kind}/${metadata.namespace}/${involvedObject?.name}`] : [],
};

/** Puts together what is known about each picker. It does no I/O, and indexes the inventory once. */
export class Assembler {
  readonly catalog: Catalog;
  readonly platform: Platform;
  readonly inventory: Inventory;
  #matchesByKey: Map<string, RouteMatch[]> | undefined;
  readonly #strayRoutes: Index<HttpRoute> = {
    kind: HTTP_ROUTE,
    keys: (route) =>
      backendsOf(route)
        .filter(
          (backend) =>
            backend.kind === INFERENCE_POOL.kind &&
            this.catalog.get(INFERENCE_POOL, backend).state !== "found",
        )
        .map(({ namespace }) => namespace),
  };

  constructor(inventory: Inventory, now: Date) {
    this.inventory = inventory;
    this.catalog = new Catalog(inventory);
    this.platform = platformOf(this.catalog, inventory, now);
  }

  gather(epp: StoredF5EPP, observations: Observations = noObservations()): PickerSnapshot {
    const { catalog, platform } = this;
    const { namespace = "" } = epp.metadata;
    const { spec, problems } = salvageSpec(epp);
    const poolName = spec.poolRef.name;
    const poolKey = keyOf({ namespace, name: poolName });
    const get = <T extends KubeObject>(kind: Kind<T>, name: string): Read<T> =>
      catalog.get(kind, { namespace, name });

    const owned = poolSnapshot(
      (kind, ref) => catalog.get(kind, ref),
      { namespace, name: poolName },
      catalog.byIndex(CLAIMANTS, poolKey),
    );
    const deployment = get(DEPLOYMENT, pickerName(poolName));
    const pickerLabels = objectOf(deployment)?.spec.selector?.matchLabels ?? selectorFor(poolName);
    const pickerPods = mapRead(podsMatching(catalog, namespace, pickerLabels), (pods) =>
      pods.map((pod) => pickerPod(pod, observations)),
    );
    const vendor = vendorOf(epp, objectOf(deployment), platform);
    const config = get(CONFIG_MAP, spec.eppConfig?.configMapRef?.name ?? configMapName(poolName));
    const supplied = spec.eppConfig?.configMapRef ? objectOf(config) : undefined;
    // Of F5's picker, only the spec's setting is documented.
    const scrapePort =
      vendor === "f5"
        ? scrapePortOf(spec)
        : scrapePortOf(spec, supplied, objectOf(get(INFERENCE_POOL, poolName)));

    return {
      ...this.gatherPool(namespace, poolName, (pod) => observations.pages[pageKey(pod, scrapePort)]),
      epp,
      spec,
      problems,
      scrapePort,
      vendor,
      ...owned,
      deployment,
      service: get(SERVICE, pickerName(poolName)),
      config,
      pickerPods,
      report: activeReport(pickerPods),
      probes: observations.probes?.[keyOf(epp.metadata)] ?? {},
      networkPolicies: catalog.lookUp(POLICIES, namespace, namespace),
      objectives: catalog.lookUp(OBJECTIVES, poolKey, namespace),
      rewrites: catalog.lookUp(REWRITES, poolKey, namespace),
      secret: (name) =>
        observations.secrets[keyOf({ namespace, name })] ??
        (platform.source === "files"
          ? unreadable(`Secret ${name} is not in the files`)
          : notRead(`Secret ${name}`)),
      claim: (name) => get(CLAIM, name),
      unclaimedPools: () =>
        catalog
          .byIndex(POOLS, namespace)
          .filter(({ metadata }) => catalog.byIndex(CLAIMANTS, keyOf(metadata)).length === 0)
          .map(({ metadata }) => metadata.name),
      eventsOf: ({ kind, metadata }) =>
        catalog
          .byIndex(WARNINGS, `${kind}/${keyOf(metadata)}`)
          // A StatefulSet's pod, or a claim, may have had a predecessor of the same name.
          .filter(({ involvedObject }) => (involvedObject?.uid ?? metadata.uid) === metadata.uid)
          .sort((a, b) => timeOf(a).localeCompare(timeOf(b))),
    };
  }

  /** A pool, whoever's picker it has. */
  gatherPool(namespace: string, poolName: string, pageOf?: PageOf): ServingSnapshot {
    const { catalog } = this;
    const pool = catalog.get(INFERENCE_POOL, { namespace, name: poolName });
    const poolKey = keyOf({ namespace, name: poolName });
    const routes = catalog.matches(
      HTTP_ROUTE,
      this.#written([...catalog.byIndex(ROUTES, poolKey), ...catalog.byIndex(AI_ROUTES, poolKey)]),
    );
    return {
      ...this.platform,
      namespace,
      poolName,
      pool,
      vendor: "unknown",
      ...this.#servers(pool, pageOf),
      routes: mapRead(routes, (all) => all.map((route) => this.#route(route))),
      winnerOf: (match) =>
        this.#matches()
          .get(match.key)
          ?.find((other) => overlap(match, other)) ?? match,
      strayRoutes: catalog.byIndex(this.#strayRoutes, namespace),
      destinationRules: catalog.lookUp(DESTINATION_RULES, namespace, namespace),
      grants: catalog.lookUp(GRANTS, namespace, namespace),
      configMap: (name) => catalog.get(CONFIG_MAP, { namespace, name }),
      serviceNamed: (name) => catalog.get(SERVICE, { namespace, name }),
      poolNamed: (name) => catalog.get(INFERENCE_POOL, { namespace, name }),
    };
  }

  /** Model servers of one namespace that no pool selects. */
  gatherServers(workloads: readonly Workload[]): ServingSnapshot {
    const namespace = workloads[0]?.object.metadata.namespace ?? "";
    const serverPods = workloads.flatMap((workload) =>
      itemsOf(podsMatching(this.catalog, namespace, workload.identity ?? labelsOf(workload)))
        .filter((pod) => workloadOf(pod, workloads) === workload)
        .map((pod) => ({ pod, workload })),
    );
    return {
      ...this.gatherPool(namespace, ""),
      pool: { state: "missing", kindMissing: false },
      workloads: found(workloads),
      serverPods: found(serverPods),
    };
  }

  #servers(
    pool: ServingSnapshot["pool"],
    pageOf?: PageOf,
  ): Pick<ServingSnapshot, "serverPods" | "workloads" | "nearMiss"> {
    if (pool.state !== "found") {
      const unknown = pool.state === "unreadable" ? pool : unreadable("the InferencePool does not exist");
      return { serverPods: unknown, workloads: unknown, nearMiss: undefined };
    }
    const { namespace = "" } = pool.object.metadata;
    const selector = pool.object.spec.selector.matchLabels;
    const workloads = workloadsMatching(this.catalog, namespace, selector);
    const serverPods = mapRead(podsMatching(this.catalog, namespace, selector), (pods) =>
      pods.map((pod) => ({
        pod,
        workload: workloadOf(pod, itemsOf(workloads)),
        metrics: pageOf?.(pod),
      })),
    );
    const isEmpty = itemsOf(workloads).length + itemsOf(serverPods).length === 0;
    return {
      serverPods,
      workloads,
      nearMiss: isEmpty ? nearMiss(this.catalog, namespace, selector) : undefined,
    };
  }

  /** Leaves out the HTTPRoutes that were made of an AIGatewayRoute, since a fix to one would be undone. */
  #written(routes: readonly HttpRoute[]): HttpRoute[] {
    return routes.filter(
      ({ kind, metadata }) =>
        kind !== HTTP_ROUTE.kind || this.catalog.get(AI_GATEWAY_ROUTE, metadata).state !== "found",
    );
  }

  #matches(): Map<string, RouteMatch[]> {
    this.#matchesByKey ??= Map.groupBy(
      this.#written([HTTP_ROUTE, AI_GATEWAY_ROUTE].flatMap((kind) => itemsOf(this.catalog.all(kind))))
        .flatMap(matchesOf)
        .sort(byPrecedence),
      ({ key }) => key,
    );
    return this.#matchesByKey;
  }

  #route(route: HttpRoute): AttachedRoute {
    const parents = (route.spec?.parentRefs ?? [])
      .filter(({ kind = GATEWAY.kind }) => kind === GATEWAY.kind)
      .map((ref) => {
        const gateway = this.catalog.get(GATEWAY, {
          namespace: ref.namespace ?? route.metadata.namespace,
          name: ref.name,
        });
        const gatewayClass =
          gateway.state === "found"
            ? this.catalog.get(GATEWAY_CLASS, { name: gateway.object.spec?.gatewayClassName ?? "" })
            : gateway;
        const namesakes =
          ref.namespace || gateway.state === "found" ? [] : this.catalog.byIndex(GATEWAYS, ref.name);
        const elsewhere = namesakes.flatMap(({ metadata }) => metadata.namespace ?? []);
        return { ref, gateway, gatewayClass, elsewhere };
      });
    return { route, attached: objectOf(this.catalog.get(HTTP_ROUTE, route.metadata)) ?? route, parents };
  }
}

/** Whose picker this is, by the strongest evidence first: who writes the status, who made the Deployment, who installed the CRD. */
function vendorOf(
  epp: StoredF5EPP,
  deployment: Deployment | undefined,
  platform: Platform,
): PickerSnapshot["vendor"] {
  const writer = epp.metadata.managedFields?.find(({ subresource }) => subresource === "status")?.manager;
  if (writer === MANAGER || deployment?.metadata.labels?.[MANAGED_BY] === MANAGER) return "kubectl-epp";
  if (writer || pickerContainer(deployment?.spec.template.spec)?.image?.includes("f5-epp")) return "f5";
  const crd = objectOf(platform.crd(F5EPP_KIND));
  if (crd) return isOurCrd(crd) ? "kubectl-epp" : "f5";
  if (itemsOf(platform.controllers).length > 0) return "kubectl-epp";
  return itemsOf(platform.cneInstances).length > 0 ? "f5" : "unknown";
}

function timeOf({ lastTimestamp, eventTime }: KubeEvent): string {
  return lastTimestamp ?? eventTime ?? "";
}
