# Envoy in front of `kubectl epp serve`: it asks the picker about each request, and sends the
# request to the address that the picker names. docs/guides/gateways.md walks through it.
#
#   envoy --config-path docs/envoy/envoy.yaml
static_resources:
  listeners:
    - name: gateway
      # Loopback only. Nothing here authenticates clients, so add that before you widen it.
      address:
        socket_address: { address: 127.0.0.1, port_value: 8080 }
      # 128 MiB, above the picker's 64 MiB limit on a request's body.
      per_connection_buffer_limit_bytes: 134217728
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: gateway
                # An answer that is not streamed is silent until it is whole. The default is 5 minutes.
                stream_idle_timeout: 3600s
                route_config:
                  virtual_hosts:
                    - name: models
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          # The default timeout of 15 s would cut long answers off.
                          route: { cluster: pods, timeout: 0s }
                          # Tells the client which pod answered. Remove it to keep pods' addresses private.
                          response_headers_to_add:
                            - header: { key: x-served-by, value: "%UPSTREAM_HOST%" }
                http_filters:
                  - name: envoy.filters.http.ext_proc
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                      grpc_service:
                        envoy_grpc: { cluster_name: picker }
                      # Keep this false. Without the picker, a client's own header would choose the address.
                      failure_mode_allow: false
                      # The default of 200 ms is too short for a request that waits in the picker's queue.
                      message_timeout: 60s
                      # The picker reads the prompt from the request, and usage and timing from the response.
                      processing_mode:
                        request_header_mode: SEND
                        request_body_mode: FULL_DUPLEX_STREAMED
                        request_trailer_mode: SEND
                        response_header_mode: SEND
                        response_body_mode: FULL_DUPLEX_STREAMED
                        response_trailer_mode: SEND
                      # Add envoy.lb.subset_hint to the forwarded namespaces if you use subsets.
                      metadata_options:
                        receiving_namespaces: { untyped: [envoy.lb] }
                        forwarding_namespaces: { untyped: [envoy.lb] }
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  clusters:
    # The model servers are not listed here: each request goes to the IP:PORT in the picker's header.
    - name: pods
      type: ORIGINAL_DST
      lb_policy: CLUSTER_PROVIDED
      original_dst_lb_config:
        use_http_header: true
        http_header_name: x-gateway-destination-endpoint
      # Each open request takes a connection, and the default limits are 1,024.
      circuit_breakers:
        thresholds: [{ max_connections: 40000, max_requests: 40000, max_pending_requests: 40000 }]

    - name: picker
      load_assignment:
        cluster_name: picker
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: { address: 127.0.0.1, port_value: 9002 }
      # Each open request is a gRPC stream to the picker.
      circuit_breakers:
        thresholds: [{ max_requests: 40000, max_pending_requests: 40000 }]
      # gRPC needs HTTP/2.
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: { http2_protocol_options: {} }
