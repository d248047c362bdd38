// How each engine is set up when nothing is wrong, and what it and the picker then say.
export const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const NATS = "nats://nats.dynamo-system:4222";

/** It names no port, so it holds whichever one a test gives the engine. */
const STARTED = { exec: { command: ["test", "-e", "/tmp/loaded"] } };

const page = (labels, series) =>
  Object.entries(series)
    .map(([name, value]) => `${name}{${labels}} ${value}\n`)
    .join("");

const vllmPage = (labels) =>
  page(labels, {
    "vllm:num_requests_waiting": 0,
    "vllm:num_requests_running": 2,
    "vllm:kv_cache_usage_perc": 0.25,
  }) + page('block_size="16",num_gpu_blocks="8192"', { "vllm:cache_config_info": 1 });

const events = (settings) => [
  "--kv-events-config",
  JSON.stringify({
    ...settings,
    publisher: "zmq",
    endpoint: "tcp://*:20080",
    replay_endpoint: "tcp://*:20081",
  }),
];

const dynamoPlanes = () =>
  Object.entries({ DYN_EVENT_PLANE: "nats", DYN_DISCOVERY_BACKEND: "kubernetes", NATS_SERVER: NATS }).map(
    ([name, value]) => ({ name, value }),
  );

export const ENGINE_SETUPS = {
  vllm: () => ({
    port: 8000,
    container: {
      name: "vllm",
      image: "vllm/vllm-openai:v0.11.0",
      args: ["--model", MODEL, "--block-size", "16", ...events({ enable_kv_cache_events: true })],
      env: [],
      ports: [{ containerPort: 8000 }],
      startupProbe: STARTED,
    },
    metrics: vllmPage(`engine="0",model_name="${MODEL}"`),
  }),
  sglang: () => ({
    port: 30000,
    container: {
      name: "sglang",
      image: "lmsysorg/sglang:v0.5.11",
      command: ["python3", "-m", "sglang.launch_server"],
      args: [
        "--model-path",
        MODEL,
        "--host",
        "0.0.0.0",
        "--enable-metrics",
        "--page-size",
        "16",
        ...events({}),
      ],
      env: [],
      ports: [{ containerPort: 30000 }],
      startupProbe: STARTED,
    },
    metrics: page(`model_name="${MODEL}"`, {
      "sglang:num_queue_reqs": 0,
      "sglang:num_running_reqs": 2,
      "sglang:token_usage": 0.25,
      "sglang:page_size": 16,
      "sglang:num_pages": 8192,
    }),
  }),
  dynamo: () => ({
    port: 8000,
    spec: { natsURL: NATS },
    container: {
      name: "main",
      image: "nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.3.0",
      command: ["python3", "-m", "dynamo.vllm"],
      args: ["--model", MODEL, "--block-size", "16", ...events({ enable_kv_cache_events: true })],
      env: [{ name: "DYN_SYSTEM_PORT", value: "9090" }, ...dynamoPlanes()],
      ports: [{ containerPort: 9090 }],
      startupProbe: STARTED,
    },
    sidecars: [
      {
        name: "frontend",
        image: "nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.3.0",
        command: ["python3", "-m", "dynamo.frontend"],
        args: ["--router-mode", "direct"],
        env: dynamoPlanes(),
        ports: [{ containerPort: 8000 }],
      },
    ],
    metrics: vllmPage(
      `dynamo_component="backend",dynamo_endpoint="generate",model="${MODEL}",model_name="${MODEL}"`,
    ),
  }),
};

export function healthyReport({ poolRef, engine, mode, blockSize, tokenizer }, pods) {
  const hits = () => ({ promptTokens: 500_000, cachedTokens: 300_000 });
  const receiving = () => ({ state: "receiving", ageMs: 200, received: 4000, dropped: {} });
  return {
    version: "0.1.0",
    uptimeMs: 3_600_000,
    role: "active",
    pool: poolRef.name,
    engine,
    mode,
    blockSize,
    requests: { routed: 500 * pods.length, inFlight: 4, queued: 0, shed: 0, refused: {} },
    saturation: 0.25,
    prefix: { ...hits(), level: "events", requestsByLevel: { events: 500 * pods.length } },
    tokenizer: {
      state: "ready",
      name: tokenizer.name ?? MODEL,
      pinned: Boolean(tokenizer.name),
      hasChatTemplate: true,
      skipped: {},
    },
    events: { ...receiving(), transport: engine === "dynamo" ? "nats" : "zmq" },
    scorers: [{ profile: "default", name: "prefix-cache", weight: 0.35, abstained: {} }],
    endpoints: pods.map(({ metadata, status }) => ({
      name: metadata.name,
      address: `${status.podIP}:8000`,
      picks: 500,
      share: 1 / pods.length,
      inFlight: 2,
      hits: hits(),
      waiting: 0,
      running: 2,
      kvUsage: 0.25,
      model: MODEL,
      blockSize,
      scrape: { ageMs: 20 },
      events: receiving(),
      responses: { total: 500, errors: {}, errorRate: 0, rejectionRate: 0, ttftMs: 150, interTokenMs: 20 },
      speed: { measurements: 1000, prefillTokensPerSecond: 20_000, stepMs: 8, slowness: 1 },
      audit: { predictedHitRate: 0.6, actualHitRate: 0.6, miscountRate: 0 },
      indexedBlocks: 4000,
    })),
  };
}

/** Sets a variable of a container, or without a value removes it. */
export function setEnv(container, name, value = undefined) {
  container.env = container.env.filter((each) => each.name !== name);
  if (value !== undefined)
    container.env.push(typeof value === "string" ? { name, value } : { name, valueFrom: value });
}

/** Removes a flag, and its value if it has one. */
export function dropFlag({ args }, flag) {
  const at = args.indexOf(flag);
  args.splice(at, args[at + 1]?.startsWith("--") ? 1 : 2);
}

/** What the picker and the API server would show if nothing served metrics on the scraped port. */
export function failScrapes(scene) {
  scene.serverMetrics = { state: "failed", reason: "port 8000 refused the connection" };
  for (const endpoint of scene.report.endpoints ?? []) {
    const scrape = { trouble: { reason: "unreachable", message: "connection refused" } };
    Object.assign(endpoint, {
      waiting: undefined,
      running: undefined,
      kvUsage: undefined,
      blockSize: undefined,
      scrape,
    });
  }
}

/** What the picker would show if no pod's events reached it. */
export function silenceEvents({ report }, state = "connecting") {
  const trouble =
    state === "connecting" ? { reason: "unreachable", message: "nothing listens on port 20080" } : undefined;
  for (const endpoint of report.endpoints ?? [])
    endpoint.events = { state, trouble, received: 0, dropped: {} };
}

/** The series of F5's picker. */
export function f5Metrics({ hit = 0, miss = 0, noQuery = 0, indexed = 1000 }) {
  const lookups = Object.entries({ hit, miss, no_query: noQuery }).map(([result, count]) =>
    page(`pool="llama",result="${result}"`, { f5_epp_prefix_index_lookups_total: count }),
  );
  return [
    ...lookups,
    page('pool="llama"', { f5_epp_prefix_index_size: indexed }),
    page('event="encode_failed"', { epp_tokenizer_guard_events_total: noQuery }),
  ].join("");
}
