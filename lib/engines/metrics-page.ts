export interface Sample {
  labels: Readonly<Record<string, string>>;
  value: number;
}

/** Which samples of a page to read: a metric's name, and labels that must match exactly. */
export interface Series {
  name: string;
  labels: Readonly<Record<string, string>>;
}

const NEWLINE = 0x0a;
const LABEL = /[\s,]*(\w+)\s*=\s*"((?:[^"\\]|\\.)*)"/gy;
const SERIES = /^([a-zA-Z_:][\w:]*)(?:\{(.*)\})?$/;

/** Parses `metric` or `metric{label="value"}`. */
export function parseSeries(text: string): Series | undefined {
  const [, name, labels = ""] = SERIES.exec(text.trim()) ?? [];
  const wellFormed = name && /^[\s,]*$/.test(labels.replace(LABEL, ""));
  return wellFormed ? { name, labels: parseLabels(labels) } : undefined;
}

/**
 * The finite samples of one series in a Prometheus text page. An engine's page is mostly histograms
 * that nobody here reads, so this searches the bytes and decodes only the lines it wants.
 */
export function findSamples(page: Buffer, series: Series): Sample[] {
  const wanted = Object.entries(series.labels);
  const samples: Sample[] = [];
  for (let start = page.indexOf(series.name); start >= 0; ) {
    const end = page.indexOf(NEWLINE, start);
    if (start === 0 || page[start - 1] === NEWLINE) {
      const sample = parseSample(
        page.toString("utf8", start + series.name.length, end < 0 ? undefined : end),
      );
      if (sample && wanted.every(([name, value]) => (sample.labels[name] ?? "") === value))
        samples.push(sample);
    }
    start = end < 0 ? -1 : page.indexOf(series.name, end);
  }
  return samples;
}

/** Reads what follows the name on a line; nothing, if the name was only the start of a longer one. */
function parseSample(rest: string): Sample | undefined {
  if (!/^[{ \t]/.test(rest)) return undefined;
  const valueStart = rest.lastIndexOf("}") + 1;
  const value = Number.parseFloat(rest.slice(valueStart));
  return Number.isFinite(value)
    ? { labels: parseLabels(rest.slice(rest.indexOf("{") + 1)), value }
    : undefined;
}

function parseLabels(text: string): Record<string, string> {
  const labels: Record<string, string> = {};
  for (const [, name = "", value = ""] of text.matchAll(LABEL)) {
    labels[name] = value.replace(/\\(.)/g, (_, escaped) => (escaped === "n" ? "\n" : escaped));
  }
  return labels;
}
