import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "../../core/log.ts";
import { EventFeed, type FeedSettings } from "../cache/event-feed.ts";
import { type IndexSettings, PrefixIndex } from "../cache/prefix-index.ts";
import type { Load } from "../engines/load.ts";
import { workerIdOf } from "../engines/worker-id.ts";
import { type AskEngine, engineAsker } from "./ask-engine.ts";
import { Dispatcher, type DispatcherOptions } from "./dispatcher.ts";
import { type EndpointSpec, estimateUnaccounted, type TrackedEndpoint, track } from "./endpoint.ts";
import { describeEjection } from "./health/endpoint-health.ts";
import { ModelLists } from "./model-lists.ts";
import { Scraper, type ScraperOptions } from "./scraper.ts";

/** Engines list only the adapters in use, so names are remembered. A pod could invent any number. */
const MAX_ADAPTERS = 10_000;
const MAX_ADAPTER_NAME = 512;
const REVIEW_MS = 50;
/** Audits run once a second: sooner costs CPU for figures that move slowly. */
const AUDIT_MS = 1000;
/** With no work for this long, the pool is idle. Shorter makes more requests wait for a scrape. */
const IDLE_AFTER_MS = 3000;
/** An idle pool's period for scrapes and reviews. It must stay well below `staleAfterMs`. */
const IDLE_PERIOD_MS = 1500;
/** The longest that the first request to an idle pool waits for fresh samples. */
const WAKE_MS = 50;

interface EndpointPoolOptions
  extends Omit<ScraperOptions, "onLoad">,
    Pick<DispatcherOptions, "profiles" | "requiresStages"> {
  index: Partial<IndexSettings>;
  events: FeedSettings | undefined;
  logger: Logger;
  /** Called with the model that most endpoints serve, whenever that changes. */
  onModel(model: string): void;
}

/** The pool's endpoints, and everything that keeps what is known about them current. */
export class EndpointPool {
  readonly index: PrefixIndex;
  readonly events: EventFeed | undefined;
  readonly dispatcher: Dispatcher;
  /** Undefined where an embedder does the picker's I/O. */
  readonly ask: AskEngine | undefined;
  /** Set when the tokenizer disagrees badly with the engines, so prefixes are matched as text. */
  distrustsTokens = false;
  readonly #scraper: Scraper;
  readonly #modelLists: ModelLists | undefined;
  readonly #logger: Logger;
  readonly #intervalMs: number;
  #timer: Timer;
  #auditedAt = performance.now();
  #activeAt = performance.now();
  #isIdle = false;
  #isClosed = false;
  #waking: Promise<void> | undefined;
  readonly #onModel: (model: string) => void;
  readonly #adapters = new Set<string>();
  #endpoints: readonly TrackedEndpoint[] = [];
  #model: string | undefined;

  constructor({ index, events, onModel, profiles, requiresStages, ...scraping }: EndpointPoolOptions) {
    const { logger, source, readMetrics, intervalMs, apiKey } = scraping;
    this.#logger = logger;
    this.#intervalMs = intervalMs;
    this.index = new PrefixIndex(index);
    this.events = events && new EventFeed(events, this.index, logger);
    this.dispatcher = new Dispatcher({
      profiles,
      requiresStages,
      index: this.index,
      visibleAfterMs: 2 * intervalMs,
      onEjected: ({ name: endpoint }, reason) =>
        logger.warn({ endpoint, reason, error: describeEjection(reason) }, "ejected an endpoint"),
      onReinstated: ({ name: endpoint }) =>
        logger.info({ endpoint }, "an ejected endpoint is back in service"),
    });
    if (!readMetrics) {
      this.ask = engineAsker({ ...source, apiKey });
      this.#modelLists = new ModelLists(this.ask);
    }
    this.#timer = setInterval(() => this.#review(), REVIEW_MS).unref();
    this.#onModel = onModel;
    this.#scraper = new Scraper({
      ...scraping,
      onLoad: (endpoint, load) => this.#observe(endpoint, load),
    });
  }

  get endpoints(): readonly TrackedEndpoint[] {
    return this.#endpoints;
  }

  /** The name that most endpoints serve. */
  get model(): string | undefined {
    return this.#model;
  }

  setEndpoints(specs: readonly (string | EndpointSpec)[]): void {
    this.#endpoints = track(specs, this.#endpoints);
    this.index.setEndpoints(this.#endpoints);
    this.events?.setEndpoints(this.#endpoints);
    this.dispatcher.setEndpoints(this.#endpoints);
    this.#scraper.follow(this.#endpoints);
    void this.#modelLists?.update(this.#endpoints, performance.now());
  }

  /** All endpoints, or those that the gateway's subset hint allows. */
  within(subset: readonly string[] | undefined): readonly TrackedEndpoint[] {
    if (!subset) return this.#endpoints;
    const allowed = new Set(subset);
    return this.#endpoints.filter(({ ip, address }) => allowed.has(address) || allowed.has(ip));
  }

  /** Dynamo's id for the endpoint's worker. */
  workerId(endpoint: TrackedEndpoint): string {
    return this.events?.workerId(endpoint) ?? endpoint.load?.workerId ?? workerIdOf(endpoint.podName);
  }

  /** Undefined if some endpoint does not list its models, and nothing else tells. */
  serves(model: string): boolean | undefined {
    if (this.isAdapter(model) || this.#endpoints.some((endpoint) => endpoint.declares(model))) return true;
    const areAllListed = this.#endpoints.length > 0 && this.#endpoints.every(({ models }) => models);
    return areAllListed || this.dispatcher.models.doubts(model) ? false : undefined;
  }

  isAdapter(model: string): boolean {
    return this.#adapters.has(model);
  }

  /**
   * Call as a request arrives. An idle pool's samples are old, and a pod may have gone to sleep or died since,
   * so the request must then wait for the promise.
   */
  wake(): Promise<void> | undefined {
    this.#activeAt = performance.now();
    if (!this.#isIdle) return this.#waking;
    this.#setIdle(false);
    if (this.#intervalMs >= IDLE_PERIOD_MS) return undefined;
    this.#waking = Promise.race([this.#scraper.catchUp(), sleep(WAKE_MS)]).then(() => {
      this.#waking = undefined;
      this.#review();
    });
    return this.#waking;
  }

  async refresh(): Promise<void> {
    await this.#scraper.refresh(this.#modelLists?.update(this.#endpoints, performance.now()));
    this.#review();
  }

  close(): void {
    this.#isClosed = true;
    clearInterval(this.#timer);
    this.#scraper.stop();
    this.#modelLists?.close();
    this.events?.close();
  }

  #observe(endpoint: TrackedEndpoint, load: Load): void {
    const { lastLoad, refusesConnections } = endpoint;
    if (refusesConnections || (lastLoad && lastLoad.model !== load.model)) this.#modelLists?.forget(endpoint);
    this.dispatcher.observe(endpoint, load, performance.now());
    // Requests are steered to a rank at once, so its events are needed at once. Rank 0's are followed from the start.
    if (!Bun.deepEquals(lastLoad?.ranks ?? [0], load.ranks ?? [0]))
      this.events?.setEndpoints(this.#endpoints);
    this.#learnFrom(endpoint);
  }

  #review(): void {
    const now = performance.now();
    this.dispatcher.review(now);
    estimateUnaccounted(this.#endpoints, now);
    if (this.#endpoints.some(hasWork)) this.#activeAt = now;
    this.#setIdle(now - this.#activeAt > IDLE_AFTER_MS);
    if (now - this.#auditedAt < AUDIT_MS) return;
    this.#auditedAt = now;
    void this.#modelLists?.update(this.#endpoints, now);
    for (const endpoint of this.#endpoints) this.#audit(endpoint);
    const miscounting = this.#endpoints.filter(({ audit }) => audit.distrustsTokens).length;
    const audited = this.#endpoints.filter(({ audit }) => audit.hasCounts).length;
    this.distrustsTokens = miscounting > audited / 2 && !this.index.followsEvents(now);
  }

  #setIdle(isIdle: boolean): void {
    if (isIdle === this.#isIdle || this.#isClosed) return;
    this.#isIdle = isIdle;
    this.#scraper.setPeriod(isIdle ? IDLE_PERIOD_MS : 0);
    clearInterval(this.#timer);
    this.#timer = setInterval(() => this.#review(), isIdle ? IDLE_PERIOD_MS : REVIEW_MS).unref();
  }

  #audit(endpoint: TrackedEndpoint): void {
    const { audit, name } = endpoint;
    const before = audit.trouble?.reason;
    audit.review();
    const { reason, message } = audit.trouble ?? {};
    if (reason === before) return;
    if (reason) this.#logger.warn({ endpoint: name, reason, error: message }, "cache predictions are off");
    else this.#logger.info({ endpoint: name }, "cache predictions are right again");
    // Blocks whose removal was never announced would stay for ever.
    if (reason === "fewer-hits") this.index.forgetAnnounced(endpoint);
  }

  #learnFrom({ load }: TrackedEndpoint): void {
    for (const name of load?.lora ? [...load.lora.running, ...load.lora.waiting] : [])
      if (name.length <= MAX_ADAPTER_NAME && this.#adapters.size < MAX_ADAPTERS) this.#adapters.add(name);

    // During a rollout the pods disagree, and the tokenizer must not change with every scrape.
    const serving = (model: string | undefined): number =>
      this.#endpoints.filter((each) => model && each.load?.model === model).length;
    if (!load?.model || load.model === this.#model || serving(load.model) <= serving(this.#model)) return;
    this.#model = load.model;
    this.#onModel(load.model);
  }
}

/** Work that came another way counts too, because saturation and the autoscaling signal follow it. */
function hasWork({ inFlight, load }: TrackedEndpoint): boolean {
  return inFlight > 0 || Boolean(load?.running || load?.waiting);
}
