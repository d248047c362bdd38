// What a running picker shows of its work. F5's series and log lines are not documented, so what rests on them is inferred.

import { percentile } from "../../../core/percentile.ts";
import { findSamples } from "../../../picker/engines/metrics-page.ts";
import type { EndpointReport, PickerReport } from "../../../picker/report/report.ts";
import { itemsOf, objectOf } from "../../snapshot/inventory.ts";
import { pickerLog } from "../../snapshot/picker-pods.ts";
import type { PickerSnapshot } from "../../snapshot/snapshot.ts";
import type { Check } from "../check.ts";
import { SKIP, unknown, type Verdict } from "../check.ts";
import { memoize } from "./memoize.ts";

/** The sample needed to judge a share of requests. Fewer gives a verdict sooner, and a noisier one. */
export const MIN_REQUESTS = 20;

interface Lookups {
  hit: number;
  miss: number;
  /** The prompt gave no tokens to look up. */
  noQuery: number;
}

/** The total of a series over the picker's pods. Undefined if none exports it. */
export function counter(
  { pickerPods }: PickerSnapshot,
  name: string,
  labels: Record<string, string> = {},
): number | undefined {
  const samples = itemsOf(pickerPods).flatMap(({ metrics }) =>
    findSamples(Buffer.from(objectOf(metrics) ?? ""), { name, labels }),
  );
  return samples.length > 0 ? samples.reduce((total, { value }) => total + value, 0) : undefined;
}

export const lookupsOf = memoize((snapshot): Lookups => {
  const [hit = 0, miss = 0, noQuery = 0] = ["hit", "miss", "no_query"].map((result) =>
    counter(snapshot, "f5_epp_prefix_index_lookups_total", { result }),
  );
  return { hit, miss, noQuery };
});

export function logsOf({ pickerPods }: PickerSnapshot): string {
  return itemsOf(pickerPods)
    .map((pod) => objectOf(pickerLog(pod)) ?? "")
    .join("\n");
}

/** The verdict when a picker has shown nothing to judge by. Files hold no picker to ask. */
export function noEvidence({ source, vendor, report, pickerPods }: PickerSnapshot): Verdict {
  if (source === "files") return SKIP;
  if (vendor !== "f5") return unknown(report);
  const page = itemsOf(pickerPods)[0]?.metrics;
  if (!page) return unknown(pickerPods.state === "found" ? "no picker pod is running" : pickerPods);
  return unknown(
    page.state === "found" ? "F5's picker shows too little of this, or has had too few requests" : page,
  );
}

/** The median of a figure over the other endpoints that do the same work. */
export function peerMedian(
  endpoint: EndpointReport,
  pool: readonly EndpointReport[],
  read: (peer: EndpointReport) => number | undefined,
): number | undefined {
  const isAlike = ({ role, model = endpoint.model }: EndpointReport): boolean =>
    role === endpoint.role && model === (endpoint.model ?? model);
  const figures = pool
    .filter((peer) => peer !== endpoint && isAlike(peer))
    .flatMap((peer) => read(peer) ?? []);
  return figures.length > 0 ? percentile(figures, 50) : undefined;
}

/** A pod with several ports has an endpoint for each, named after it. */
export function podOf({ serverPods }: PickerSnapshot, { name }: EndpointReport): string {
  const isPod = itemsOf(serverPods).some(({ pod }) => pod.metadata.name === name);
  return isPod ? name : name.replace(/-rank-\d+$/, "");
}

/** The first few of many lines, and how many more there are. */
export function firstFew(lines: readonly string[], shown = 3): string[] {
  return lines.length > shown + 1
    ? [...lines.slice(0, shown), `and ${lines.length - shown} more`]
    : [...lines];
}

/** A check's `run` for what only kubectl-epp's picker reports. */
export function whenReported(run: (report: PickerReport, snapshot: PickerSnapshot) => Verdict): Check["run"] {
  return (snapshot) => {
    if (snapshot.report.state === "found") return run(snapshot.report.object, snapshot);
    return snapshot.vendor === "f5" ? SKIP : noEvidence(snapshot);
  };
}
