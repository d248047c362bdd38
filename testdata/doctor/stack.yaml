# A whole stack with one slip: the pool names the F5EPP, and not its Service.
apiVersion: inference.k8s.f5.com/v1alpha1
kind: F5EPP
metadata:
  name: chat
  namespace: llm
spec:
  poolRef:
    name: llama
  engine: vllm
---
apiVersion: inference.networking.k8s.io/v1
kind: InferencePool
metadata:
  name: llama
  namespace: llm
spec:
  selector:
    matchLabels:
      app: llama
  targetPorts:
    - number: 8000
  endpointPickerRef:
    name: chat
    port:
      number: 9002
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: llama
  namespace: llm
spec:
  selector:
    matchLabels:
      app: llama
  template:
    metadata:
      labels:
        app: llama
    spec:
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.11.0
          readinessProbe:
            httpGet: { path: /health, port: 8000 }
          args:
            - --model=HuggingFaceTB/SmolLM2-135M-Instruct
            - --kv-events-config={"enable_kv_cache_events":true,"publisher":"zmq","endpoint":"tcp://*:20080"}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: llama
  namespace: llm
spec:
  parentRefs:
    - name: edge
  rules:
    - backendRefs:
        - group: inference.networking.k8s.io
          kind: InferencePool
          name: llama
