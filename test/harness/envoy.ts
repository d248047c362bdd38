import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePorts, scratch, start } from "./process.ts";

const DESTINATION = "x-gateway-destination-endpoint";

export const typed = (type, fields = {}) => ({
  "@type": `type.googleapis.com/envoy.extensions.${type}`,
  ...fields,
});
const socket = (address, port) => ({ socket_address: { address, port_value: Number(port) } });

const members = (name, addresses) => ({
  name,
  load_assignment: {
    cluster_name: name,
    endpoints: [
      { lb_endpoints: addresses.map((at) => ({ endpoint: { address: socket(...at.split(":")) } })) },
    ],
  },
});

/** Sends each request to the one address in the picker's header. */
const ANY_POD = {
  name: "pods",
  type: "ORIGINAL_DST",
  lb_policy: "CLUSTER_PROVIDED",
  original_dst_lb_config: { use_http_header: true, http_header_name: DESTINATION },
};

/** Takes a list of fallbacks from the picker's metadata, and says which of them answered. */
function knownPods(addresses) {
  const policy = (name, type, fields = {}) => ({
    policies: [
      {
        typed_extension_config: {
          name: `envoy.load_balancing_policies.${name}`,
          typed_config: typed(`load_balancing_policies.${name}.v3.${type}`, fields),
        },
      },
    ],
  });
  const metadata = (key) => ({ key: "envoy.lb", path: [{ key }] });
  return {
    ...members("pods", addresses),
    load_balancing_policy: policy("override_host", "OverrideHost", {
      override_host_sources: [{ metadata: metadata(DESTINATION) }],
      selected_host_key: metadata(`${DESTINATION}-served`),
      fallback_policy: policy("round_robin", "RoundRobin"),
    }),
  };
}

export function pickerCluster(addresses, healthTimeout) {
  const check = {
    grpc_health_check: { service_name: "readiness" },
    timeout: healthTimeout,
    interval: "0.25s",
    no_traffic_interval: "0.25s",
    healthy_threshold: 1,
    unhealthy_threshold: 1,
  };
  return {
    ...members("picker", addresses),
    ...(addresses.length > 1 && {
      health_checks: [check],
      common_lb_config: { healthy_panic_threshold: {} },
    }),
    circuit_breakers: { thresholds: [{ max_requests: 40_000, max_pending_requests: 40_000 }] },
    ...HTTP2,
  };
}

const HTTP2 = {
  typed_extension_protocol_options: {
    "envoy.extensions.upstreams.http.v3.HttpProtocolOptions": typed("upstreams.http.v3.HttpProtocolOptions", {
      explicit_http_config: { http2_protocol_options: {} },
    }),
  },
};

const TLS = {
  transport_socket: { name: "tls", typed_config: typed("transport_sockets.tls.v3.UpstreamTlsContext") },
};

/**
 * A gateway that asks `picker` (IP:PORT) about each request, and sends it to the address that it gets.
 * Several pickers are health-checked and take turns. Given its `pods`, it tries the picker's fallbacks too.
 */
export async function startEnvoy(picker, options = {}) {
  const { request = "FULL_DUPLEX_STREAMED", response = request, pods, tls, healthTimeout = "5s" } = options;
  const [port, adminPort] = freePorts(2);
  const extProc = typed("filters.http.ext_proc.v3.ExternalProcessor", {
    grpc_service: { envoy_grpc: { cluster_name: "picker" } },
    message_timeout: "60s",
    processing_mode: {
      request_header_mode: "SEND",
      response_header_mode: "SEND",
      request_body_mode: request,
      response_body_mode: response,
      request_trailer_mode: "SEND",
      response_trailer_mode: "SEND",
    },
    metadata_options: {
      receiving_namespaces: { untyped: ["envoy.lb"] },
      forwarding_namespaces: { untyped: ["envoy.lb"] },
    },
  });
  const route = {
    match: { prefix: "/" },
    route: { cluster: "pods", timeout: "0s", ...(pods && { retry_policy: { retry_on: "connect-failure" } }) },
    // Shows the tests what Envoy took from the reply's metadata.
    response_headers_to_add: [
      {
        header: {
          key: "x-metadata-destination",
          value: "%DYNAMIC_METADATA(envoy.lb:x-gateway-destination-endpoint)%",
        },
      },
    ],
  };
  const http = typed("filters.network.http_connection_manager.v3.HttpConnectionManager", {
    stat_prefix: "gateway",
    http_protocol_options: { enable_trailers: true },
    route_config: { virtual_hosts: [{ name: "all", domains: ["*"], routes: [route] }] },
    http_filters: [
      { name: "ext_proc", typed_config: extProc },
      { name: "router", typed_config: typed("filters.http.router.v3.Router") },
    ],
  });
  const config = {
    admin: { address: socket("127.0.0.1", adminPort) },
    static_resources: {
      listeners: [
        {
          address: socket("127.0.0.1", port),
          per_connection_buffer_limit_bytes: 128 * 2 ** 20,
          filter_chains: [{ filters: [{ name: "http", typed_config: http }] }],
        },
      ],
      clusters: [
        { ...(pods ? knownPods(pods) : ANY_POD), ...(options.http2Pods && HTTP2) },
        { ...pickerCluster([picker].flat(), healthTimeout), ...(tls && TLS) },
      ],
    },
  };
  options.adjust?.(config, http);

  const file = join(scratch(), "envoy.json");
  writeFileSync(file, JSON.stringify(config));
  const envoy = start([
    "envoy",
    "--config-path",
    file,
    "--concurrency",
    "1",
    "--disable-hot-restart",
    "--log-level",
    "warn",
  ]);
  const admin = async (path) =>
    (await fetch(`http://127.0.0.1:${adminPort}${path}`, { proxy: false })).text();
  await envoy.until(async () => (await admin("/ready")).match(/LIVE/)[0]);
  return {
    ...envoy,
    url: `http://127.0.0.1:${port}`,
    stat: async (name) => Number((await admin(`/stats?filter=^${name}$`)).split(": ")[1]),
  };
}
