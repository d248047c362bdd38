import { staleAfterMs } from "../config/generate.ts";
import { type Load, readLoad } from "../engines/load.ts";
import { messageOf } from "../failure.ts";
import type { Logger } from "../log.ts";
import type { Extractor } from "../scheduler/plugin.ts";
import { readAtMost } from "../streams.ts";
import type { TrackedEndpoint } from "./endpoint.ts";

const TIMEOUT_MS = 5000;
const MAX_PAGE_MIB = 16;

/** Fetches a model server's Prometheus page. */
export type ReadMetrics = (url: string, signal: AbortSignal) => Promise<string | Uint8Array>;

interface ScraperOptions {
  intervalMs: number;
  extractor: Extractor;
  readMetrics: ReadMetrics;
  logger: Logger;
  endpoints(): readonly TrackedEndpoint[];
  onFailure(reason: string): void;
}

class ScrapeError extends Error {
  constructor(
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

/** Keeps each endpoint's load current. One timer serves them all, and a slow endpoint delays only itself. */
export class Scraper {
  readonly #options: ScraperOptions;
  readonly #running = new Map<TrackedEndpoint, { abort: AbortController; finished: Promise<void> }>();
  readonly #timer: Timer;
  #stopped = false;

  constructor(options: ScraperOptions) {
    this.#options = options;
    this.#timer = setInterval(() => this.#tick(), options.intervalMs).unref();
  }

  /** Resolves when each endpoint has answered a scrape that began after this call, or failed to. */
  async refresh(): Promise<void> {
    await Promise.all(
      this.#options.endpoints().map(async (endpoint) => {
        await this.#running.get(endpoint)?.finished;
        await this.scrape(endpoint);
      }),
    );
  }

  /** Starts a scrape, unless one is under way. It never rejects. */
  async scrape(endpoint: TrackedEndpoint): Promise<void> {
    if (this.#stopped) return;
    const { finished } = this.#running.getOrInsertComputed(endpoint, () => {
      const abort = new AbortController();
      const timeout = setTimeout(
        () => abort.abort(new ScrapeError("timeout", "no answer in time")),
        TIMEOUT_MS,
      );
      const finished = this.#update(endpoint, abort.signal).finally(() => {
        clearTimeout(timeout);
        this.#running.delete(endpoint);
      });
      return { abort, finished };
    });
    return finished;
  }

  stop(): void {
    this.#stopped = true;
    clearInterval(this.#timer);
    for (const { abort } of this.#running.values()) abort.abort();
  }

  #tick(): void {
    const oldest = performance.now() - staleAfterMs(this.#options.intervalMs);
    for (const endpoint of this.#options.endpoints()) {
      // A silent pod's last sample may say "idle", which would draw traffic to it.
      if (endpoint.loadAt < oldest) endpoint.load = undefined;
      if (!this.#running.has(endpoint)) void this.scrape(endpoint);
    }
  }

  async #update(endpoint: TrackedEndpoint, signal: AbortSignal): Promise<void> {
    const { logger, onFailure } = this.#options;
    const fields = { endpoint: endpoint.name, url: endpoint.metricsUrl };
    try {
      endpoint.load = await this.#read(endpoint, signal);
      endpoint.loadAt = performance.now();
      if (endpoint.scrapeError) logger.info(fields, "metrics are readable again");
      endpoint.scrapeError = undefined;
    } catch (error) {
      if (this.#stopped) return;
      const reason = error instanceof ScrapeError ? error.reason : "unreachable";
      onFailure(reason);
      if (endpoint.scrapeError !== reason) {
        logger.warn(
          { ...fields, reason, error: messageOf(error) },
          "cannot read metrics, so this endpoint's load is unknown",
        );
      }
      endpoint.scrapeError = reason;
    }
  }

  async #read(endpoint: TrackedEndpoint, signal: AbortSignal): Promise<Load> {
    const page = await this.#options.readMetrics(endpoint.metricsUrl, signal);
    const bytes =
      typeof page === "string" ? Buffer.from(page) : Buffer.from(page.buffer, page.byteOffset, page.length);
    const series = this.#options.extractor.seriesFor(endpoint);
    const load = readLoad(bytes, series);
    if ((load.waiting ?? load.running ?? load.kvUsage) !== undefined) return load;
    const wanted = [...series.waiting, ...series.kvUsage].map(({ name }) => name).join(", ");
    throw new ScrapeError("no-series", `the page has none of ${wanted}; check the engine setting`);
  }
}

export const fetchMetrics: ReadMetrics = async (url, signal) => {
  const response = await fetch(url, {
    signal,
    // A proxy that the pod uses to reach the internet cannot reach its neighbours.
    proxy: false,
    redirect: "manual",
    // Compressing twenty times a second would cost the model server more than the bytes do.
    headers: { "accept-encoding": "identity" },
  });
  if (!response.ok) {
    await response.body?.cancel();
    throw new ScrapeError("http-status", `HTTP ${response.status}`);
  }
  const page = await readAtMost(response.body ?? [], MAX_PAGE_MIB * 2 ** 20);
  if (!page) throw new ScrapeError("too-large", `the page is over ${MAX_PAGE_MIB} MiB`);
  return page;
};
