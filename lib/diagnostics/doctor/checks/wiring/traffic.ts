import { count } from "../../../../core/words.ts";
import { ENGINES } from "../../../../picker/engines/engines.ts";
import { findSamples, type SeriesSelector } from "../../../../picker/engines/metrics-page.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { startedAt } from "../../../snapshot/picker-pods.ts";
import type { PickerPod, PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, SKIP, unknown } from "../../check.ts";
import { byHand, on } from "../../shell.ts";
import { poolRoutesOf } from "./gateways.ts";

/** Counters that move with every request that F5's picker sees. */
const PICK_SERIES: readonly SeriesSelector[] = [
  "f5_epp_prefix_index_lookups_total",
  "inference_objective_request_total",
].map((name) => ({ name, labels: {} }));

/** Longer reports a bypass later. Shorter mistakes requests that predate the picker for one. */
const MIN_UPTIME_MS = 300_000;

export function total(pages: readonly (string | undefined)[], series: readonly SeriesSelector[]): number {
  const samples = pages.flatMap(
    (page = "") =>
      series.map((each) => findSamples(Buffer.from(page), each)).find(({ length }) => length > 0) ?? [],
  );
  return samples.reduce((sum, { value }) => sum + value, 0);
}

export function runningPickers({ pickerPods }: PickerSnapshot): PickerPod[] {
  return itemsOf(pickerPods).filter(({ pod }) => !Number.isNaN(startedAt(pod)));
}

/** How many requests the picker's pods have been asked about since they started, if that can be read. */
export function requestsSeen(snapshot: PickerSnapshot): number | undefined {
  const counts = runningPickers(snapshot).map(({ report, metrics }) => {
    if (report.state !== "found") {
      const page = objectOf(metrics) ?? "";
      // A counter appears with its first request, and only while F5's prefix scorer is in use.
      return total([page], PICK_SERIES) || (page.includes("f5_epp_prefix_index_") ? 0 : undefined);
    }
    const { routed, refused } = report.object.requests;
    return Object.values(refused).reduce((sum, each) => sum + each, routed);
  });
  const sum = counts.reduce((all: number, each) => all + (each ?? 0), 0);
  return sum > 0 || (counts.length > 0 && !counts.includes(undefined)) ? sum : undefined;
}

export const pickerConsulted: Check = {
  code: "EPP250",
  severity: "warning",
  claim: "Gateways consult the picker",
  explanation:
    "The model servers are running requests, yet the picker, up for over five minutes, has not been asked about one. Everything answers 200, and routing is round robin. Either clients go around the gateway, or the gateway lost the picker: Istio has done so for later routes on a Gateway, and NGINX has fallen back even under FailClose.",
  causedBy: ["EPP20", "EPP21", "EPP23", "EPP240"],
  run(snapshot) {
    const { source, report, serverPods, spec, now, vendor } = snapshot;
    if (source === "files") return SKIP;
    const seen = requestsSeen(snapshot);
    if (seen === undefined) {
      const read = (vendor === "f5" && runningPickers(snapshot)[0]?.metrics) || report;
      return unknown(read.state === "found" ? "the picker's metrics do not count its requests" : read);
    }
    if (seen > 0) return PASS;

    const running =
      objectOf(report)?.endpoints.reduce((sum, endpoint) => sum + (endpoint.running ?? 0), 0) ??
      total(
        itemsOf(serverPods).map(({ metrics }) => objectOf(metrics)),
        ENGINES[spec.engine].series.running,
      );
    const upMs = now.getTime() - Math.max(...runningPickers(snapshot).map(({ pod }) => startedAt(pod)));
    if (running === 0 || !(upMs >= MIN_UPTIME_MS))
      return unknown("the picker has seen no request yet; send one through the gateway");
    const [hop] = poolRoutesOf(snapshot);
    return {
      message: "The model servers get requests that never reach the picker",
      evidence: [
        `${count(running, "request")} running, and the picker has counted none in ${Math.floor(upMs / 60_000)} minutes`,
      ],
      inferred: vendor === "f5",
      fix: [
        byHand(
          "Check that clients call the gateway and not the model servers' Service, and that the gateway has the Inference Extension on.",
        ),
        ...(hop ? [on(hop.route, "describe")] : []),
      ],
    };
  },
};
