import { EventFeed, type FeedSettings } from "../cache/event-feed.ts";
import { type IndexSettings, PrefixIndex } from "../cache/prefix-index.ts";
import { workerIdOf } from "../engines/worker-id.ts";
import type { Logger } from "../log.ts";
import { splitAddress } from "./address.ts";
import { type EndpointSpec, type TrackedEndpoint, track } from "./endpoint.ts";
import { Scraper, type ScraperOptions } from "./scraper.ts";

/** Engines list only the adapters in use, so names are remembered. A pod could invent any number. */
const MAX_ADAPTERS = 10_000;
const MAX_ADAPTER_NAME = 512;

interface FleetOptions extends Omit<ScraperOptions, "onLoad"> {
  index: Partial<IndexSettings>;
  events: FeedSettings | undefined;
  logger: Logger;
  /** Called with the model that most endpoints serve, whenever that changes. */
  onModel(model: string): void;
}

/** The pool's endpoints, and everything that keeps what is known about them current. */
export class Fleet {
  readonly index: PrefixIndex;
  readonly events: EventFeed | undefined;
  readonly #scraper: Scraper;
  readonly #onModel: (model: string) => void;
  readonly #adapters = new Set<string>();
  #endpoints: readonly TrackedEndpoint[] = [];
  #model: string | undefined;

  constructor({ index, events, onModel, ...scraping }: FleetOptions) {
    this.index = new PrefixIndex(index);
    this.events = events && new EventFeed(events, this.index, scraping.logger);
    this.#onModel = onModel;
    this.#scraper = new Scraper({
      ...scraping,
      onLoad: (endpoint) => this.#learnFrom(endpoint),
    });
  }

  get endpoints(): readonly TrackedEndpoint[] {
    return this.#endpoints;
  }

  setEndpoints(specs: readonly (string | EndpointSpec)[]): void {
    this.#endpoints = track(specs, this.#endpoints);
    this.index.setEndpoints(this.#endpoints);
    this.events?.setEndpoints(this.#endpoints);
    this.#scraper.follow(this.#endpoints);
  }

  /** All of them, or those at an IP address that a gateway's hint allows. */
  within(subset: readonly string[] | undefined): readonly TrackedEndpoint[] {
    if (!subset) return this.#endpoints;
    const ips = new Set(subset.map((address) => splitAddress(address)?.ip ?? address));
    return this.#endpoints.filter(({ ip }) => ips.has(ip));
  }

  /** Dynamo's id for the endpoint's worker. */
  workerId(endpoint: TrackedEndpoint): string {
    return this.events?.workerId(endpoint) ?? endpoint.load?.workerId ?? workerIdOf(endpoint.podName);
  }

  isAdapter(model: string): boolean {
    return this.#adapters.has(model);
  }

  refresh(): Promise<void> {
    return this.#scraper.refresh();
  }

  close(): void {
    this.#scraper.stop();
    this.events?.close();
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
