import type { Pod } from "../../../cluster/kube/objects.ts";
import { percent } from "../../../core/words.ts";
import { describePod } from "../../../diagnostics/explain/tree.ts";
import { itemsOf, objectOf } from "../../../diagnostics/snapshot/inventory.ts";
import { isReady } from "../../../diagnostics/snapshot/servers.ts";
import type { EndpointReport } from "../../../picker/report/report.ts";
import { endpointCells, errorCount, responseProblems } from "../../print/endpoints.ts";
import { amount, milliseconds, podName } from "../../print/figures.ts";
import { type Cell, pad, wrap } from "../../print/layout.ts";
import { accent, bad, bold, dim, good, type Line, type Span, warn } from "../../print/style.ts";
import { bar, peakOf, sparkline } from "../graphs.ts";
import { type Column, columnWidth, type Page, tablePage } from "../page.ts";
import { gauge, hitRates, shares, type TimeSeries, type TrendSample } from "../trend.ts";
import type { OpenPicker } from "../view-state.ts";
import { trafficLines } from "./traffic.ts";

/** All but the name and the four graphs, with their gaps. */
const FIXED_WIDTH = 43;
/** What the columns of responses add, and the screen that has room for them. */
const RESPONSES = { width: 29, minScreen: 110 };
const FULL_KV = 0.9;

/** A pod that is not ready has no endpoint, and one that serves on several ports has several. */
interface Row {
  name: string;
  pod?: Pod;
  endpoint?: EndpointReport;
}

interface Figure {
  title: string;
  series(pod: string, count: number): TimeSeries;
  format(value: number | undefined): string;
  /** The value that fills a graph. */
  ceiling: number;
  tone(value: number): (text: string) => Span;
  asBar: boolean;
}

function figureColumn(
  title: string,
  read: (endpoint: EndpointReport) => number | undefined,
  format: (value: number | undefined) => string,
): Column<Row> {
  return {
    title,
    width: Math.max(5, title.length),
    align: "right",
    cell: ({ endpoint }) => format(endpoint && read(endpoint)),
    rank: ({ endpoint }) => -((endpoint && read(endpoint)) ?? -1),
  };
}

const RESPONSE_COLUMNS = [
  figureColumn("ACTUAL", ({ audit }) => audit?.actualHitRate, percent),
  figureColumn("ERR", errorCount, amount),
  figureColumn("TTFT", ({ responses }) => responses?.ttftMs, milliseconds),
  figureColumn("ITL", ({ responses }) => responses?.interTokenMs, milliseconds),
];

function figuresOf(samples: readonly TrendSample[]): Figure[] {
  // Pods are there to be compared, so they share each scale.
  const names = [...(samples.at(-1)?.pods.keys() ?? [])];
  const peak = (series: Figure["series"], count: number, atLeast: number): number =>
    peakOf(
      names.flatMap((pod) => series(pod, count)),
      atLeast,
    );
  const of = (figure: "waiting" | "kvUsage") => (pod: string, count: number) =>
    gauge(samples, count, pod, figure);
  const share = (pod: string, count: number): TimeSeries => shares(samples, count, pod);
  const hits = (pod: string, count: number): TimeSeries => hitRates(samples, count, pod);
  return [
    {
      title: "SHARE",
      series: share,
      format: percent,
      ceiling: peak(share, 10, 0.01),
      tone: () => accent,
      asBar: true,
    },
    {
      title: "QUEUE",
      series: of("waiting"),
      format: amount,
      ceiling: peak(of("waiting"), 30, 4),
      tone: (value) => (value > 0 ? warn : dim),
      asBar: false,
    },
    {
      title: "KV",
      series: of("kvUsage"),
      format: percent,
      ceiling: 1,
      tone: (value) => (value >= FULL_KV ? bad : accent),
      asBar: true,
    },
    { title: "HIT", series: hits, format: percent, ceiling: 1, tone: () => good, asBar: false },
  ];
}

export function podsPage(picker: OpenPicker, width: number): Page {
  const rows = rowsOf(picker);
  const { serverPods } = picker.snapshot;
  const nameWidth = columnWidth(
    "POD",
    rows.map(({ name }) => `! ${name}`),
    Math.max(10, Math.floor(width / 5)),
  );
  const isWide = width >= RESPONSES.minScreen;
  const spare = width - FIXED_WIDTH - nameWidth - (isWide ? RESPONSES.width : 0);
  const graphWidth = Math.max(2, Math.min(24, Math.floor(spare / 4)));
  const figures = figuresOf(picker.samples);
  return tablePage(
    {
      rows,
      keyOf: ({ name }) => name,
      textOf: ({ name, endpoint }) => [name, endpoint?.address, endpoint?.role, endpoint?.model].join(" "),
      empty:
        serverPods.state === "unreadable"
          ? `Pods are not available: ${serverPods.reason}`
          : "The pool's selector matches no pod.",
      columns: [
        {
          title: "POD",
          width: nameWidth,
          cell: ({ name, pod, endpoint }) =>
            (pod && !isReady(pod)) || problemsOf(endpoint).length > 0
              ? warn(`! ${podName(name, nameWidth - 2)}`)
              : podName(name, nameWidth),
        },
        ...figures.map((figure) => graphColumn(figure, graphWidth)),
        ...(isWide ? RESPONSE_COLUMNS : []),
        {
          title: "SCRAPE",
          width: 6,
          align: "right",
          cell: ({ endpoint }) => ageCell(endpoint?.scrape.ageMs, scrapeError(endpoint)),
        },
        {
          title: "EVENT",
          width: 5,
          align: "right",
          cell: ({ endpoint }) => ageCell(endpoint?.events.ageMs, endpoint?.events.trouble?.message),
        },
      ],
      detail: (row, room) => detail(row, figures, room),
      copy: { what: "name", text: ({ name }) => name },
    },
    [...trafficLines(picker, width), []],
  );
}

function rowsOf({ snapshot: { report, serverPods } }: OpenPicker): Row[] {
  const pods = itemsOf(serverPods).map(({ pod }) => pod);
  const byIp = new Map(pods.map((pod) => [pod.status?.podIP, pod]));
  const byName = new Map(pods.map((pod) => [pod.metadata.name, pod]));
  const served = (objectOf(report)?.endpoints ?? []).map((endpoint) => ({
    name: endpoint.name,
    pod: byName.get(endpoint.name) ?? byIp.get(endpoint.address.replace(/^\[|]?:\d+$/g, "")),
    endpoint,
  }));
  const known = new Set(served.map(({ pod }) => pod));
  const others = pods.filter((pod) => !known.has(pod)).map((pod) => ({ name: pod.metadata.name, pod }));
  return [...served, ...others].sort((a, b) => a.name.localeCompare(b.name));
}

function graphColumn({ title, series, format, ceiling, tone, asBar }: Figure, width: number): Column<Row> {
  return {
    title,
    width: width + 5,
    cell({ name }) {
      const values = series(name, width);
      const latest = values.at(-1);
      const graph = asBar ? bar(latest && latest / ceiling, width) : sparkline(values, width, ceiling);
      return [...pad(format(latest), 4, "right"), " ", tone(latest ?? 0)(graph)];
    },
    rank: ({ name }) => -(series(name, 1)[0] ?? -1),
  };
}

/** A scrape that hangs has not failed yet, but the picker has already dropped what it last read. */
function scrapeError(endpoint: EndpointReport | undefined): string | undefined {
  const dropped =
    endpoint?.scrape.ageMs !== undefined && (endpoint.waiting ?? endpoint.kvUsage) === undefined;
  return endpoint?.scrape.trouble?.message ?? (dropped ? "too old to use" : undefined);
}

function problemsOf(endpoint: EndpointReport | undefined): string[] {
  const troubles = { metrics: scrapeError(endpoint), "cache events": endpoint?.events.trouble?.message };
  return [
    ...(endpoint ? responseProblems(endpoint) : []),
    ...Object.entries(troubles).flatMap(([what, why]) => (why ? `${what}: ${why}` : [])),
  ];
}

function ageCell(ageMs: number | undefined, trouble: string | undefined): Cell {
  const text = ageMs === undefined ? "-" : elapsed(ageMs);
  return trouble ? bad(`!${text}`) : text;
}

function elapsed(ms: number): string {
  if (ms < 9950) return `${(ms / 1000).toFixed(1)}s`;
  if (ms < 120_000) return `${Math.round(ms / 1000)}s`;
  return ms < 7_200_000 ? `${Math.floor(ms / 60_000)}m` : `${Math.floor(ms / 3_600_000)}h`;
}

function responseSummary(endpoint: EndpointReport): string {
  const cells = endpointCells(endpoint);
  const hits = `hits ${cells["HITS ACTUAL"]} actual, ${cells["HITS PREDICTED"]} predicted`;
  return `${cells.ERRORS} errors, TTFT ${cells.TTFT}, ITL ${cells.ITL}, ${hits}`;
}

function speedSummary(speed: NonNullable<EndpointReport["speed"]>): string {
  const { prefillTokensPerSecond, stepMs, slowness } = speed;
  const compared = slowness === undefined ? "" : `, slowness ${slowness.toFixed(1)}`;
  return `Learned speed: ${amount(prefillTokensPerSecond)} prompt tokens a second, ${milliseconds(stepMs)} a step${compared}`;
}

function detail({ name, pod, endpoint }: Row, figures: readonly Figure[], width: number): Line[] {
  const facts = [
    pod && describePod(pod).summary,
    endpoint?.role,
    endpoint?.model,
    endpoint && `${endpoint.inFlight} in flight, ${amount(endpoint.indexedBlocks)} blocks indexed`,
    endpoint?.adapters?.join(" "),
  ];
  const length = Math.max(4, Math.min(120, width - 12));
  return [
    ...wrap([bold(name), "  ", facts.filter(Boolean).join(", ")], width, "  "),
    ...(endpoint?.responses ? wrap([responseSummary(endpoint)], width, "  ") : []),
    ...(endpoint?.speed ? wrap([speedSummary(endpoint.speed)], width, "  ") : []),
    ...problemsOf(endpoint).flatMap((message) => wrap([bad(`! ${message}`)], width, "  ")),
    ...figures.map(({ title, series, format, ceiling, tone }): Line => {
      const values = series(name, length);
      const graph = sparkline(values, length, peakOf(values, ceiling));
      return [
        ...pad(dim(title), 6),
        ...pad(format(values.at(-1)), 4, "right"),
        " ",
        tone(values.at(-1) ?? 0)(graph),
      ];
    }),
  ];
}
