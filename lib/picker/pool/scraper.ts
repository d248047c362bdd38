import { joinAddress } from "../../core/address.ts";
import { messageOf } from "../../core/failure.ts";
import type { Logger } from "../../core/log.ts";
import { staleAfterMs } from "../config/generate.ts";
import type { RoutingConfig } from "../config/load.ts";
import { pageFromSlots, SLOTS_PATH } from "../engines/llama-cpp.ts";
import { type Load, LoadReader, readTotals } from "../engines/load.ts";
import type { PluginSettings } from "../scheduler/plugin.ts";
import type { TrackedEndpoint } from "./endpoint.ts";
import { MetricsConnection, type MetricsSource, ScrapeError, tlsFor } from "./metrics-connection.ts";

const TIMEOUT_MS = 5000;
/** Scrapes per timer tick. More needs fewer ticks, and delays a pick that arrives during one. */
const ENDPOINTS_PER_TURN = 20;
const MIN_TURN_MS = 5;
/** The counters are spread over the whole page, so they are read less often than the load. */
export const TOTALS_PERIOD_MS = 1000;

/** Fetches a model server's Prometheus page. */
export type ReadMetrics = (url: string, signal: AbortSignal) => Promise<string | Uint8Array>;

export interface ScraperOptions {
  intervalMs: number;
  source: PluginSettings["scrape"] | undefined;
  seriesFor: RoutingConfig["seriesFor"];
  readMetrics: ReadMetrics | undefined;
  apiKey?: string;
  logger: Logger;
  onLoad(endpoint: TrackedEndpoint, load: Load): void;
  onFailure(reason: string): void;
}

interface Target {
  endpoint: TrackedEndpoint;
  url: string;
  page: MetricsSource;
  reader: LoadReader;
  /** The scrape that is under way. It never rejects. */
  running?: Promise<void>;
  startedAt: number;
  totalsAt: number;
}

/** Keeps each endpoint's load current. One timer serves them all, and a slow endpoint delays only itself. */
export class Scraper {
  readonly #options: ScraperOptions;
  #targets = new Map<TrackedEndpoint, Target>();
  #timer: Timer | undefined;
  /** Each period has this many turns, and each endpoint is scraped in one of them. */
  #turns = 0;
  #turn = 0;
  #periodMs: number;
  #isStopped = false;

  constructor(options: ScraperOptions) {
    this.#options = options;
    this.#periodMs = options.intervalMs;
  }

  /** Replaces the pool, and scrapes its new members at once. */
  follow(endpoints: readonly TrackedEndpoint[]): void {
    const before = this.#targets;
    const wanted = this.#isStopped ? [] : endpoints;
    this.#targets = new Map(wanted.map((each) => [each, before.get(each) ?? this.#open(each)]));
    for (const [endpoint, { page }] of before) if (!this.#targets.has(endpoint)) page.drop(new Error("gone"));
    for (const [endpoint, target] of this.#targets) if (!before.has(endpoint)) void this.#scrape(target);
    if (this.#turnsNeeded() !== this.#turns) this.#schedule();
  }

  /** Scrapes at this period, or at the configured one if that is longer. */
  setPeriod(periodMs: number): void {
    const before = this.#periodMs;
    this.#periodMs = Math.max(periodMs, this.#options.intervalMs);
    if (this.#periodMs !== before) this.#schedule();
  }

  /** Scrapes every endpoint now. It does not wait for those that are failing or slow already. */
  catchUp(): Promise<unknown> {
    const awaited = this.#targets.values().flatMap((target) => {
      const isTroubled = target.running || target.endpoint.scrapeError;
      const scraping = this.#scrape(target);
      return isTroubled ? [] : [scraping];
    });
    return Promise.all(awaited);
  }

  /** Resolves when each endpoint has answered a scrape that began after this call, or failed to, and `other` is done. */
  async refresh(other?: Promise<void>): Promise<void> {
    // Scraping alone does not keep the process alive, but a caller that waits for it must.
    using _ = setInterval(() => {}, TIMEOUT_MS);
    await Promise.all(
      this.#targets.values().map(async (target) => {
        await target.running;
        if (this.#targets.has(target.endpoint)) await this.#scrape(target);
      }),
    );
    await other;
  }

  stop(): void {
    this.#isStopped = true;
    this.follow([]);
  }

  #open(endpoint: TrackedEndpoint): Target {
    const { source, readMetrics, apiKey } = this.#options;
    const path = endpoint.hasOnlySlots ? SLOTS_PATH : (source?.path ?? "/metrics");
    const { ip, metricsPort: port, host } = endpoint;
    const scheme = endpoint.tls && port === endpoint.port ? "https" : (source?.scheme ?? "http");
    const url = `${scheme}://${joinAddress(ip, port)}${path}`;
    const tls = scheme === "https" && tlsFor(endpoint, source?.insecureSkipVerify);
    const page = readMetrics
      ? customSource(url, readMetrics)
      : new MetricsConnection({ ip, port, path, tls, host, apiKey });
    return {
      endpoint,
      url,
      page,
      reader: new LoadReader(),
      startedAt: 0,
      totalsAt: Number.NEGATIVE_INFINITY,
    };
  }

  #turnsNeeded(): number {
    const turns = Math.ceil(this.#targets.size / ENDPOINTS_PER_TURN);
    return Math.min(turns, Math.ceil(this.#options.intervalMs / MIN_TURN_MS));
  }

  #schedule(): void {
    this.#turns = this.#turnsNeeded();
    clearInterval(this.#timer);
    if (this.#turns > 0) this.#timer = setInterval(() => this.#tick(), this.#periodMs / this.#turns).unref();
  }

  #tick(): void {
    const now = performance.now();
    const oldest = now - staleAfterMs(this.#options.intervalMs);
    this.#turn = (this.#turn + 1) % this.#turns;
    let index = 0;
    for (const target of this.#targets.values()) {
      if (index++ % this.#turns !== this.#turn) continue;
      if (target.endpoint.loadAt < oldest) target.endpoint.markStale(now);
      if (!target.running) void this.#scrape(target);
      else if (now - target.startedAt > TIMEOUT_MS)
        target.page.drop(new ScrapeError("timeout", "no answer in time"));
    }
  }

  #scrape(target: Target): Promise<void> {
    target.running ??= this.#update(target);
    return target.running;
  }

  async #update(target: Target): Promise<void> {
    const { endpoint, url } = target;
    const { logger, onLoad, onFailure } = this.#options;
    target.startedAt = performance.now();
    try {
      const bytes = await target.page.read();
      const page = endpoint.hasOnlySlots ? pageFromSlots(bytes) : bytes;
      onLoad(endpoint, this.#loadOn(page, target));
      if (target.startedAt - target.totalsAt >= TOTALS_PERIOD_MS) {
        target.totalsAt = target.startedAt;
        endpoint.observeTotals(readTotals(page, this.#options.seriesFor(endpoint)), performance.now());
      }
      endpoint.refusesConnections = false;
      if (endpoint.scrapeError) logger.info({ endpoint: endpoint.name, url }, "metrics are readable again");
      endpoint.scrapeError = undefined;
    } catch (error) {
      if (!this.#targets.has(endpoint)) return;
      const failure = {
        reason: error instanceof ScrapeError ? error.reason : "unreachable",
        message: messageOf(error),
      };
      onFailure(failure.reason);
      endpoint.refusesConnections =
        endpoint.metricsPort === endpoint.port && (error as { code?: unknown })?.code === "ECONNREFUSED";
      if (endpoint.scrapeError?.reason !== failure.reason) {
        const fields = { endpoint: endpoint.name, url, reason: failure.reason, error: failure.message };
        logger.warn(fields, "cannot read metrics, so this endpoint's load is unknown");
      }
      endpoint.scrapeError = failure;
    } finally {
      target.running = undefined;
    }
  }

  #loadOn(page: Buffer, { endpoint, reader }: Target): Load {
    const series = this.#options.seriesFor(endpoint);
    const load = reader.read(page, series);
    if ((load.waiting ?? load.running ?? load.kvUsage) !== undefined) return load;
    const wanted = [...series.waiting, ...series.kvUsage].map(({ name }) => name).join(", ");
    throw new ScrapeError("no-series", `the page has none of ${wanted}; check the engine setting`);
  }
}

function customSource(url: string, readMetrics: ReadMetrics): MetricsSource {
  let abort = new AbortController();
  return {
    async read() {
      abort = new AbortController();
      return Buffer.from(await readMetrics(url, abort.signal));
    },
    drop: (error) => abort.abort(error),
  };
}
