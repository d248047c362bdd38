import type { Load } from "../engines/load.ts";
import { Invalid } from "../failure.ts";
import type { Trouble } from "../report/report.ts";
import type { Endpoint } from "../scheduler/plugin.ts";
import { PrefillQueue } from "../scheduler/prefill-queue.ts";
import { splitAddress } from "./address.ts";

export interface EndpointSpec {
  /** `IP:PORT`, or `[IPv6]:PORT`. */
  address: string;
  /** For logs and metrics. Defaults to the address. */
  name?: string;
  /** Defaults to the port of the address. */
  metricsPort?: number;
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
  readonly metricsPort: number;
  readonly eventsPort: number | undefined;
  readonly podName: string;
  readonly rank: number | undefined;
  labels: Readonly<Record<string, string>>;

  inFlight = 0;
  inFlightTokens = 0;
  unaccounted = 0;
  readonly prefill: PrefillQueue = new PrefillQueue();
  picks = 0;
  readonly hits = { promptTokens: 0, cachedTokens: 0 };

  load: Load | undefined;
  loadAt = Number.NEGATIVE_INFINITY;
  /** Why the latest scrape failed, if it did. */
  scrapeTrouble: Trouble | undefined;

  constructor({ address, name = address, podName = name, labels = {}, ...ports }: EndpointSpec) {
    const parts = splitAddress(address);
    if (!parts)
      throw new Invalid(
        `"${address}" is not an endpoint; use IP:PORT, such as 10.0.0.7:8000 or [fd00::7]:8000`,
      );
    this.name = name;
    this.address = address;
    this.ip = parts.ip;
    this.metricsPort = ports.metricsPort ?? parts.port;
    this.eventsPort = ports.eventsPort;
    this.podName = podName;
    this.rank = ports.rank;
    this.labels = labels;
  }

  observe(load: Load, at: number): void {
    this.load = load;
    this.loadAt = at;
    this.prefill.observe(load.waiting ?? 0, at);
    this.unaccounted = Math.max(0, (load.running ?? 0) + (load.waiting ?? 0) - this.inFlight);
  }

  /** A silent pod's last sample may say "idle", which would draw traffic to it. */
  distrust(): void {
    this.load = undefined;
  }
}

const IDENTITY = ["name", "podName", "rank", "metricsPort", "eventsPort"] as const;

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
