import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePorts, scratch, start } from "./process.ts";

const typed = (type, fields = {}) => ({ "@type": `type.googleapis.com/envoy.extensions.${type}`, ...fields });
const socket = (address, port) => ({ socket_address: { address, port_value: Number(port) } });

/** A gateway that asks `picker` (IP:PORT) about each request, and sends it to the address that it gets. */
export async function startEnvoy(picker, { request = "FULL_DUPLEX_STREAMED", response = request } = {}) {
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
    metadata_options: { receiving_namespaces: { untyped: ["envoy.lb"] } },
  });
  const route = {
    match: { prefix: "/" },
    route: { cluster: "pods", timeout: "0s" },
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
        {
          name: "pods",
          type: "ORIGINAL_DST",
          lb_policy: "CLUSTER_PROVIDED",
          original_dst_lb_config: {
            use_http_header: true,
            http_header_name: "x-gateway-destination-endpoint",
          },
        },
        {
          name: "picker",
          load_assignment: {
            cluster_name: "picker",
            endpoints: [{ lb_endpoints: [{ endpoint: { address: socket(...picker.split(":")) } }] }],
          },
          typed_extension_protocol_options: {
            "envoy.extensions.upstreams.http.v3.HttpProtocolOptions": typed(
              "upstreams.http.v3.HttpProtocolOptions",
              {
                explicit_http_config: { http2_protocol_options: {} },
              },
            ),
          },
        },
      ],
    },
  };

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
