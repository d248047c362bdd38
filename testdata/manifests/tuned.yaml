apiVersion: inference.k8s.f5.com/v1alpha1
kind: F5EPP
metadata:
  name: code
  namespace: llm
  labels:
    team: search
spec:
  poolRef:
    name: qwen
  engine: vllm
  blockSize: 64
  server:
    modelServerMetricsPort: 8001
    refreshMetricsInterval: 100ms
    secureServing: false
  podTemplate:
    spec:
      nodeSelector:
        zone: east
      containers:
        - name: epp
          resources:
            requests:
              cpu: "0.5"
            limits:
              memory: 1024Mi
  eppConfig:
    config:
      schedulingProfiles:
        - name: default
          plugins:
            - pluginRef: prefix-cache
              weight: 0.2
            - pluginRef: queue-scorer
              weight: 0.45
