import { MetricRegistry } from "../../router/metrics/registry.ts";

/** The listeners' metrics, served on the same page as the picker's. */
export class WireMetrics extends MetricRegistry {
  readonly rejectedConnections = this.counter(
    "epp_rejected_connections_total",
    "Connections closed for speaking plaintext where TLS is required, or for a failed handshake",
    ["reason"],
  );
  readonly oversizedRequests = this.counter(
    "epp_oversized_requests_total",
    "Requests refused for their own size, for the size of all that are open, or for a late upload",
    ["limit"],
  );
  readonly standbyPicks = this.counter(
    "epp_standby_picks_total",
    "Requests that came to this replica as a standby, by who picked",
    ["by"],
  );
  readonly openStreams = this.gauge("epp_open_streams", "Open gRPC streams on the ext_proc port");
  readonly heldBytes = this.gauge("epp_held_bytes", "Memory that open requests take of their budget");
  readonly active = this.gauge("epp_active", "1 if this replica picks, and 0 if it is a standby");
}
