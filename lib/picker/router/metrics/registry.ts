import { Counter, Gauge, Histogram, Registry } from "prom-client";

type Sample = [labels: string[], value: number | undefined];

/** A Prometheus page, with a line's worth of code for each series. */
export class MetricRegistry {
  readonly #registry = new Registry();

  /** `labels` go on every sample. */
  constructor(labels: Record<string, string> = {}) {
    this.#registry.setDefaultLabels(labels);
  }

  counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name, help, labelNames, registers: [this.#registry] });
  }

  gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name, help, labelNames, registers: [this.#registry] });
  }

  histogram(name: string, help: string, buckets: number[], labelNames: string[] = []): Histogram {
    return new Histogram({ name, help, buckets, labelNames, registers: [this.#registry] });
  }

  /** Computed when it is scraped: picks pay nothing for it, and a departed endpoint leaves no trace. */
  observed(name: string, help: string, labelNames: string[], read: () => Sample[]): void {
    const options = { name, help, labelNames, registers: [this.#registry], collect };
    const metric = name.endsWith("_total") ? new Counter(options) : new Gauge(options);
    function collect(): void {
      metric.reset();
      for (const [labels, value] of read()) if (value !== undefined) metric.labels(...labels).inc(value);
    }
  }

  /** Each metric in `aliases` is repeated under its second name. */
  async text(aliases: Readonly<Record<string, string>> = {}): Promise<string> {
    const families = [(await this.#registry.metrics()).trimEnd()];
    for (const [name, alias] of Object.entries(aliases)) {
      const family = await this.#registry.getSingleMetricAsString(name);
      families.push(family.replace(new RegExp(`^(# HELP |# TYPE )?${name}`, "gm"), `$1${alias}`));
    }
    return `${families.join("\n\n")}\n`;
  }
}

/** One page from those of several registries. Prometheus wants each metric's samples together, under one header. */
export function mergePages(pages: readonly string[]): string {
  const families = new Map<string, string[]>();
  for (const family of pages.flatMap((page) => page.trim().split(/\n\n+/))) {
    const [help = "", type = "", ...samples] = family.split("\n");
    families.set(help, (families.get(help) ?? [help, type]).concat(samples));
  }
  return `${[...families.values()].map((lines) => lines.join("\n")).join("\n\n")}\n`;
}

const MAX_VALUE_LENGTH = 256;

/** Clients choose some label values, so only the first few combinations get series. The rest count as `other`. */
export function labelLimiter(limit: number): <T extends string[]>(...values: T) => T {
  const known = new Set<string>();
  return <T extends string[]>(...values: T): T => {
    // Two names that differ in half a surrogate pair would be the same series twice on the page.
    const fits = values.every((value) => value.length <= MAX_VALUE_LENGTH && value.isWellFormed());
    const key = fits ? JSON.stringify(values) : "";
    if (fits && known.size < limit) known.add(key);
    return known.has(key) ? values : (values.map(() => "other") as T);
  };
}
