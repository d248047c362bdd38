import type { Logger } from "../../core/log.ts";
import { workerIdOf } from "../engines/worker-id.ts";
import type { EventsHealth, PickerReport } from "../report/report.ts";
import { EndpointEvents, EventCounts, type EventTransport, type FeedEndpoint } from "./endpoint-events.ts";
import { type NatsSettings, NatsTransport } from "./nats/transport.ts";
import type { PrefixIndex } from "./prefix-index.ts";
import { type ZmqSettings, ZmqTransport } from "./zmq/transport.ts";

export type FeedSettings = ZmqSettings | NatsSettings;

const REVIEW_MS = 500;

/** Keeps an index current with the engines' cache events. It stamps them with `performance.now()`. */
export class EventFeed {
  readonly #index: PrefixIndex;
  readonly #logger: Logger;
  readonly #kind: FeedSettings["transport"];
  readonly #transport: EventTransport;
  readonly #total = new EventCounts();
  readonly #timer: Timer;
  #sources = new Map<FeedEndpoint, EndpointEvents>();
  #logged: string | undefined;
  #closed = false;

  constructor(settings: FeedSettings, index: PrefixIndex, logger: Logger) {
    this.#index = index;
    this.#logger = logger;
    this.#kind = settings.transport;
    this.#transport =
      settings.transport === "zmq"
        ? new ZmqTransport(settings, this.#total)
        : new NatsTransport(settings, this.#total);
    this.#timer = setInterval(() => this.#review(), REVIEW_MS).unref();
  }

  /** Replaces the pool. The index must be given the same objects. */
  setEndpoints(endpoints: readonly FeedEndpoint[]): void {
    if (this.#closed) return;
    const source = (endpoint: FeedEndpoint): EndpointEvents =>
      this.#sources.get(endpoint) ?? new EndpointEvents(endpoint, this.#index, this.#total, this.#logger);
    this.#sources = new Map(endpoints.map((endpoint) => [endpoint, source(endpoint)]));
    this.#transport.follow([...this.#sources.values()]);
  }

  /** Event health of one endpoint, or of the pool. The pool's counts include endpoints that have left. */
  health(endpoint?: FeedEndpoint): PickerReport["events"] {
    if (endpoint) return this.#sources.get(endpoint)?.health ?? { state: "off", received: 0, dropped: {} };
    const each = Array.from(this.#sources.values(), ({ health }) => health);
    const any = (state: EventsHealth["state"]): boolean => each.some((health) => health.state === state);
    const shared = each.every(({ trouble }) => trouble) ? each[0]?.trouble : undefined;
    return {
      transport: this.#kind,
      state: (["receiving", "connected"] as const).find(any) ?? "connecting",
      trouble: this.#transport.trouble ?? shared,
      ...this.#total.figures,
    };
  }

  /** Dynamo's id for the endpoint's worker, in decimal: as its events or metrics give it, else from its name. */
  workerId(endpoint: FeedEndpoint): string {
    return (
      this.#sources.get(endpoint)?.workerId ??
      endpoint.load?.workerId ??
      workerIdOf(endpoint.podName ?? endpoint.name)
    );
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#timer);
    this.#transport.close();
  }

  #review(): void {
    this.#transport.follow([...this.#sources.values()]);
    for (const source of this.#sources.values()) source.review();
    const { trouble } = this.#transport;
    if (trouble?.reason === this.#logged) return;
    this.#logged = trouble?.reason;
    if (!trouble) this.#logger.info({}, "cache events are usable again");
    else
      this.#logger.warn(
        { reason: trouble.reason, error: trouble.message },
        "cache events are not usable, so caches are estimated",
      );
  }
}
