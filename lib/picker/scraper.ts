import { staleAfterMs } from "../config/generate.ts";
import type { Routing } from "../config/load.ts";
import { type Load, LoadReader } from "../engines/load.ts";
import { messageOf } from "../failure.ts";
import type { Logger } from "../log.ts";
import type { Settings } from "../scheduler/plugin.ts";
import { readAtMost } from "../streams.ts";
import { joinAddress } from "./address.ts";
import type { TrackedEndpoint } from "./endpoint.ts";

const TIMEOUT_MS = 5000;
const MAX_PAGE_MIB = 16;

/** Fetches a model server's Prometheus page. */
export type ReadMetrics = (url: string, signal: AbortSignal) => Promise<string | Uint8Array>;

export interface ScraperOptions {
  intervalMs: number;
  source: Settings["scrape"] | undefined;
  seriesFor: Routing["seriesFor"];
  readMetrics: ReadMetrics | undefined;
  logger: Logger;
  endpoints(): readonly TrackedEndpoint[];
  onLoad(endpoint: TrackedEndpoint): void;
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
  readonly #readers = new WeakMap<TrackedEndpoint, LoadReader>();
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
      if (endpoint.loadAt < oldest) endpoint.distrust();
      if (!this.#running.has(endpoint)) void this.scrape(endpoint);
    }
  }

  async #update(endpoint: TrackedEndpoint, signal: AbortSignal): Promise<void> {
    const { source, logger, onLoad, onFailure } = this.#options;
    const { scheme = "http", path = "/metrics" } = source ?? {};
    const url = `${scheme}://${joinAddress(endpoint.ip, endpoint.metricsPort)}${path}`;
    const fields = { endpoint: endpoint.name, url };
    try {
      endpoint.observe(await this.#read(endpoint, url, signal), performance.now());
      onLoad(endpoint);
      if (endpoint.scrapeTrouble) logger.info(fields, "metrics are readable again");
      endpoint.scrapeTrouble = undefined;
    } catch (error) {
      if (this.#stopped) return;
      const reason = error instanceof ScrapeError ? error.reason : "unreachable";
      onFailure(reason);
      if (endpoint.scrapeTrouble?.reason !== reason) {
        logger.warn(
          { ...fields, reason, error: messageOf(error) },
          "cannot read metrics, so this endpoint's load is unknown",
        );
      }
      endpoint.scrapeTrouble = { reason, message: messageOf(error) };
    }
  }

  async #read(endpoint: TrackedEndpoint, url: string, signal: AbortSignal): Promise<Load> {
    const { readMetrics, source, seriesFor } = this.#options;
    const page = await (readMetrics?.(url, signal) ?? fetchMetrics(url, signal, source?.insecureSkipVerify));
    const bytes =
      typeof page === "string" ? Buffer.from(page) : Buffer.from(page.buffer, page.byteOffset, page.length);
    const series = seriesFor(endpoint);
    const load = this.#readers.getOrInsertComputed(endpoint, () => new LoadReader()).read(bytes, series);
    if ((load.waiting ?? load.running ?? load.kvUsage) !== undefined) return load;
    const wanted = [...series.waiting, ...series.kvUsage].map(({ name }) => name).join(", ");
    throw new ScrapeError("no-series", `the page has none of ${wanted}; check the engine setting`);
  }
}

async function fetchMetrics(url: string, signal: AbortSignal, skipVerify = false): Promise<Uint8Array> {
  const response = await fetch(url, {
    signal,
    // A proxy that the pod uses to reach the internet cannot reach its neighbours.
    proxy: false,
    ...(skipVerify && { tls: { rejectUnauthorized: false } }),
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
}
