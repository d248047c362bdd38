import { percent } from "../../../core/words.ts";
import type { PickerReport } from "../../../picker/report/report.ts";
import { amount } from "../../print/figures.ts";
import { pad, wrap } from "../../print/layout.ts";
import { accent, bad, bold, dim, good, type Line, type Span, warn } from "../../print/style.ts";
import { peakOf, sparkline } from "../graphs.ts";
import { hitRates, requestRates, type TrendSample } from "../trend.ts";
import type { OpenPicker } from "../view-state.ts";

export function graphsLine(samples: readonly TrendSample[], width: number): Line {
  const length = Math.max(4, Math.min(60, Math.floor((width - 28) / 2)));
  const [rates, hits] = [requestRates(samples, length), hitRates(samples, length)];
  return [
    ...[
      dim("req/s "),
      ...pad(bold(amount(rates.at(-1))), 5),
      accent(sparkline(rates, length, peakOf(rates, 1))),
    ],
    ...[dim("   hit rate "), ...pad(bold(percent(hits.at(-1))), 5), good(sparkline(hits, length, 1))],
  ];
}

/** The whole pool in two lines, or in one and what is not known. */
export function trafficLines({ samples, snapshot: { report, vendor } }: OpenPicker, width: number): Line[] {
  const graphs = graphsLine(samples, width);
  if (report.state === "found") return [graphs, stateLine(report.object)];
  const why =
    vendor === "f5"
      ? "F5's picker does not report each pod's share, hit rate, or the age of its metrics and events. Queue and KV come from the model servers."
      : `The picker's own figures are not available: ${report.reason}`;
  return [graphs, ...wrap([warn(why)], width)];
}

function stateLine({ requests, saturation, prefix, tokenizer }: PickerReport): Line {
  const refused = Object.values(requests.refused).reduce((sum, count) => sum + count, 0);
  const facts: [string, string | Span | false][] = [
    ["in flight", amount(requests.inFlight)],
    ["queued", requests.queued > 0 && warn(amount(requests.queued))],
    ["refused", refused > 0 && warn(amount(refused))],
    ["saturation", (saturation >= 1 ? bad : String)(percent(saturation))],
    ["tokenizer", (tokenizer.state === "failed" ? bad : String)(tokenizer.state)],
    ["prefix by", (prefix.level === "bytes" ? warn : String)(prefix.level ?? "-")],
  ];
  return facts.flatMap(([label, value]) => (value ? [dim(`${label} `), value, "   "] : [])).slice(0, -1);
}
