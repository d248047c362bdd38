// Specs, as changes to a minimal one, with the verdict that the command line and the API server must both give.
const long = (length) => "a".repeat(length);
const container = (fields) => ({ podTemplate: { spec: { containers: [{ name: "epp", ...fields }] } } });
const config = (fields) => ({ eppConfig: { config: fields } });
const sidecar = (fields) => ({ fluentBit: { enabled: true, ...fields } });
const fluentd = (fields) => sidecar({ output: { fluentd: { enabled: true, ...fields } } });
const deletion = { $patch: "delete" };

const dynamo = {
  engine: "dynamo",
  natsURL: "nats://dynamo-platform-nats.dynamo-system.svc.cluster.local:4222",
};
const series = (name) => `${name}{dynamo_component="backend"}`;

/** Overrides of the kinds that users of F5's controller have published. */
export const FROM_THE_FIELD = {
  "fractional weights": config({
    schedulingProfiles: [
      {
        name: "default",
        plugins: [
          { pluginRef: "prefix-cache", weight: 0.2 },
          { pluginRef: "queue-scorer", weight: 0.45 },
        ],
      },
    ],
  }),
  "no cache events": config({ plugins: [{ name: "zmq-wire", parameters: deletion }] }),
  "looser saturation": config({
    plugins: [
      {
        name: "utilization-detector",
        parameters: {
          queueDepthThreshold: 200000,
          kvCacheUtilThreshold: 0.99,
          metricsStalenessThreshold: "30s",
          headroom: 20,
        },
      },
    ],
  }),
  "Dynamo's subjects and series": {
    ...dynamo,
    ...config({
      plugins: [
        {
          name: "dynamo-wire",
          parameters: {
            kv_events_topic: "component.backend.endpoint.generate.kv-events",
            kv_metrics_topic: "component.backend.endpoint.generate.kv_metrics",
          },
        },
        {
          name: "core-metrics-extractor",
          parameters: {
            defaultEngine: "dynamo",
            engineLabelKey: "inference.networking.k8s.io/engine-type",
            engineConfigs: [
              {
                name: "dynamo",
                queuedRequestsSpec: series("dynamo_component_inflight_requests"),
                runningRequestsSpec: series("dynamo_component_inflight_requests"),
                kvUsageSpec: series("dynamo_component_gpu_cache_usage_percent"),
                cacheInfoSpec: "",
                loraSpec: "",
              },
            ],
          },
        },
      ],
    }),
  },
};

export const VALID = {
  ...FROM_THE_FIELD,
  "the plugins that F5 generates, by its names for them": {
    ...dynamo,
    ...config({
      plugins: [{ type: "f5-prefix-cache-scorer" }, { type: "hcl-picker" }],
      schedulingProfiles: [
        {
          name: "default",
          plugins: ["f5-prefill-load-scorer", "f5-predictive-load-scorer"].map((pluginRef) => ({
            pluginRef,
            weight: 0.3,
          })),
        },
      ],
    }),
  },
  "the minimum": {},
  "fields left blank": {
    mode: null,
    tokenizer: null,
    server: { refreshMetricsInterval: null },
    eppConfig: null,
  },
  "the documented empty defaults": {
    natsURL: "",
    tokenizer: { name: "", path: "", cacheClaim: "" },
    server: {},
    podTemplate: {},
    eppConfig: {},
  },
  "an explicit pool group and kind": {
    poolRef: { name: "llama", group: "inference.networking.k8s.io", kind: "InferencePool" },
  },
  "dynamo with NATS": { engine: "dynamo", mode: "disaggregated", natsURL: `nats://${long(2041)}` },
  "sglang with one-token blocks": { engine: "sglang", blockSize: 1, replicas: 2 },
  "a local tokenizer": { tokenizer: { name: long(253), source: "local", path: long(1024) } },
  "a path that the Hub source ignores": {
    tokenizer: { name: "org/model", source: "huggingface", path: "/x" },
  },
  "every setting of the rendering": {
    tokenizer: {
      revision: "refs/pr/1",
      chatTemplate: "{{ messages }}",
      chatTemplateKwargs: { enable_thinking: false },
      contentFormat: "openai",
      mode: "mistral",
      renderer: "http://render.llm:8000",
      renderTimeout: "250ms",
    },
  },
  "a token and a cache without a pin": { tokenizer: { hfTokenSecret: { name: "hf" }, cacheClaim: "cache" } },
  "server settings": { server: { modelServerMetricsPort: 65535, refreshMetricsInterval: "1m0.5s" } },
  "a liveness probe": container({ livenessProbe: { failureThreshold: 9 } }),
  "a mount beside the reserved one": {
    podTemplate: {
      spec: {
        containers: [{ name: "epp", volumeMounts: [{ name: "x", mountPath: "/etc/eppx" }] }],
        volumes: [{ name: "x", emptyDir: {} }],
      },
    },
  },
  "a plugin deleted by name": config({ plugins: [{ name: "queue-scorer", parameters: deletion }] }),
  "an emptied gate list": config({ featureGates: [] }),
  "flow control": config({ featureGates: ["flowControl"], flowControl: { maxBytes: 1 } }),
  "a supplied ConfigMap": { eppConfig: { configMapRef: { name: "mine" } } },
  "a sidecar with its defaults": sidecar({ resources: { limits: { cpu: "1", memory: "256Mi" } } }),
  "fluentd over mTLS": fluentd({
    host: "fluentd.logs",
    tls: { enabled: true, debug: 4, secretName: "client" },
  }),
  "fluentd without TLS, which only loses logs": fluentd({}),
};

/** The field that both must blame, and the spec. */
export const INVALID = [
  ["spec.poolRef", { poolRef: undefined }],
  ["spec.poolRef.name", { poolRef: {} }],
  ["spec.poolRef.name", { poolRef: { name: "Llama" } }],
  ["spec.poolRef.name", { poolRef: { name: long(254) } }],
  ["spec.poolRef.group", { poolRef: { name: "llama", group: "inference.networking.x-k8s.io" } }],
  ["spec.poolRef.kind", { poolRef: { name: "llama", kind: "Service" } }],
  ["spec.engine", { engine: undefined }],
  ["spec.engine", { engine: "triton" }],
  ["spec.replica", { replica: 1 }],
  ["spec.mode", { mode: "split" }],
  ["spec.blockSize", { blockSize: 0 }],
  ["spec.blockSize", { blockSize: 1.5 }],
  ["spec.blockSize", { blockSize: "16" }],
  ["spec.natsURL", { engine: "dynamo" }],
  ["spec.natsURL", { engine: "dynamo", natsURL: "" }],
  ["spec.natsURL", { engine: "dynamo", natsURL: "nats:4222" }],
  ["spec.natsURL", { engine: "dynamo", natsURL: `nats://${long(2042)}` }],
  ["spec.natsURL", { natsURL: "nats://nats:4222" }],
  ["spec.replicas", { replicas: 0 }],
  ["spec.replicas", { replicas: 3 }],
  ["spec.tokenizer.name", { tokenizer: { name: long(254) } }],
  ["spec.tokenizer.source", { tokenizer: { name: "m", source: "s3" } }],
  ["spec.tokenizer.source", { tokenizer: { source: "huggingface" } }],
  ["spec.tokenizer.source", { tokenizer: { name: "", source: "huggingface" } }],
  ["spec.tokenizer.path", { tokenizer: { path: "/models" } }],
  ["spec.tokenizer.path", { tokenizer: { name: "m", source: "local" } }],
  ["spec.tokenizer.path", { tokenizer: { name: "m", source: "local", path: long(1025) } }],
  ["spec.tokenizer.revision", { tokenizer: { revision: "../main" } }],
  ["spec.tokenizer.chatTemplate", { tokenizer: { chatTemplate: "/templates/tool.jinja" } }],
  ["spec.tokenizer.contentFormat", { tokenizer: { contentFormat: "parts" } }],
  ["spec.tokenizer.mode", { tokenizer: { mode: "Mistral 3" } }],
  ["spec.tokenizer.renderer", { tokenizer: { renderer: "render.llm:8000" } }],
  ["spec.tokenizer.renderTimeout", { tokenizer: { renderTimeout: "soon" } }],
  ["spec.tokenizer.cacheClaim", { tokenizer: { cacheClaim: long(254) } }],
  ["spec.tokenizer.hfTokenSecret.name", { tokenizer: { hfTokenSecret: { key: "token" } } }],
  ["spec.tokenizer.hfTokenSecret.name", { tokenizer: { hfTokenSecret: { name: long(254) } } }],
  ["spec.tokenizer.hfTokenSecret.key", { tokenizer: { hfTokenSecret: { name: "hf", key: long(254) } } }],
  ["spec.server.modelServerMetricsPort", { server: { modelServerMetricsPort: 0 } }],
  ["spec.server.modelServerMetricsPort", { server: { modelServerMetricsPort: 65536 } }],
  ["spec.server.refreshMetricsInterval", { server: { refreshMetricsInterval: "50" } }],
  ["spec.server.refreshMetricsInterval", { server: { refreshMetricsInterval: "0s" } }],
  ["spec.server.refreshMetricsInterval", { server: { refreshMetricsInterval: "25h" } }],
  ["spec.server.secureServing", { server: { secureServing: true } }],
  ["spec.server.metricsEndpointAuth", { server: { metricsEndpointAuth: true } }],
  ["spec.podTemplate.spec.serviceAccountName", { podTemplate: { spec: { serviceAccountName: "admin" } } }],
  ["spec.podTemplate.spec.volumes[0].name", { podTemplate: { spec: { volumes: [{ name: "epp-config" }] } } }],
  ...Object.entries({ args: ["x"], command: ["x"], ports: [], readinessProbe: {}, lifecycle: {} }).map(
    ([field, value]) => [`spec.podTemplate.spec.containers[0].${field}`, container({ [field]: value })],
  ),
  ["spec.podTemplate.spec.containers[0].args", container({ name: "sidecar", args: ["x"] })],
  ...["EPP_POOL_NAME", "EPP_POOL_NAMESPACE", "EPP_CONFIG", "EPP_CONFIG_FILE"].map((name) => [
    "spec.podTemplate.spec.containers[0].env[1].name",
    container({ env: [{ name: "FINE" }, { name, value: "x" }] }),
  ]),
  [
    "spec.podTemplate.spec.containers[0].volumeMounts[0].name",
    container({ volumeMounts: [{ name: "epp-config", mountPath: "/x" }] }),
  ],
  ...["/etc/epp", "/etc/epp/pool.yaml"].map((mountPath) => [
    "spec.podTemplate.spec.containers[0].volumeMounts[0].mountPath",
    container({ volumeMounts: [{ name: "x", mountPath }] }),
  ]),
  ["spec.eppConfig", { eppConfig: { config: { featureGates: [] }, configMapRef: { name: "mine" } } }],
  ["spec.eppConfig.configMapRef.name", { eppConfig: { configMapRef: {} } }],
  ["spec.eppConfig.config", config({})],
  ["spec.eppConfig.config.data", config({ data: {} })],
  ["spec.eppConfig.config.saturationDetector", config({ saturationDetector: { queueDepthThreshold: 5 } })],
  ["spec.eppConfig.config.plugins[0]", config({ plugins: [{ parameters: {} }] })],
  [
    "spec.eppConfig.config.plugins",
    config({ plugins: [{ name: "queue-scorer", parameters: deletion }, { type: "queue-scorer" }] }),
  ],
  [
    "spec.eppConfig.config.schedulingProfiles[0].plugins[0].weight",
    config({
      schedulingProfiles: [{ name: "default", plugins: [{ pluginRef: "prefix-cache", weight: -1 }] }],
    }),
  ],
  ["spec.eppConfig.config.featureGates[0]", config({ featureGates: [""] })],
  ["spec.eppConfig.config.plugins[0].name", config({ plugins: [{ name: long(129) }] })],
  ["spec.eppConfig.config.plugins[0].type", config({ plugins: [{ type: long(129) }] })],
  ["spec.eppConfig.config.schedulingProfiles", config({ schedulingProfiles: Array(65).fill({ name: "a" }) })],
  ["spec.eppConfig.config.schedulingProfiles[0].name", config({ schedulingProfiles: [{}] })],
  [
    "spec.eppConfig.config.schedulingProfiles[0].plugins",
    config({ schedulingProfiles: [{ name: "a", plugins: Array(65).fill({ pluginRef: "a" }) }] }),
  ],
  [
    "spec.eppConfig.config.schedulingProfiles[0].plugins[0].pluginRef",
    config({ schedulingProfiles: [{ name: "default", plugins: [{ weight: 1 }] }] }),
  ],
  ["spec.podTemplate.spec.containers", { podTemplate: { spec: { containers: Array(33).fill({}) } } }],
  ["spec.podTemplate.spec.volumes", { podTemplate: { spec: { volumes: Array(257).fill({}) } } }],
  ["spec.podTemplate.spec.containers[0].name", container({ name: long(254) })],
  ["spec.podTemplate.spec.containers[0].env", container({ env: Array(513).fill({}) })],
  ["spec.podTemplate.spec.containers[0].volumeMounts", container({ volumeMounts: Array(257).fill({}) })],
  ["spec.fluentBit.image", sidecar({ image: "fluent bit" })],
  ["spec.fluentBit.fluentbit.input.intervalNsec", sidecar({ fluentbit: { input: { intervalNsec: -1 } } })],
  ["spec.fluentBit.enabled", { fluentBit: {} }],
  ["spec.fluentBit.resources.limits.cpu", sidecar({ resources: { limits: { cpu: "one" } } })],
  ["spec.fluentBit.fluentbit.logLevel", sidecar({ fluentbit: { logLevel: "loud" } })],
  ["spec.fluentBit.fluentbit.flushInterval", sidecar({ fluentbit: { flushInterval: "5\n[OUTPUT]" } })],
  ["spec.fluentBit.fluentbit.input.bufSize", sidecar({ fluentbit: { input: { bufSize: "big" } } })],
  ["spec.fluentBit.fluentbit.input.intervalSec", sidecar({ fluentbit: { input: { intervalSec: -1 } } })],
  ["spec.fluentBit.output.fluentd.enabled", fluentd({ enabled: undefined })],
  ["spec.fluentBit.output.fluentd.host", fluentd({ host: "logs\n" })],
  ["spec.fluentBit.output.fluentd.port", fluentd({ port: 0 })],
  ["spec.fluentBit.output.fluentd.tls.enabled", fluentd({ tls: {} })],
  ["spec.fluentBit.output.fluentd.tls.debug", fluentd({ tls: { enabled: true, debug: 5 } })],
  [
    "spec.fluentBit.output.fluentd.tls.secretName",
    fluentd({ tls: { enabled: true, secretName: long(254) } }),
  ],
];

/** Beyond what a CRD can say: the API server stores these, and the controller answers Accepted=False. */
export const BEYOND_CEL = [
  ["spec.poolRef.name", { poolRef: { name: "llama-3.1" } }],
  ["spec.poolRef.name", { poolRef: { name: long(60) } }],
  ["spec.podTemplate.metadata.labels.app", { podTemplate: { metadata: { labels: { app: "other" } } } }],
  ["spec.podTemplate.spec.serviceAccountName", { podTemplate: { spec: { $patch: "replace" } } }],
  ["spec.podTemplate.spec.containers.epp.args", container({ $patch: "delete" })],
  ["spec.podTemplate.spec.containers.epp.env.EPP_CONFIG", container({ env: [{ $patch: "replace" }] })],
  [
    "spec.podTemplate.spec.volumes.epp-config",
    { podTemplate: { spec: { volumes: [{ $patch: "replace" }] } } },
  ],
  [
    "spec.podTemplate.spec.containers.epp.volumeMounts.epp-config",
    container({ volumeMounts: [{ name: "x", mountPath: "/etc//epp/pool.yaml" }] }),
  ],
  [
    "spec.podTemplate.spec.containers.epp.volumeMounts.epp-config",
    container({ volumeMounts: [{ $patch: "replace" }] }),
  ],
  [
    "spec.podTemplate.spec.containers.epp.readinessProbe",
    { podTemplate: { spec: { containers: [{ $patch: "replace" }, { name: "epp" }] } } },
  ],
  ["spec.podTemplate.metadata.labels.app", { podTemplate: { metadata: { labels: { app: null } } } }],
  ["spec.podTemplate.metadata.labels.app", { podTemplate: { $patch: "replace" } }],
  ["spec.podTemplate.spec.containers[0]", container({ name: undefined, image: "x" })],
  ["spec.eppConfig.config.plugins[0].type", config({ plugins: [{ type: "queue-scorrer" }] })],
  ["spec.eppConfig.config.plugins[0].name", config({ plugins: [{ name: "prefix-cach", parameters: {} }] })],
  [
    "spec.eppConfig.config.plugins[0].parameters",
    config({ plugins: [{ name: "prefix-cache", parameters: { ...deletion, autoTune: true } }] }),
  ],
  [
    "spec.eppConfig.config.plugins[0].parameters.headroom",
    config({ plugins: [{ name: "utilization-detector", parameters: { headroom: "lots" } }] }),
  ],
  [
    "spec.eppConfig.config.schedulingProfiles[0].plugins[0].pluginRef",
    config({ schedulingProfiles: [{ name: "default", plugins: [{ pluginRef: "nobody" }] }] }),
  ],
  ["spec.eppConfig.config.featureGates[0]", config({ featureGates: ["flowcontrol"] })],
];
