apiVersion: inference.k8s.f5.com/v1alpha1
kind: F5EPP
metadata:
  name: chat
  namespace: llm
spec:
  poolRef:
    name: llama
  engine: vllm
