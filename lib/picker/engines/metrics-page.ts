export interface MetricSample {
  labels: Readonly<Record<string, string>>;
  value: number;
}

/** Which samples of a page to read: a metric's name, and labels that must match exactly. */
export interface SeriesSelector {
  name: string;
  labels: Readonly<Record<string, string>>;
}

const NEWLINE = 0x0a;
/** How far a line moves between two scrapes, as the numbers above it gain and lose digits. */
const DRIFT_BYTES = 256;
const MAX_LINE_BYTES = 2 ** 16;
const MAX_SAMPLES = 2 ** 14;
const LABEL = /[\s,]*(\w+)\s*=\s*"((?:[^"\\]|\\.)*)"/gy;
const SERIES = /^([a-zA-Z_:][\w:]*)(?:\{(.*)\})?$/;

/** Parses `metric` or `metric{label="value"}`. */
export function parseSeries(text: string): SeriesSelector | undefined {
  const [, name, labels = ""] = SERIES.exec(text.trim()) ?? [];
  const wellFormed = name && /^[\s,]*$/.test(labels.replace(LABEL, ""));
  return wellFormed ? { name, labels: parseLabels(labels) } : undefined;
}

/** The finite samples of one series in a Prometheus text page. */
export function findSamples(page: Buffer, series: SeriesSelector): MetricSample[] {
  return new SeriesFinder(series).search(page);
}

/**
 * An engine's page is mostly histograms that nobody here reads, so this searches the bytes and decodes
 * only the lines that it wants. It remembers where they were, and their labels.
 */
export class SeriesFinder {
  readonly #name: Buffer;
  readonly #wanted: [string, string][];
  readonly #labels = new Map<string, MetricSample["labels"]>();
  #first = 0;
  #last = 0;
  #samples: MetricSample[] = [];
  /** The bytes from the first sample's line to the last one's end. */
  #lines = Buffer.alloc(0);

  constructor({ name, labels }: SeriesSelector) {
    this.#name = Buffer.from(name);
    this.#wanted = Object.entries(labels);
  }

  search(page: Buffer): MetricSample[] {
    return this.#scan(page, 0, page.length);
  }

  /**
   * Looks only near the latest finds, and gives the same array if they have not changed. Undefined if
   * there are not as many samples there as before.
   */
  revisit(page: Buffer): MetricSample[] | undefined {
    const before = this.#samples;
    if (this.#lines.equals(page.subarray(this.#first, this.#last + 1))) return before;
    const samples = this.#scan(page, Math.max(0, this.#first - DRIFT_BYTES), this.#last + DRIFT_BYTES);
    return samples.length === before.length ? samples : undefined;
  }

  #scan(page: Buffer, from: number, to: number): MetricSample[] {
    const window = to < page.length ? page.subarray(0, to) : page;
    const samples: MetricSample[] = [];
    for (let start = window.indexOf(this.#name, from); start >= 0 && samples.length < MAX_SAMPLES; ) {
      const newline = page.indexOf(NEWLINE, start);
      const end = newline < 0 ? page.length : newline;
      const isSample = (start === 0 || page[start - 1] === NEWLINE) && end - start <= MAX_LINE_BYTES;
      const sample = isSample && this.#parse(page.toString("utf8", start + this.#name.length, end));
      if (sample && this.#wanted.every(([name, value]) => (sample.labels[name] ?? "") === value)) {
        if (samples.push(sample) === 1) this.#first = start;
        this.#last = end;
      }
      start = window.indexOf(this.#name, end);
    }
    this.#lines = Buffer.from(page.subarray(this.#first, this.#last + 1));
    this.#samples = samples;
    return samples;
  }

  /** Reads what follows the name on a line; nothing, if the name was only the start of a longer one. */
  #parse(rest: string): MetricSample | undefined {
    if (rest[0] !== "{" && rest[0] !== " " && rest[0] !== "\t") return undefined;
    const valueStart = rest.lastIndexOf("}") + 1;
    const value = Number.parseFloat(rest.slice(valueStart));
    if (!Number.isFinite(value)) return undefined;
    const text = rest.slice(rest.indexOf("{") + 1, valueStart);
    return { labels: this.#labels.getOrInsertComputed(text, parseLabels), value };
  }
}

function parseLabels(text: string): Record<string, string> {
  const labels: Record<string, string> = {};
  for (const [, name = "", value = ""] of text.matchAll(LABEL)) {
    labels[name] = value.replace(/\\(.)/g, (_, escaped) => (escaped === "n" ? "\n" : escaped));
  }
  return labels;
}
