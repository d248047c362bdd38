# Scales the model servers of the pool llm/llama, from zero. docs/guides/autoscaling.md explains it.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: llama
  namespace: llm
spec:
  scaleTargetRef:
    name: llama
  minReplicaCount: 0
  maxReplicaCount: 8
  pollingInterval: 10
  # Keep it above the time that a pod takes to become ready.
  cooldownPeriod: 900
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 600
          policies: [{ type: Pods, value: 1, periodSeconds: 120 }]
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        query: max(avg_over_time(epp_pool_demand{namespace="llm",name="llama"}[1m]))
        threshold: "0.7"
        # No answer means that the load is unknown. The pods must then stay.
        ignoreNullValues: "false"
