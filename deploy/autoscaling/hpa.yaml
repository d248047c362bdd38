# Scales the model servers of the pool llm/llama. It needs prometheus-adapter.values.yaml.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: llama
  namespace: llm
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: llama }
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: External
      external:
        metric:
          name: epp_pool_demand
          selector:
            matchLabels: { name: llama }
        target: { type: AverageValue, averageValue: 700m }
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{ type: Pods, value: 1, periodSeconds: 120 }]
