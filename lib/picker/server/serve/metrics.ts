import { Counter, Gauge, Registry } from "prom-client";

/** What only the listeners know. It goes on the same page as the picker's metrics. */
export class WireMetrics {
  readonly #registry = new Registry();
  readonly rejectedConnections = this.#counter(
    "epp_rejected_connections_total",
    "Connections closed for speaking plaintext where TLS is required, or for a failed handshake",
    "reason",
  );
  readonly oversizedRequests = this.#counter(
    "epp_oversized_requests_total",
    "Requests refused for their own size, or for the size of all that are open",
    "limit",
  );
  readonly standbyPicks = this.#counter(
    "epp_standby_picks_total",
    "Requests that came to this replica as a standby, by who picked",
    "by",
  );
  readonly openStreams = this.#gauge("epp_open_streams", "Open gRPC streams on the ext_proc port");
  readonly active = this.#gauge("epp_active", "1 if this replica picks, and 0 if it is a standby");

  text(): Promise<string> {
    return this.#registry.metrics();
  }

  #counter(name: string, help: string, label: string): Counter {
    return new Counter({ name, help, labelNames: [label], registers: [this.#registry] });
  }

  #gauge(name: string, help: string): Gauge {
    return new Gauge({ name, help, registers: [this.#registry] });
  }
}
