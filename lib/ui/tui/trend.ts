// Counters as they were at each read, and the rates between them.

import { counter } from "../../diagnostics/doctor/checks/signals.ts";
import { itemsOf, objectOf } from "../../diagnostics/snapshot/inventory.ts";
import type { PickerSnapshot } from "../../diagnostics/snapshot/snapshot.ts";
import { ENGINES } from "../../picker/engines/engines.ts";
import { readLoad } from "../../picker/engines/load.ts";
import { ratio } from "../print/figures.ts";

const F5_LOOKUPS = "f5_epp_prefix_index_lookups_total";
/** How many reads a rate spans. More is smoother, and slower to show a change. */
const WINDOW = 5;

interface Hits {
  promptTokens: number;
  cachedTokens: number;
}

export interface PodSample {
  picks?: number;
  share?: number;
  waiting?: number;
  kvUsage?: number;
  hits?: Hits;
}

export interface TrendSample {
  /** Milliseconds, on a clock that all samples with `requests` share. */
  at: number;
  requests?: number;
  hits?: Hits;
  /** By the endpoint's name. */
  pods: ReadonlyMap<string, PodSample>;
}

export type TimeSeries = (number | undefined)[];

export function sampleOf(snapshot: PickerSnapshot, now: number): TrendSample {
  const report = objectOf(snapshot.report);
  if (!report) return { at: now, ...f5Lookups(snapshot), pods: loadsOf(snapshot) };
  const pods = new Map(
    report.endpoints.map(({ name, picks, share, waiting, kvUsage, hits }) => [
      name,
      { picks, share, waiting, kvUsage, hits },
    ]),
  );
  return { at: report.uptimeMs, requests: report.requests.routed, hits: report.prefix, pods };
}

/** F5's picker counts a lookup for each request, so its hit rate is of requests and not of tokens. */
function f5Lookups(snapshot: PickerSnapshot): Pick<TrendSample, "requests" | "hits"> {
  const requests = counter(snapshot, F5_LOOKUPS);
  if (requests === undefined) return {};
  const hits = counter(snapshot, F5_LOOKUPS, { result: "hit" }) ?? 0;
  return { requests, hits: { promptTokens: requests, cachedTokens: hits } };
}

function loadsOf({ serverPods, spec }: PickerSnapshot): TrendSample["pods"] {
  return new Map(
    itemsOf(serverPods).flatMap(({ pod, metrics }) =>
      metrics?.state === "found"
        ? [[pod.metadata.name, readLoad(Buffer.from(metrics.object), ENGINES[spec.engine].series)]]
        : [],
    ),
  );
}

/** The latest `keep` samples. Counters that went back belong to a new process, and start a new history. */
export function extend(samples: readonly TrendSample[], sample: TrendSample, keep: number): TrendSample[] {
  const last = samples.findLast(({ requests }) => requests !== undefined);
  const restarted =
    last && sample.requests !== undefined && (sample.at < last.at || sample.requests < (last.requests ?? 0));
  return restarted ? [sample] : [...samples, sample].slice(-Math.max(keep, WINDOW + 1));
}

/** The latest `count` values of a figure that compares each sample with an earlier one. */
function windowed(
  samples: readonly TrendSample[],
  count: number,
  figure: (now: TrendSample, before: TrendSample | undefined) => number | undefined,
): TimeSeries {
  const first = Math.max(0, samples.length - count);
  return samples.slice(first).map((sample, offset) => {
    const index = first + offset;
    return figure(sample, index > 0 ? samples[Math.max(0, index - WINDOW)] : undefined);
  });
}

export function requestRates(samples: readonly TrendSample[], count: number): TimeSeries {
  return windowed(samples, count, ({ at, requests }, before) =>
    requests === undefined || before?.requests === undefined
      ? undefined
      : ratio(1000 * (requests - before.requests), at - before.at),
  );
}

/** Of the pool, or of one pod. */
export function hitRates(samples: readonly TrendSample[], count: number, pod?: string): TimeSeries {
  return windowed(samples, count, (...pair) => {
    const [now, before] = pair.map((sample) => (pod ? sample?.pods.get(pod) : sample)?.hits);
    return (
      now && before && ratio(now.cachedTokens - before.cachedTokens, now.promptTokens - before.promptTokens)
    );
  });
}

/** The picker's own share looks much further back, so it stands in only while there is no traffic. */
export function shares(samples: readonly TrendSample[], count: number, pod: string): TimeSeries {
  return windowed(samples, count, ({ pods, requests = 0 }, before) => {
    const { picks, share } = pods.get(pod) ?? {};
    const earlier = before?.pods.get(pod)?.picks;
    if (picks === undefined || earlier === undefined) return share;
    return ratio(picks - earlier, requests - (before?.requests ?? 0)) ?? share;
  });
}

export function gauge(
  samples: readonly TrendSample[],
  count: number,
  pod: string,
  figure: "waiting" | "kvUsage",
): TimeSeries {
  return samples.slice(-count).map(({ pods }) => pods.get(pod)?.[figure]);
}
