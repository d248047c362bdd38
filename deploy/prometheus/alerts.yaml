# Failures that leave every condition True. docs/guides/monitoring.md says which labels these rules expect.
groups:
  - name: kubectl-epp-picker
    rules:
      - alert: EppTokenizerFailed
        expr: max by (namespace, service, reason) (epp_tokenizer_state{state="failed"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} has no tokenizer ({{ $labels.reason }}), so it ignores cache events"
          description: &doctor "Run: kubectl epp doctor -n {{ $labels.namespace }}"
      - alert: EppPromptsNotTokenized
        expr: >-
          sum by (namespace, service) (rate(epp_prefix_requests_total{level="bytes"}[10m]))
          / sum by (namespace, service) (rate(epp_prefix_requests_total[10m])) > 0.5
          and on (namespace, service) epp_tokenizer_state{state=~"ready|waiting"}
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} compares {{ $value | humanizePercentage }} of prompts as text"
          description: *doctor
      - alert: EppEndpointMetricsDown
        expr: count by (namespace, service) (max by (namespace, service, model_server_pod) (epp_endpoint_metrics_up) == 0)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} does not know the load of {{ $value }} endpoints"
          description: *doctor
      - alert: EppCacheEventsDown
        expr: count by (namespace, service) (max by (namespace, service, model_server_pod) (epp_endpoint_events_up) == 0)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} gets no cache events from {{ $value }} endpoints, and guesses what they hold"
          description: *doctor
      - alert: EppCacheEventsDropped
        expr: >-
          sum by (namespace, service) (rate(epp_cache_events_dropped_total{reason!="medium"}[10m]))
          > 0.1 * sum by (namespace, service) (rate(epp_cache_events_total[10m]))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} loses or cannot use over a tenth of its cache events"
          description: *doctor
      - alert: EppEndpointEjected
        expr: max by (namespace, service, model_server_pod) (max_over_time(epp_endpoint_ejected{reason!="asleep"}[2m])) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} keeps requests away from {{ $labels.model_server_pod }}, which fails them"
          description: *doctor
      - alert: EppEndpointErrors
        expr: >-
          sum by (namespace, service, model_server_pod) (rate(epp_endpoint_errors_total{reason!~"cancelled|rejected"}[5m]))
          / sum by (namespace, service, model_server_pod) (rate(epp_endpoint_responses_total[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model_server_pod }} fails {{ $value | humanizePercentage }} of its requests"
          description: *doctor
      - alert: EppEndpointSlow
        expr: max by (namespace, service, model_server_pod) (epp_endpoint_slowness_ratio) >= 1.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model_server_pod }} is much slower than its peers"
          description: *doctor
      - alert: EppPredictionsOff
        expr: count by (namespace, service, reason) (max by (namespace, service, reason, model_server_pod) (epp_endpoint_predictions_off) == 1)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} endpoints contradict the cache predictions of {{ $labels.service }} ({{ $labels.reason }})"
          description: *doctor
      - alert: EppBypassed
        expr: >-
          sum by (namespace, service) (rate(inference_extension_scheduler_attempts_total[10m])) == 0
          and max by (namespace, service) (inference_pool_average_running_requests) >= 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The pool is busy, but no gateway asks {{ $labels.service }}; one may have failed open"
          description: *doctor
      - alert: EppConnectionsRejected
        expr: sum by (namespace, service, reason) (rate(epp_rejected_connections_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A client and {{ $labels.service }} disagree about TLS ({{ $labels.reason }})"
          description: *doctor
      - alert: EppNoEndpoints
        expr: max by (namespace, service) (inference_pool_ready_pods) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.service }} has no endpoint to pick"
          description: *doctor
      - alert: EppRefusingRequests
        expr: >-
          sum by (namespace, service) (rate(inference_extension_scheduler_attempts_total{status="failure"}[5m]))
          / sum by (namespace, service) (rate(inference_extension_scheduler_attempts_total[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} refuses {{ $value | humanizePercentage }} of requests"
          description: *doctor

  - name: kubectl-epp-controller
    rules:
      - alert: EppControllerLeaderless
        expr: max by (namespace) (epp_controller_leader) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No controller holds the Lease, so no F5EPP is reconciled
          description: &logs "Run: kubectl -n {{ $labels.namespace }} logs deployment/kubectl-epp-controller"
      - alert: EppControllerStale
        expr: max by (namespace) (epp_controller_stale_caches) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The controller cannot watch some kinds, so status may be out of date
          description: *logs
      - alert: EppNotAvailable
        expr: max by (namespace, reason) (epp_controller_f5epps{reason!="Available"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} F5EPPs are not Available ({{ $labels.reason }})"
          description: "Run: kubectl epp status -A"
