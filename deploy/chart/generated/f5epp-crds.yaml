# Written by scripts/chart.ts.
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: f5-epps.inference.k8s.f5.com
    labels:
      app.kubernetes.io/managed-by: kubectl-epp
  spec:
    group: inference.k8s.f5.com
    scope: Namespaced
    names:
      kind: F5EPP
      listKind: F5EPPList
      plural: f5-epps
      singular: f5epp
    versions:
      - name: v1alpha1
        served: true
        storage: true
        subresources:
          status: {}
        additionalPrinterColumns:
          - name: Pool
            type: string
            jsonPath: .spec.poolRef.name
          - name: Engine
            type: string
            jsonPath: .spec.engine
          - name: Mode
            type: string
            jsonPath: .spec.mode
            priority: 1
          - name: Ready
            type: integer
            jsonPath: .status.readyReplicas
          - name: Accepted
            type: string
            jsonPath: .status.conditions[?(@.type=="Accepted")].status
            priority: 1
          - name: ResolvedRefs
            type: string
            jsonPath: .status.conditions[?(@.type=="ResolvedRefs")].status
            priority: 1
          - name: Programmed
            type: string
            jsonPath: .status.conditions[?(@.type=="Programmed")].status
            priority: 1
          - name: Available
            type: string
            jsonPath: .status.conditions[?(@.type=="Available")].status
            priority: 0
          - name: Reason
            type: string
            jsonPath: .status.conditions[?(@.type=="Available")].reason
          - name: Age
            type: date
            jsonPath: .metadata.creationTimestamp
        schema:
          openAPIV3Schema:
            type: object
            description: The Endpoint Picker of one InferencePool. Defined by kubectl-epp.
            required:
              - spec
            properties:
              apiVersion:
                type: string
              kind:
                type: string
              metadata:
                type: object
              spec:
                type: object
                required:
                  - poolRef
                  - engine
                x-kubernetes-validations:
                  - rule: self.engine != 'dynamo' || (has(self.natsURL) && size(self.natsURL) > 0)
                    message: required when engine is dynamo; use the form nats://HOST:4222
                    fieldPath: .natsURL
                  - rule: self.engine == 'dynamo' || !(has(self.natsURL) && size(self.natsURL) > 0)
                    message: allowed only when engine is dynamo; remove it
                    fieldPath: .natsURL
                properties:
                  poolRef:
                    type: object
                    required:
                      - name
                    x-kubernetes-validations:
                      - rule: self == oldSelf
                        message: poolRef is immutable; delete this F5EPP and create one for the other pool
                    description: The one InferencePool that this picker serves. It cannot be changed.
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: An InferencePool in this namespace.
                      group:
                        default: inference.networking.k8s.io
                        description: The pool's API group.
                        type: string
                        enum:
                          - inference.networking.k8s.io
                      kind:
                        default: InferencePool
                        description: The pool's kind.
                        type: string
                        enum:
                          - InferencePool
                  engine:
                    type: string
                    enum:
                      - vllm
                      - dynamo
                      - sglang
                    description: The model servers' engine.
                  mode:
                    default: aggregated
                    description: Whether each pod serves whole requests, or prefill and decode run on separate pods.
                    type: string
                    enum:
                      - aggregated
                      - disaggregated
                  blockSize:
                    default: 16
                    description: Tokens per KV-cache block, as set on the model servers.
                    type: integer
                    minimum: 1
                    maximum: 2147483647
                  natsURL:
                    description: Where Dynamo publishes cache events. Required for dynamo, refused for other engines.
                    type: string
                    maxLength: 2048
                    pattern: ^([a-zA-Z][-+.a-zA-Z0-9]*:[/][/][!-~]+)?$
                  tokenizer:
                    description: Which tokenizer to load, and from where.
                    default: {}
                    type: object
                    x-kubernetes-validations:
                      - rule: "!has(self.source) || (has(self.name) && size(self.name) > 0)"
                        message: needs tokenizer.name; set the name, or remove source
                        fieldPath: .source
                      - rule: "!(has(self.path) && size(self.path) > 0) || (has(self.name) && size(self.name) > 0)"
                        message: needs tokenizer.name; set the name, or remove path
                        fieldPath: .path
                      - rule: "!has(self.source) || self.source != 'local' || (has(self.path) && size(self.path) > 0)"
                        message: required when source is local; name the folder that holds the tokenizer's files
                        fieldPath: .path
                    properties:
                      name:
                        description: Pins the tokenizer, usually by Hugging Face repository. Unset, the engine's metrics name it.
                        type: string
                        maxLength: 253
                      source:
                        description: Download from the Hugging Face Hub, or read files that spec.podTemplate mounts.
                        type: string
                        enum:
                          - huggingface
                          - local
                      path:
                        description: The folder in the picker's container, for source local.
                        type: string
                        maxLength: 1024
                      cacheClaim:
                        description: An existing PersistentVolumeClaim that keeps downloads across restarts. It is never created or changed.
                        type: string
                        maxLength: 253
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                      hfTokenSecret:
                        description: The access token for a gated or private repository.
                        type: object
                        required:
                          - name
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: A Secret in this namespace. The pod starts even if it does not exist.
                          key:
                            default: token
                            description: The key that holds the token.
                            type: string
                            maxLength: 253
                            pattern: ^[-._a-zA-Z0-9]+$
                      revision:
                        description: The repository's branch, tag or commit, as the engine's --revision. Unset means main.
                        type: string
                        maxLength: 253
                        pattern: ^\w[-\w]*([./][-\w]+)*$
                      chatTemplate:
                        description: The text of the template that the engine is given with --chat-template.
                        type: string
                        maxLength: 262144
                        pattern: ^$|[{][{%]
                      chatTemplateKwargs:
                        description: The template's default arguments, as the engine's --default-chat-template-kwargs.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      contentFormat:
                        description: As vLLM's --chat-template-content-format.
                        type: string
                        enum:
                          - auto
                          - string
                          - openai
                      mode:
                        description: As the engine's --tokenizer-mode. With any but auto, hf and slow, chats need a renderer.
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9_]+$
                      renderer:
                        description: "Asks an engine for each prompt's tokens, and loads no tokenizer: pods for the pool's own, or a URL."
                        type: string
                        maxLength: 2048
                        pattern: ^(pods|https?:[/][/]([-.\w]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?([/][-./\w]*)?)$
                      renderTimeout:
                        description: How long a pick waits for the renderer before it goes by bytes. Unset means 1s.
                        type: string
                        maxLength: 32
                        pattern: ^(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$
                        x-kubernetes-validations:
                          - rule: duration(self) >= duration('1ms') && duration(self) <= duration('24h')
                            message: must be from 1ms to 24h
                  server:
                    description: Scraping and listener settings.
                    default: {}
                    type: object
                    x-kubernetes-validations:
                      - rule: "!has(self.secureServing) || !self.secureServing"
                        message: must be false
                        fieldPath: .secureServing
                      - rule: "!has(self.metricsEndpointAuth) || !self.metricsEndpointAuth"
                        message: must be false
                        fieldPath: .metricsEndpointAuth
                    properties:
                      modelServerMetricsPort:
                        description: Where model servers expose metrics. Defaults to 8000 for vllm, 9090 for dynamo, 30000 for sglang.
                        type: integer
                        minimum: 1
                        maximum: 65535
                      refreshMetricsInterval:
                        default: 50ms
                        description: How often each model server is scraped.
                        type: string
                        maxLength: 32
                        pattern: ^(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$
                        x-kubernetes-validations:
                          - rule: duration(self) >= duration('1ms') && duration(self) <= duration('24h')
                            message: must be from 1ms to 24h
                      secureServing:
                        default: false
                        description: Require TLS from the gateway. Only false is allowed.
                        type: boolean
                      metricsEndpointAuth:
                        default: false
                        description: Require a token on /metrics. Only false is allowed.
                        type: boolean
                  replicas:
                    default: 1
                    description: How many picker pods run. Of two, one leads and one stands by.
                    type: integer
                    minimum: 1
                    maximum: 2
                  podTemplate:
                    description: A strategic merge patch for the picker's pod template.
                    type: object
                    properties:
                      spec:
                        type: object
                        x-kubernetes-validations:
                          - rule: "!has(self.serviceAccountName)"
                            message: reserved for the controller; remove it
                            fieldPath: .serviceAccountName
                        properties:
                          serviceAccountName:
                            type: string
                          containers:
                            maxItems: 32
                            type: array
                            items:
                              type: object
                              x-kubernetes-validations:
                                - rule: "!has(self.args)"
                                  message: reserved for the controller; remove it
                                  fieldPath: .args
                                - rule: "!has(self.command)"
                                  message: reserved for the controller; remove it
                                  fieldPath: .command
                                - rule: "!has(self.ports)"
                                  message: reserved for the controller; remove it
                                  fieldPath: .ports
                                - rule: "!has(self.readinessProbe)"
                                  message: reserved for the controller; remove it
                                  fieldPath: .readinessProbe
                                - rule: "!has(self.lifecycle)"
                                  message: reserved for the controller; remove it
                                  fieldPath: .lifecycle
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                args:
                                  type: array
                                  items:
                                    type: string
                                command:
                                  type: array
                                  items:
                                    type: string
                                ports:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                readinessProbe:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                lifecycle:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                env:
                                  maxItems: 512
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-validations:
                                      - rule: '!has(self.name) || !(self.name in ["EPP_POOL_NAME","EPP_POOL_NAMESPACE","EPP_CONFIG","EPP_CONFIG_FILE"])'
                                        message: EPP_POOL_NAME, EPP_POOL_NAMESPACE, EPP_CONFIG, EPP_CONFIG_FILE are reserved for the controller; use another name
                                        fieldPath: .name
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                    x-kubernetes-preserve-unknown-fields: true
                                volumeMounts:
                                  maxItems: 256
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-validations:
                                      - rule: "!has(self.name) || self.name != 'epp-config'"
                                        message: the volume epp-config is reserved for the controller; use another name
                                        fieldPath: .name
                                      - rule: "!has(self.mountPath) || !(self.mountPath == '/etc/epp' || self.mountPath.startsWith('/etc/epp/'))"
                                        message: /etc/epp is reserved for the picker's configuration; mount it elsewhere
                                        fieldPath: .mountPath
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                      mountPath:
                                        type: string
                                        maxLength: 4096
                                    x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-preserve-unknown-fields: true
                          volumes:
                            maxItems: 256
                            type: array
                            items:
                              type: object
                              x-kubernetes-validations:
                                - rule: "!has(self.name) || self.name != 'epp-config'"
                                  message: the volume epp-config is reserved for the controller; use another name
                                  fieldPath: .name
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                              x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  eppConfig:
                    description: Changes to the picker's configuration, or a replacement for it.
                    type: object
                    x-kubernetes-validations:
                      - rule: "!(has(self.config) && has(self.configMapRef))"
                        message: config and configMapRef are mutually exclusive; keep one
                    properties:
                      config:
                        description: Changes to the generated pool.yaml. Give only what differs.
                        type: object
                        x-kubernetes-validations:
                          - rule: "!has(self.data)"
                            message: cannot be set; configure data extraction in config.plugins
                            fieldPath: .data
                          - rule: "!has(self.saturationDetector)"
                            message: cannot be set; give queueDepthThreshold, kvCacheUtilThreshold, metricsStalenessThreshold or headroom as parameters of the utilization-detector plugin
                            fieldPath: .saturationDetector
                          - rule: has(self.plugins) || has(self.schedulingProfiles) || has(self.featureGates) || has(self.flowControl) || has(self.data) || has(self.saturationDetector)
                            message: is empty; set plugins, schedulingProfiles, featureGates or flowControl, or remove it
                        properties:
                          plugins:
                            description: Merged over the generated plugins by name.
                            maxItems: 64
                            type: array
                            x-kubernetes-validations:
                              - rule: "self.all(a, self.exists_one(b, (has(a.name) ? a.name : has(a.type) ? a.type : '') == (has(b.name) ? b.name : has(b.type) ? b.type : '')))"
                                message: names a plugin twice; keep one entry for it, since an override cannot both delete and declare a plugin
                            items:
                              type: object
                              x-kubernetes-validations:
                                - rule: has(self.name) || has(self.type)
                                  message: needs a name or a type
                              properties:
                                name:
                                  description: The plugin to change or add. Defaults to its type.
                                  type: string
                                  minLength: 1
                                  maxLength: 128
                                type:
                                  description: Needed for a plugin that is not generated.
                                  type: string
                                  minLength: 1
                                  maxLength: 128
                                parameters:
                                  description: 'Merged key by key. {"$patch": "delete"} removes the plugin, from the profiles too.'
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                          schedulingProfiles:
                            description: Merged over the generated profiles by name.
                            maxItems: 64
                            type: array
                            items:
                              type: object
                              required:
                                - name
                              properties:
                                name:
                                  type: string
                                  minLength: 1
                                  maxLength: 128
                                  description: The generated profile is named default.
                                plugins:
                                  description: The profile's filters, scorers and picker, merged by pluginRef.
                                  maxItems: 64
                                  type: array
                                  items:
                                    type: object
                                    required:
                                      - pluginRef
                                    properties:
                                      pluginRef:
                                        type: string
                                        minLength: 1
                                        maxLength: 128
                                        description: A plugin's name.
                                      weight:
                                        description: A scorer's weight. The generated ones sum to 1.
                                        type: number
                                        minimum: 0
                          featureGates:
                            description: Replaces the generated list.
                            maxItems: 64
                            type: array
                            items:
                              type: string
                              minLength: 1
                              maxLength: 128
                          flowControl:
                            description: Replaces the generated block. Needs the flowControl feature gate.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          data:
                            description: Always refused.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          saturationDetector:
                            description: Always refused.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                      configMapRef:
                        description: Your own pool.yaml and epp.yaml, mounted unchanged. Restart the picker after editing them.
                        type: object
                        required:
                          - name
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: A ConfigMap in this namespace.
                  fluentBit:
                    description: A sidecar that ships the picker's log.
                    type: object
                    required:
                      - enabled
                    properties:
                      enabled:
                        type: boolean
                        description: Add the sidecar.
                      image:
                        description: The sidecar's image. Unset, the controller's --fluent-bit-image is used.
                        type: string
                        maxLength: 1024
                        pattern: ^[!-~]*$
                      resources:
                        description: The sidecar's compute resources.
                        type: object
                        properties:
                          requests:
                            description: What the sidecar reserves.
                            type: object
                            additionalProperties:
                              type: string
                              maxLength: 64
                              pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                          limits:
                            description: What the sidecar may use at most.
                            type: object
                            additionalProperties:
                              type: string
                              maxLength: 64
                              pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      fluentbit:
                        description: Settings of fluent-bit itself.
                        default: {}
                        type: object
                        properties:
                          logLevel:
                            default: info
                            description: How much fluent-bit logs about itself.
                            type: string
                            enum:
                              - trace
                              - debug
                              - info
                              - warn
                              - error
                          flushInterval:
                            default: "5"
                            description: Seconds between flushes.
                            type: string
                            maxLength: 16
                            pattern: ^[0-9]+([.][0-9]+)?$
                          input:
                            description: How the picker's log is read.
                            default: {}
                            type: object
                            properties:
                              bufSize:
                                default: 32k
                                description: How much of the log file is read at once. Longer lines still arrive whole.
                                type: string
                                maxLength: 16
                                pattern: ^[0-9]+([kKmMgG][bB]?)?$
                              intervalSec:
                                default: 1
                                description: Whole seconds between polls of the log file.
                                type: integer
                                minimum: 0
                                maximum: 2147483647
                              intervalNsec:
                                default: 0
                                description: Nanoseconds added to intervalSec.
                                type: integer
                                minimum: 0
                                maximum: 2147483647
                      output:
                        description: Where the log goes.
                        default: {}
                        type: object
                        properties:
                          stdout:
                            default: true
                            description: Also write to the sidecar's stdout, for kubectl logs.
                            type: boolean
                          fluentd:
                            description: Forwarding to a central fluentd.
                            type: object
                            required:
                              - enabled
                            properties:
                              enabled:
                                type: boolean
                                description: Forward the log to fluentd. Nothing is delivered without a valid tls block.
                              host:
                                description: fluentd's DNS name or address.
                                type: string
                                maxLength: 253
                                pattern: ^[-._:a-zA-Z0-9]*$
                              port:
                                default: 54321
                                description: The port of fluentd's forward input.
                                type: integer
                                minimum: 1
                                maximum: 65535
                              timeAsInteger:
                                default: true
                                description: Send times in whole seconds, which some fluentd versions need.
                                type: boolean
                              tls:
                                description: Mutual TLS for the connection.
                                type: object
                                required:
                                  - enabled
                                properties:
                                  enabled:
                                    type: boolean
                                    description: Use mutual TLS towards fluentd.
                                  verify:
                                    default: true
                                    description: Check fluentd's certificate, and that it names the host.
                                    type: boolean
                                  debug:
                                    default: 0
                                    description: How much fluent-bit logs about TLS.
                                    type: integer
                                    minimum: 0
                                    maximum: 4
                                  secretName:
                                    description: A Secret with tls.crt, tls.key and perhaps ca.crt. Unset, the controller's --fluent-bit-tls-secret names it.
                                    type: string
                                    maxLength: 253
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                description: The picker that is wanted.
              status:
                type: object
                properties:
                  observedGeneration:
                    type: integer
                    description: The generation that this status describes.
                  conditions:
                    type: array
                    description: Accepted, ResolvedRefs, Programmed, Available. Each needs the ones before it.
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                      - type
                    items:
                      type: object
                      required:
                        - type
                        - status
                        - reason
                        - message
                        - lastTransitionTime
                      properties:
                        type:
                          type: string
                        status:
                          type: string
                          enum:
                            - "True"
                            - "False"
                            - Unknown
                        reason:
                          type: string
                        message:
                          type: string
                        lastTransitionTime:
                          type: string
                          format: date-time
                        observedGeneration:
                          type: integer
                  resolved:
                    type: object
                    description: The settings that were last programmed.
                    properties:
                      engine:
                        type: string
                        description: The engine in use.
                      mode:
                        type: string
                        description: The mode in use.
                      model:
                        type: string
                        description: The pinned tokenizer. Empty when it is left to discovery.
                      modelSource:
                        type: string
                        description: Spec or Discovered.
                      configSource:
                        type: string
                        description: Generated, Merged or OperatorSupplied.
                      natsURL:
                        type: string
                        description: The NATS address, for Dynamo.
                      blockSize:
                        type: integer
                        description: The block size in use, in tokens.
                  refs:
                    type: object
                    description: The names of the children.
                    properties:
                      configMap:
                        type: string
                        description: The ConfigMap that the picker mounts.
                      deployment:
                        type: string
                        description: The picker's Deployment.
                      service:
                        type: string
                        description: The Service to name in the pool's endpointPickerRef.
                  rollout:
                    type: object
                    required:
                      - state
                      - message
                    description: Set while pods of an earlier spec or image still run, or the first ones are overdue.
                    properties:
                      state:
                        type: string
                        description: Progressing or Stalled.
                      message:
                        type: string
                        description: What it waits for.
                  replicas:
                    type: integer
                    description: Picker pods that exist.
                  readyReplicas:
                    type: integer
                    description: Picker pods that are Ready.
                description: What the controller last saw and did.
