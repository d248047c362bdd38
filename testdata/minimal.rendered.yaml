apiVersion: v1
kind: ServiceAccount
metadata:
  name: llama-epp
  namespace: llm
  labels:
    app.kubernetes.io/managed-by: kubectl-epp
    kubectl-epp/pool: llama
  annotations:
    kubectl-epp/digest: d8f87bc8542a0b29
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: llama-epp
  namespace: llm
  labels:
    app.kubernetes.io/managed-by: kubectl-epp
    kubectl-epp/pool: llama
  annotations:
    kubectl-epp/digest: 3a506a11a1f3d598
rules:
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - list
      - watch
  - apiGroups:
      - inference.networking.k8s.io
    resources:
      - inferencepools
    resourceNames:
      - llama
    verbs:
      - list
      - watch
  - apiGroups:
      - inference.networking.x-k8s.io
    resources:
      - inferenceobjectives
      - inferencemodelrewrites
    verbs:
      - list
      - watch
  - apiGroups:
      - llm-d.ai
    resources:
      - inferenceobjectives
      - inferencemodelrewrites
    verbs:
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: llama-epp
  namespace: llm
  labels:
    app.kubernetes.io/managed-by: kubectl-epp
    kubectl-epp/pool: llama
  annotations:
    kubectl-epp/digest: 14d4c0523ce02e92
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: llama-epp
subjects:
  - kind: ServiceAccount
    name: llama-epp
    namespace: llm
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: llama-epp-config
  namespace: llm
  labels:
    app.kubernetes.io/managed-by: kubectl-epp
    kubectl-epp/pool: llama
  annotations:
    kubectl-epp/digest: 874dd3445c7fe089
data:
  pool.yaml: |
    apiVersion: inference.networking.x-k8s.io/v1alpha1
    kind: EndpointPickerConfig
    plugins:
      - name: core-metrics-extractor
        type: core-metrics-extractor
      - name: token-producer
        type: token-producer
      - name: zmq-wire
        type: zmq-wire
      - name: utilization-detector
        type: utilization-detector
        parameters:
          queueDepthThreshold: 16
          kvCacheUtilThreshold: 0.99
          metricsStalenessThreshold: 2s
          headroom: 20
      - name: prefix-cache
        type: prefix-cache-scorer
        parameters:
          blockSizeTokens: 16
          maxPrefixBlocksToMatch: 65536
      - name: first-token-scorer
        type: first-token-scorer
      - name: queue-scorer
        type: queue-scorer
      - name: kv-cache-utilization-scorer
        type: kv-cache-utilization-scorer
      - name: in-flight-scorer
        type: in-flight-scorer
      - name: max-score-picker
        type: max-score-picker
    schedulingProfiles:
      - name: default
        plugins:
          - pluginRef: utilization-detector
          - pluginRef: first-token-scorer
            weight: 0.96
          - pluginRef: prefix-cache
            weight: 0.01
          - pluginRef: queue-scorer
            weight: 0.01
          - pluginRef: kv-cache-utilization-scorer
            weight: 0.01
          - pluginRef: in-flight-scorer
            weight: 0.01
          - pluginRef: max-score-picker
  epp.yaml: |
    version: 1
    engine: vllm
    mode: aggregated
    blockSize: 16
    tokenizer: {}
    server:
      modelServerMetricsPort: 8000
      refreshMetricsInterval: 50ms
---
apiVersion: v1
kind: Service
metadata:
  name: llama-epp
  namespace: llm
  labels:
    app.kubernetes.io/managed-by: kubectl-epp
    kubectl-epp/pool: llama
  annotations:
    kubectl-epp/digest: dbb43b07aecfb112
spec:
  selector:
    app: llama-epp
  ports:
    - name: grpc
      port: 9002
      targetPort: grpc
      appProtocol: http2
    - name: grpc-health
      port: 9003
      targetPort: grpc-health
      appProtocol: http2
    - name: http-metrics
      port: 9090
      targetPort: http-metrics
      appProtocol: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: llama-epp
  namespace: llm
  labels:
    app.kubernetes.io/managed-by: kubectl-epp
    kubectl-epp/pool: llama
  annotations:
    kubectl-epp/digest: 1a209a782646216a
spec:
  replicas: 1
  selector:
    matchLabels:
      app: llama-epp
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  progressDeadlineSeconds: 120
  template:
    metadata:
      labels:
        app: llama-epp
        app.kubernetes.io/component: endpoint-picker
      annotations:
        kubectl.kubernetes.io/default-container: epp
        kubectl-epp/config-digest: 5f74760ddc2b80d7
    spec:
      serviceAccountName: llama-epp
      enableServiceLinks: false
      terminationGracePeriodSeconds: 130
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
        runAsUser: 65532
        runAsGroup: 65532
      containers:
        - name: epp
          image: picker:test
          imagePullPolicy: IfNotPresent
          command:
            - kubectl-epp
          args:
            - serve
          env:
            - name: EPP_POOL_NAME
              value: llama
            - name: EPP_POOL_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: EPP_CONFIG
              value: /etc/epp/epp.yaml
            - name: EPP_CONFIG_FILE
              value: /etc/epp/pool.yaml
            - name: HF_HOME
              value: /var/cache/huggingface
            - name: EPP_MEMORY
              valueFrom:
                resourceFieldRef:
                  resource: requests.memory
          ports:
            - name: grpc
              containerPort: 9002
            - name: grpc-health
              containerPort: 9003
            - name: http-metrics
              containerPort: 9090
          readinessProbe:
            grpc:
              port: 9003
              service: readiness
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            grpc:
              port: 9003
              service: liveness
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 512Mi
          volumeMounts:
            - name: epp-config
              mountPath: /etc/epp
              readOnly: true
            - name: tokenizer-cache
              mountPath: /var/cache/huggingface
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
      volumes:
        - name: epp-config
          configMap:
            name: llama-epp-config
        - name: tokenizer-cache
          emptyDir: {}
