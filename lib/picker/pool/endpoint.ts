import { splitAddress } from "../../core/address.ts";
import { DecayingSum } from "../../core/decaying-sum.ts";
import { Invalid } from "../../core/failure.ts";
import { type EngineTotals, isIdle, type Load } from "../engines/load.ts";
import type { ErrorInfo } from "../report/report.ts";
import { EngineSpeed } from "../scheduler/engine-speed.ts";
import type { Endpoint } from "../scheduler/plugin.ts";
import { PrefillQueue } from "../scheduler/prefill-queue.ts";
import { preferring } from "../scheduler/ranking.ts";
import { RecentTraffic } from "../scheduler/recent-traffic.ts";
import { EndpointHealth } from "./health/endpoint-health.ts";
import { PhantomRequests } from "./health/phantom-requests.ts";
import { PredictionAudit } from "./health/prediction-audit.ts";
import { ResponseStats } from "./health/response-stats.ts";
import { MetricsTimer } from "./metrics-timer.ts";
import { WorkMeter } from "./work-meter.ts";

/** About how long a request runs. Picks of this age say how busy an endpoint without metrics is. */
const RECENT_PICKS_MS = 5000;

export interface EndpointSpec {
  /** `IP:PORT`, or `[IPv6]:PORT`. */
  address: string;
  /** For logs and metrics. Defaults to the address. */
  name?: string;
  /** It is served over HTTPS. */
  tls?: boolean;
  /** The `Host` to ask for and to verify, such as `gpu1:8000`. Defaults to the address. */
  host?: string;
  /** Defaults to the port of the address. */
  metricsPort?: number;
  /** Its load is read from llama.cpp's `/slots`, because it serves no metrics. */
  hasOnlySlots?: boolean;
  /** Where it publishes cache events over ZeroMQ. Defaults to the ports of `zmq-wire`. */
  eventsPort?: number;
  /** The pod that it runs in, from which Dynamo derives a worker's id. Defaults to the name. */
  podName?: string;
  /** Which of the pod's engines it is, if the pool has several ports. */
  rank?: number;
  labels?: Readonly<Record<string, string>>;
}

/** The picker's own, writable record of an endpoint. */
export class TrackedEndpoint implements Endpoint {
  readonly name: string;
  readonly address: string;
  readonly ip: string;
  readonly port: number;
  readonly tls: boolean;
  readonly host: string | undefined;
  readonly metricsPort: number;
  readonly hasOnlySlots: boolean;
  readonly eventsPort: number | undefined;
  readonly podName: string;
  readonly rank: number | undefined;
  labels: Readonly<Record<string, string>>;

  #open = 0;
  #openTokens = 0;
  readonly #phantoms = new PhantomRequests();
  uncachedTokensInFlight = 0;
  unaccounted = 0;
  readonly speed: EngineSpeed = new EngineSpeed();
  readonly prefill: PrefillQueue = new PrefillQueue(this.speed);
  readonly work: WorkMeter = new WorkMeter(this.prefill);
  readonly recent: RecentTraffic = new RecentTraffic();
  readonly metricsTimer: MetricsTimer = new MetricsTimer(this);
  picks = 0;
  readonly hits = { promptTokens: 0, cachedTokens: 0 };
  readonly health: EndpointHealth = new EndpointHealth();
  readonly responses: ResponseStats = new ResponseStats();
  readonly audit: PredictionAudit = new PredictionAudit();
  readonly recentPicks: DecayingSum = new DecayingSum(RECENT_PICKS_MS);
  #totals: EngineTotals | undefined;

  /** Its `/v1/models`, by name. An adapter's parent is its base model. */
  models: ReadonlyMap<string, { parent?: string }> | undefined;
  /** How many data-parallel ranks an SGLang server says that it has, on all of its nodes. 0 if it does not say. */
  rankCount: number | undefined;
  /** The latest sample, however old. Only for what does not go stale, and to see what has changed. */
  lastLoad: Load | undefined;
  /** The latest scrape of its serving port was refused. */
  refusesConnections = false;
  load: Load | undefined;
  loadAt = Number.NEGATIVE_INFINITY;
  /** Why the latest scrape failed, if it did. */
  scrapeError: ErrorInfo | undefined;

  constructor({ address, name = address, podName = name, labels = {}, ...ports }: EndpointSpec) {
    const parts = splitAddress(address);
    if (!parts)
      throw new Invalid(
        `"${address}" is not an endpoint; use IP:PORT, such as 10.0.0.7:8000 or [fd00::7]:8000`,
      );
    this.name = name;
    this.address = address;
    this.ip = parts.ip;
    this.port = parts.port;
    this.tls = ports.tls ?? false;
    this.host = ports.host;
    this.metricsPort = ports.metricsPort ?? parts.port;
    this.hasOnlySlots = ports.hasOnlySlots ?? false;
    this.eventsPort = ports.eventsPort;
    this.podName = podName;
    this.rank = ports.rank;
    this.labels = labels;
  }

  /** Without those that the engine keeps denying, so that idle calls cannot steer traffic. */
  get inFlight(): number {
    return Math.max(0, this.#open - this.#phantoms.count);
  }

  get inFlightTokens(): number {
    return this.#open && Math.round((this.#openTokens * this.inFlight) / this.#open);
  }

  /** The ranks behind its port, if there are several. Choosing among only some would leave the others idle. */
  get ranks(): readonly number[] | undefined {
    const { ranks = [], namesEveryRank } = this.lastLoad ?? {};
    if (ranks.length < 2 || this.rank !== undefined) return undefined;
    if (namesEveryRank) return ranks;
    const { rankCount = 0 } = this;
    return rankCount < ranks.length ? undefined : Array.from({ length: rankCount }, (_, rank) => rank);
  }

  get modelName(): string | undefined {
    return this.lastLoad?.model;
  }

  /** Whether the endpoint lists the model in `/v1/models` or, failing that, in its metrics. */
  declares(model: string): boolean {
    return this.models ? this.models.has(model) : model === this.modelName;
  }

  picked(tokens: number, at: number): void {
    this.picks++;
    this.#open++;
    this.#openTokens += tokens;
    this.recentPicks.add(1, at);
    this.recent.requests.add(1, at);
    this.recent.promptTokens.add(tokens, at);
    this.#meterBatch(at);
  }

  released(tokens: number, at: number): void {
    this.#open--;
    this.#openTokens -= tokens;
    this.#meterBatch(at);
  }

  observe(load: Load, at: number): void {
    this.load = this.lastLoad = load;
    this.loadAt = at;
    this.prefill.observe(load.waiting ?? 0, at);
    const excess = load.running === undefined ? 0 : this.#open - load.running - (load.waiting ?? 0);
    this.#phantoms.observe(excess, at);
    const isEmpty = this.#phantoms.count > 0 || isIdle(load);
    if (isEmpty && this.inFlight === 0) this.prefill.clear(at);
    this.unaccounted = Math.max(0, (load.running ?? 0) + (load.waiting ?? 0) - this.inFlight);
    this.#meterBatch(at);
  }

  observeTotals(totals: EngineTotals, at: number): void {
    const rises: EngineTotals = {};
    for (const figure of Object.keys(totals) as (keyof EngineTotals)[]) {
      const now = totals[figure];
      if (now === undefined) continue;
      // SGLang adds a series with its first count.
      const before = this.#totals ? (this.#totals[figure] ?? 0) : now;
      // A counter that falls has started again from 0.
      rises[figure] = now >= before ? now - before : now;
    }
    this.#totals = totals;
    this.audit.addTotals(rises);
    this.responses.addTotals(rises);
    this.metricsTimer.addTotals(rises, at);
  }

  /** Drops the last sample. If it said "idle" it would draw traffic for ever, and if "busy" repel it. */
  markStale(at: number): void {
    if (!this.load) return;
    this.load = undefined;
    this.unaccounted = 0;
    this.prefill.observe(0, at);
  }

  /** Requests that others sent are taken to be as long as ours. */
  #meterBatch(at: number): void {
    const { inFlight } = this;
    const requests = inFlight + this.unaccounted;
    this.work.setBatch(requests, inFlight && (this.inFlightTokens * requests) / inFlight, at);
  }
}

/**
 * Behind a gateway that shows no responses, only metrics count an endpoint's requests, so one without them
 * would look idle. It is taken to have as many as its peers have for the same number of recent picks.
 */
export function estimateUnaccounted(endpoints: readonly TrackedEndpoint[], at: number): void {
  if (endpoints.every(({ load }) => load)) return;
  const peers = endpoints.filter(({ load, health }) => load && !health.probation);
  const requests = peers.reduce((sum, { unaccounted }) => sum + unaccounted, 0);
  const picks = peers.reduce((sum, peer) => sum + peer.recentPicks.sumAt(at) + 1, 0);
  for (const endpoint of endpoints) {
    if (!endpoint.load)
      endpoint.unaccounted = picks && (requests * (endpoint.recentPicks.sumAt(at) + 1)) / picks;
  }
}

const IDENTITY = [
  "name",
  "podName",
  "rank",
  "metricsPort",
  "eventsPort",
  "tls",
  "host",
  "hasOnlySlots",
] as const;

/** The endpoints for `specs`. One that was already known keeps its identity, and with it its cache and counts. */
export function track(
  specs: readonly (string | EndpointSpec)[],
  known: readonly TrackedEndpoint[],
): TrackedEndpoint[] {
  const previous = new Map(known.map((endpoint) => [endpoint.address, endpoint]));
  const next = new Map<string, TrackedEndpoint>();
  for (const spec of specs) {
    const fresh = new TrackedEndpoint(typeof spec === "string" ? { address: spec } : spec);
    const old = previous.get(fresh.address);
    // A new pod may inherit an address, but not the old pod's cache.
    const same = old && IDENTITY.every((field) => old[field] === fresh[field]);
    if (same) old.labels = fresh.labels;
    next.set(fresh.address, same ? old : fresh);
  }
  return [...next.values()];
}

/** An ejected endpoint is idle and has no room to offer, so it must not make the pool look less saturated. */
export function inService(endpoints: readonly TrackedEndpoint[]): readonly TrackedEndpoint[] {
  return preferring(endpoints, ({ health }) => !health.isEjected);
}
