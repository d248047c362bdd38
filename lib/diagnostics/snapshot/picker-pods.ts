import { PICKER_CONTAINER, PORTS } from "../../cluster/api/names.ts";
import type { ContainerStatus, Pod } from "../../cluster/kube/objects.ts";
import { keyOf, type PodTemplate } from "../../cluster/kube/objects.ts";
import type { Read } from "../../core/read.ts";
import type { PickerReport } from "../../picker/report/report.ts";
import { itemsOf } from "./inventory.ts";
import { logKey, type Observations, pageKey } from "./observations.ts";
import type { PickerPod, PodRead } from "./snapshot.ts";

type PodSpec = NonNullable<PodTemplate["spec"]>;
type Container = PodSpec["containers"][number];

/** For what `observe` left out: it skips what a working picker's report makes needless, and the terminal UI reads less. */
export function notRead(what: string): { state: "unreadable"; reason: string } {
  return { state: "unreadable", reason: `${what} was not fetched from the cluster` };
}

export const LOG_NOT_READ: Read<string> = notRead("the log of the picker's pod");

export function containersOf(spec: PodSpec | undefined): Container[] {
  return [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])];
}

/** F5 does not document its container's name, so the port tells it from a sidecar. */
export function pickerContainer(spec: PodSpec | undefined): Container | undefined {
  const containers = spec?.containers ?? [];
  return (
    containers.find(({ ports }) => ports?.some(({ containerPort }) => containerPort === PORTS.extProc)) ??
    containers.find(({ name }) => name === PICKER_CONTAINER) ??
    containers[0]
  );
}

export function fluentBitContainer(spec: PodSpec | undefined): Container | undefined {
  return containersOf(spec).find(({ name, image }) => /fluent-?bit/i.test(`${name} ${image}`));
}

export function statusesOf({ status }: Pod): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

export function containerStatusOf(pod: Pod, container: Container | undefined): ContainerStatus | undefined {
  return statusesOf(pod).find(({ name }) => name === container?.name);
}

export function pickerPod(pod: Pod, { logs, pages, reports }: Observations): PickerPod {
  return {
    pod,
    logs: new Map(containersOf(pod.spec).map(({ name }) => [name, logs[logKey(pod, name)] ?? LOG_NOT_READ])),
    previousLog:
      logs[logKey(pod, pickerContainer(pod.spec)?.name ?? "", true)] ??
      notRead("the picker's log from before its restart"),
    metrics: pages[pageKey(pod, PORTS.metrics)] ?? notRead("the picker's metrics page"),
    report: reports[keyOf(pod.metadata)] ?? notRead("the picker's report"),
  };
}

export function pickerLog({ pod, logs }: PickerPod): Read<string> {
  return logs.get(pickerContainer(pod.spec)?.name ?? "") ?? LOG_NOT_READ;
}

/** A standby sees few requests, so the leader's report is the one that describes the pool. */
export function activeReport(pods: Read<readonly PickerPod[]>): PodRead<PickerReport> {
  if (pods.state === "unreadable") return pods;
  const reports = itemsOf(pods).map(({ report }) => report);
  return (
    reports.find((report) => report.state === "found" && report.object.role === "active") ??
    reports.find((report) => report.state !== "found") ??
    reports[0] ?? { state: "unreadable", reason: "no picker pod is running" }
  );
}

/** When the picker's container last started, in ms; NaN unless it is running. */
export function startedAt(pod: Pod): number {
  return Date.parse(containerStatusOf(pod, pickerContainer(pod.spec))?.state?.running?.startedAt ?? "");
}
