import { MetricRegistry } from "../../router/metrics/registry.ts";

/** The proxy's own metrics, served on the same page as its pickers'. */
export class ProxyMetrics extends MetricRegistry {
  readonly retries = this.counter(
    "epp_proxy_retries_total",
    "Failed attempts, by whether the request was sent again or the retry budget forbade it",
    ["result"],
  );
  readonly refused = this.counter(
    "epp_proxy_refused_total",
    "Requests refused before they reached a pool, such as for an unknown model",
    ["code"],
  );
  readonly heldBytes = this.gauge("epp_proxy_held_bytes", "Bytes of the budget that request bodies hold");
  readonly openRequests = this.gauge("epp_proxy_open_requests", "Requests that are open to an engine");
}
