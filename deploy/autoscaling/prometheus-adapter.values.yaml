# Values for the prometheus-adapter chart, which offer epp_pool_demand to HorizontalPodAutoscalers.
rules:
  external:
    - seriesQuery: epp_pool_demand{namespace!=""}
      resources:
        overrides:
          namespace: { resource: namespace }
      metricsQuery: max(avg_over_time(<<.Series>>{<<.LabelMatchers>>}[1m]))
