// The pool's model servers, one for each pod template, with what their specs and their metrics say.

import type { KubeObject, Pod } from "../../../../cluster/kube/objects.ts";
import { splitAddress } from "../../../../core/address.ts";
import type { Labels } from "../../../../core/labels.ts";
import type { Path } from "../../../../core/schema/problem.ts";
import { ENGINES } from "../../../../picker/engines/engines.ts";
import { type Load, readLoad } from "../../../../picker/engines/load.ts";
import { roleOf } from "../../../../picker/engines/roles.ts";
import type { EndpointReport } from "../../../../picker/report/report.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import type { ServerPod, ServingSnapshot } from "../../../snapshot/snapshot.ts";
import { type Following, followingOf } from "../../../workload/followers.ts";
import { type ModelServer, readModelServer, runningContainers } from "../../../workload/model-server.ts";
import { nameOfWorkload, type Workload } from "../../../workload/workload.ts";
import { type Fault, PASS, SKIP, unknown, type Verdict } from "../../check.ts";
import { memoize } from "../memoize.ts";

export interface Server {
  /** The workload, or a pod that has none. */
  object: KubeObject;
  name: string;
  workload: Workload | undefined;
  /** Where `template` is in `object`. */
  path: Path;
  template: Pod["spec"];
  /** A running pod's where there is one, since webhooks add to a template. */
  pod: Pod["spec"];
  labels: Labels;
  settings: ModelServer | undefined;
  following: Following | undefined;
  pods: readonly ServerPod[];
  /** One pod's metrics, on the port that the picker scrapes. */
  page: Buffer | undefined;
  /** What the picker says of these pods. */
  endpoints: readonly EndpointReport[];
}

export type KnownServer = Server & { settings: ModelServer };

/** All that the pool selects, whether or not it can serve. */
export const membersOf = memoize((snapshot: ServingSnapshot): Server[] => {
  const reports = Map.groupBy(
    objectOf(snapshot.report)?.endpoints ?? [],
    ({ address }) => splitAddress(address)?.ip,
  );
  const groups = Map.groupBy(itemsOf(snapshot.serverPods), ({ workload, pod }) => workload ?? ownerOf(pod));
  for (const workload of itemsOf(snapshot.workloads))
    if (workload.replicas !== 0 || !snapshot.poolName) groups.getOrInsert(workload, []);
  return [...groups].map(([owner, pods]) => {
    const server = describe(typeof owner === "string" ? undefined : owner, pods, snapshot);
    return { ...server, endpoints: pods.flatMap(({ pod }) => reports.get(pod.status?.podIP ?? "") ?? []) };
  });
});

/** Without the followers of a server that spans several pods. */
export const serversOf = memoize((snapshot: ServingSnapshot): Server[] =>
  membersOf(snapshot).filter(({ following }) => !following || following.exceptFirst),
);

/** By the F5EPP's mode, or without one by the pods' labels. */
export function isDisaggregated(snapshot: ServingSnapshot): boolean {
  if (snapshot.spec) return snapshot.spec.mode === "disaggregated";
  return serversOf(snapshot).some(({ labels }) => roleOf(labels).label === "prefill");
}

function ownerOf({ metadata }: KubeObject): string {
  return metadata.ownerReferences?.[0]?.name ?? metadata.name;
}

function describe(
  workload: Workload | undefined,
  pods: ServerPod[],
  snapshot: ServingSnapshot,
): Omit<Server, "endpoints"> {
  // During a rollout, the newest pod shows where things are heading.
  const age = ({ pod }: ServerPod): string => pod.metadata.creationTimestamp ?? "";
  const newestFirst = pods.toSorted((a, b) => age(b).localeCompare(age(a)));
  const newest = newestFirst[0]?.pod;
  const object = workload?.object ?? (newest as KubeObject);
  const template = workload?.template.spec ?? newest?.spec ?? { containers: [] };
  const pod = newest?.spec ?? template;
  const page = newestFirst.map(({ metrics }) => objectOf(metrics)).find((text) => text !== undefined);
  const configMaps = (name: string): Record<string, string> | undefined =>
    objectOf(snapshot.configMap(name))?.data;
  return {
    object,
    name: nameOfWorkload(workload ?? { object }),
    workload,
    path: workload?.path ?? [],
    template,
    pod,
    labels: newest?.metadata.labels ?? workload?.template.metadata?.labels ?? {},
    settings: readModelServer(pod, configMaps),
    following: followingOf(pod, workload, configMaps),
    pods,
    page: page === undefined ? undefined : Buffer.from(page),
  };
}

/** Judges every server. Faults that read the same become one, with the evidence of all. */
export function eachServer(snapshot: ServingSnapshot, judge: (server: Server) => Verdict): Verdict {
  const servers = serversOf(snapshot);
  if (servers.length === 0) return snapshot.workloads.state === "found" ? SKIP : unknown(snapshot.workloads);
  return combine(servers.map(judge));
}

/** One verdict of several: their faults, or else one that is unknown, or else a pass. */
export function combine(all: readonly Verdict[]): Verdict {
  const verdicts = all.flat().filter((verdict) => verdict !== SKIP);
  const faults = verdicts.filter((verdict): verdict is Fault => verdict !== PASS && "message" in verdict);
  if (faults.length === 0) return verdicts.find((verdict) => verdict !== PASS) ?? verdicts[0] ?? SKIP;
  return [...Map.groupBy(faults, ({ message }) => message).values()].map((alike) => {
    const steps = new Map(alike.flatMap(({ fix }) => fix).map((step) => [step([]), step]));
    const evidence = new Set(alike.flatMap((fault) => fault.evidence));
    return { ...(alike[0] as Fault), evidence: [...evidence], fix: [...steps.values()] };
  });
}

/** As `eachServer`, for those that run the F5EPP's engine. Any other is the engine check's to report. */
export function eachKnownServer(snapshot: ServingSnapshot, judge: (server: KnownServer) => Verdict): Verdict {
  return eachServer(snapshot, (server) => {
    if (!server.settings) return unrecognised(server);
    return runsThePoolsEngine(server, snapshot) ? judge(server) : SKIP;
  });
}

export function knownServersOf(snapshot: ServingSnapshot): KnownServer[] {
  return serversOf(snapshot).filter((server) => runsThePoolsEngine(server, snapshot));
}

export function runsThePoolsEngine(server: Server, { spec }: ServingSnapshot): server is KnownServer {
  return (
    server.settings !== undefined &&
    // No spec.engine names TensorRT-LLM, so any may stand for it.
    (!spec || [spec.engine, "trtllm"].includes(server.settings.engine)) &&
    server.settings.program !== "dynamo.frontend"
  );
}

export function unrecognised({ name }: Server): Verdict {
  return unknown(`${name} runs no vLLM, SGLang or Dynamo command that can be recognised`);
}

export function unsure({ name }: Server, { from }: { from: string }): Verdict {
  return unknown(`in ${name}, ${from}`);
}

export function loadOf({ page }: Server, { spec }: ServingSnapshot): Load | undefined {
  return page && spec && readLoad(page, ENGINES[spec.engine].series);
}

export function hasFigures(load: Partial<Load> | undefined): boolean {
  return (load?.waiting ?? load?.running ?? load?.kvUsage) !== undefined;
}

/** Whether the server's load metrics were actually read, which outranks what its flags suggest. */
export function isScraped(server: Server, snapshot: ServingSnapshot): boolean {
  return server.endpoints.some(hasFigures) || hasFigures(loadOf(server, snapshot));
}

export function receivesEvents({ endpoints }: Server): boolean {
  return endpoints.some(({ events }) => events.state === "receiving");
}

/** Whether a container that is not understood, such as a proxy, declares the port. */
export function otherContainerListens({ pod, settings }: KnownServer, port: number): boolean {
  return runningContainers(pod)
    .filter(({ name }) => name !== settings.container && name !== settings.front?.container)
    .some(({ ports }) => ports?.some(({ containerPort }) => containerPort === port));
}
