import type { Load } from "../engines/load.ts";
import { Invalid } from "../failure.ts";
import type { Endpoint } from "../scheduler/plugin.ts";
import { joinAddress, splitAddress } from "./address.ts";

export interface EndpointSpec {
  /** `IP:PORT`, or `[IPv6]:PORT`. */
  address: string;
  /** For logs and metrics. Defaults to the address. */
  name?: string;
  /** Defaults to the port of the address. */
  metricsPort?: number;
  labels?: Readonly<Record<string, string>>;
}

/** The picker's own, writable record of an endpoint. */
export class TrackedEndpoint implements Endpoint {
  readonly name: string;
  readonly address: string;
  readonly ip: string;
  readonly metricsUrl: string;
  labels: Readonly<Record<string, string>>;
  inFlight = 0;
  picks = 0;
  load: Load | undefined;
  loadAt = 0;
  /** Why the latest scrape failed, if it did. */
  scrapeError: string | undefined;

  constructor({ address, name = address, metricsPort, labels = {} }: EndpointSpec) {
    const parts = splitAddress(address);
    if (!parts)
      throw new Invalid(
        `"${address}" is not an endpoint; use IP:PORT, such as 10.0.0.7:8000 or [fd00::7]:8000`,
      );
    this.name = name;
    this.address = address;
    this.ip = parts.ip;
    this.metricsUrl = `http://${joinAddress(parts.ip, metricsPort ?? parts.port)}/metrics`;
    this.labels = labels;
  }
}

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
    const same = old?.name === fresh.name && old.metricsUrl === fresh.metricsUrl;
    if (same) old.labels = fresh.labels;
    next.set(fresh.address, same ? old : fresh);
  }
  return [...next.values()];
}
