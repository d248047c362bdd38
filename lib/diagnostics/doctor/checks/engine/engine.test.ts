import { expect, test } from "bun:test";
import { alarms, cases } from "../../../../../test/harness/cases.ts";
import { object, Scene } from "../../../../../test/harness/scene.ts";
import { dropFlag, failScrapes, setEnv, silenceEvents } from "../../../../../test/harness/scene-engines.ts";
import {
  addWorkload,
  all,
  disaggregate,
  events,
  flags,
  renamed,
  SIDECAR,
  SPLIT,
  variable,
} from "../../../../../test/harness/scene-steps.ts";
import { diagnose } from "../../diagnose.ts";
import { ENGINE_CHECKS } from "./checks.ts";

const FILES = { source: "files" };
const [SGLANG, DYNAMO] = [{ engine: "sglang" }, { engine: "dynamo" }];
const F5 = { vendor: "f5" };
const trtllm = ({ server }) =>
  Object.assign(server, {
    command: ["trtllm-serve"],
    args: ["meta-llama/Llama-3.1-8B-Instruct", "--host=0.0.0.0"],
  });

cases(
  ENGINE_CHECKS.filter(({ code }) => code < "EPP420"),
  [
    [
      "EPP401",
      "SGLang behind a picker for vLLM",
      {
        given: SGLANG,
        broken: all((scene) => scene.respec({ engine: "vllm" }), failScrapes, silenceEvents),
        says: ['"python -m sglang.launch_server"', '{"engine":"sglang","natsURL":null}'],
      },
    ],
    [
      "EPP401",
      "TensorRT-LLM, whose series nobody named",
      { given: FILES, broken: trtllm, says: ['"trtllm-serve"', "engineConfigs"] },
    ],
    [
      "EPP401",
      "SGLang in a pool for vLLM, without llm-d's label for that",
      {
        given: { ...FILES, ...SGLANG },
        healthy(scene) {
          scene.respec({ engine: "vllm" });
          scene.workload.spec.template.metadata.labels["llm-d.ai/engine-type"] = "sglang";
        },
        broken: ({ workload }) => delete workload.spec.template.metadata.labels["llm-d.ai/engine-type"],
        says: "run sglang, not vllm",
      },
    ],
    [
      "EPP401",
      "an engine that only its metrics give away",
      {
        healthy: ({ server }) => Object.assign(server, { image: "server:1", command: ["/start"] }),
        broken: all(failScrapes, (scene) => {
          scene.serverMetrics = "sglang:num_queue_reqs 0\n";
        }),
        says: "sglang's series",
      },
    ],
    [
      "EPP402",
      "another port, inside a script",
      {
        healthy: ({ server }) =>
          Object.assign(server, {
            command: ["sh", "-c"],
            args: [`cd /\nexec vllm serve m \\\n --port \${PORT:-8000}`],
          }),
        broken: all(variable("PORT", "8001"), failScrapes),
        says: ["on 8001 (--port)", '"targetPorts":[{"number":8001}]', '"modelServerMetricsPort":8001'],
      },
    ],
    [
      "EPP402",
      "a port that bypasses the sidecar",
      {
        ...SPLIT,
        healthy: all(
          disaggregate,
          ({ prefill }) => prefill.container.args.push("--port=8200"),
          ({ prefill }) => {
            prefill.workload.spec.template.spec.initContainers = [SIDECAR];
          },
        ),
        broken: ({ pool }) => pool.spec.targetPorts.splice(0, 1, { number: 8200 }),
        says: "bypasses the routing sidecar",
      },
    ],
    [
      "EPP403",
      "SGLang without --host",
      {
        given: SGLANG,
        broken: all(({ server }) => dropFlag(server, "--host"), failScrapes, silenceEvents),
        says: '"value":"--host=0.0.0.0"',
      },
    ],
    [
      "EPP403",
      "trtllm-serve without --host, and with no pool",
      {
        healthy: all(trtllm, (scene) => scene.remove(scene.epp, scene.pool, scene.route)),
        broken: ({ server }) => dropFlag(server, "--host"),
        says: "localhost (trtllm-serve's default)",
      },
    ],
    [
      "EPP404",
      "SGLang without its switch",
      {
        given: SGLANG,
        broken: all(({ server }) => dropFlag(server, "--enable-metrics"), failScrapes),
        says: '"path":"/spec/template/spec/containers/0/args/-","value":"--enable-metrics"',
      },
    ],
    [
      "EPP404",
      "vLLM with its statistics off",
      {
        given: FILES,
        broken: flags("--disable-log-stats"),
        says: /"value":"--disable-log-stats".*"op":"remove"/,
      },
    ],
    [
      "EPP404",
      "Dynamo without a system port",
      {
        given: { ...DYNAMO, ...F5 },
        broken: all(variable("DYN_SYSTEM_PORT"), failScrapes),
        says: "set env deployment.apps/llama -c main DYN_SYSTEM_PORT=9090",
      },
    ],
    [
      "EPP405",
      "SGLang on 8000, scraped on 30000",
      {
        given: { ...SGLANG, ...FILES },
        broken: all(flags("--port=8000"), ({ pool }) => pool.spec.targetPorts.splice(0, 1, { number: 8000 })),
        says: '"modelServerMetricsPort":8000',
      },
    ],
    [
      "EPP405",
      "a supplied epp.yaml, which follows the target port until it names another",
      {
        given: { ...SGLANG, ...FILES, spec: { eppConfig: { configMapRef: { name: "mine" } } } },
        healthy(scene) {
          flags("--port=8000")(scene);
          scene.pool.spec.targetPorts = [{ number: 8000 }];
          const pool =
            "apiVersion: llm-d.ai/v1\nkind: EndpointPickerConfig\nplugins: [{type: queue-scorer}]\n";
          scene.data = { "pool.yaml": pool, "epp.yaml": "engine: sglang\n" };
          scene.add(object("v1", "ConfigMap", "mine", { data: scene.data }));
        },
        broken({ data }) {
          data["epp.yaml"] += "server: {modelServerMetricsPort: 9400}\n";
        },
        says: ["scrapes port 9400", "to 8000 in epp.yaml of ConfigMap mine"],
      },
    ],
    [
      "EPP405",
      "prefill and decode, where one port must suit both",
      {
        ...SPLIT,
        given: { ...SPLIT.given, ...FILES },
        broken: (scene) => scene.respec({ server: { modelServerMetricsPort: 9400 } }),
        says: /^(?!.*"modelServerMetricsPort":(?!8000)).*"modelServerMetricsPort":8000/s,
      },
    ],
    [
      "EPP406",
      "the flag differs",
      { given: FILES, broken: flags("--block_size=64"), says: `-p '{"spec":{"blockSize":64}}'` },
    ],
    [
      "EPP406",
      "SGLang's default of 1",
      {
        given: { ...SGLANG, ...FILES },
        broken: ({ server }) => dropFlag(server, "--page-size"),
        severity: "warning",
        says: "blocks of 1 (SGLang's default)",
      },
    ],
    [
      "EPP406",
      "a hybrid model raised it at start",
      { given: F5, broken: renamed('block_size="16"', 'block_size="2096"'), says: "2096 (its metrics)" },
    ],
    [
      "EPP406",
      "with the dropped events that follow",
      {
        broken: ({ report }) => {
          for (const endpoint of report.endpoints) {
            endpoint.blockSize = 64;
            endpoint.events.trouble = { reason: "block-size", message: "the engine's blocks have 64 tokens" };
          }
        },
        says: "the engine's blocks have 64 tokens",
      },
    ],
    [
      "EPP406",
      "a size that the picker adopted, where the metrics name a hybrid model's smallest group",
      {
        healthy: ({ report }) => {
          for (const endpoint of report.endpoints) endpoint.blockSize = 4;
        },
        broken: ({ report }) => {
          for (const { events } of report.endpoints) events.blockSize = 256;
        },
        severity: "warning",
        says: ["the picker has adopted", '{"spec":{"blockSize":256}}'],
      },
    ],
    [
      "EPP406",
      "one workload of two differs",
      {
        given: FILES,
        broken: (scene) => addWorkload(scene, "big", {}, ({ args }) => args.push("--block-size=64")),
        says: /deployment.apps\/big .*--block-size=16/,
      },
    ],
    [
      "EPP407",
      "no events, as by default",
      {
        broken: all(({ server }) => dropFlag(server, "--kv-events-config"), silenceEvents),
        severity: "info",
      },
    ],
    [
      "EPP407",
      "a configuration that leaves them off",
      { broken: all(events({ enable_kv_cache_events: undefined }), silenceEvents), says: "tcp://*:20080" },
    ],
    [
      "EPP407",
      "0.0.0.0, which dials out",
      {
        broken: all(events({ endpoint: "tcp://0.0.0.0:5557" }), silenceEvents),
        says: "publishes to tcp://0.0.0.0:5557",
      },
    ],
    [
      "EPP407",
      "the IPv6 wildcard",
      { broken: all(events({ endpoint: "tcp://[::]:5557" }), silenceEvents), says: "cannot bind an IPv6" },
    ],
    [
      "EPP408",
      "a port that this picker does not try",
      {
        healthy: events({}),
        broken: all(events({ endpoint: "tcp://*:5556" }), silenceEvents),
        says: '{"name":"zmq-wire","parameters":{"port":5556}}',
      },
    ],
    [
      "EPP408",
      "vLLM's own port under F5's picker",
      {
        given: F5,
        broken: events({ topic: "kv" }),
        says: ["dials port 20080", /20080\W+topic\W+kv/],
      },
    ],
    [
      "EPP409",
      "the prefix cache is off",
      { broken: flags("--no-enable-prefix-caching"), says: '"--enable-prefix-caching"' },
    ],
    [
      "EPP410",
      "two models in one pool",
      {
        healthy: (scene) => {
          scene.other = addWorkload(scene, "other", {});
        },
        broken: ({ other }) => other.container.args.push("--model=org/other"),
        says: "serves org/other",
      },
    ],
    [
      "EPP411",
      "a page without KV use",
      { broken: renamed("vllm:kv_cache", "other:kv_cache"), says: "no KV-cache use" },
    ],
    [
      "EPP411",
      "an override that names no series",
      {
        broken: (scene) => {
          const parameters = { engineConfigs: [{ name: "vllm", queuedRequestsSpec: "vllm:queue" }] };
          scene.respec({
            eppConfig: { config: { plugins: [{ name: "core-metrics-extractor", parameters }] } },
          });
        },
        says: "queue length (vllm:queue)",
      },
    ],
    [
      "EPP411",
      "vLLM's older name under F5's picker",
      {
        given: F5,
        broken: renamed("kv_cache_usage", "gpu_cache_usage"),
        says: '"kvUsageSpec":"vllm:gpu_cache_usage_perc"',
      },
    ],
    [
      "EPP411",
      "Dynamo's series without their labels",
      {
        given: { ...DYNAMO, ...F5 },
        broken: renamed('dynamo_component="backend",', ""),
        says: "count as saturated",
      },
    ],
  ],
);

test.each([
  [
    "an engine that cannot be recognised",
    ({ server }) => Object.assign(server, { image: "server:1", command: ["/start"] }),
  ],
  ["flags in a file", ({ server }) => Object.assign(server, { args: ["--config", "/etc/vllm.yaml"] })],
])("%s is not checked, and no alarm", (_, change) => {
  const scene = new Scene({ ...FILES, spec: { blockSize: 64 } });
  change(scene);
  const diagnosis = diagnose(scene.gather());
  expect(alarms(diagnosis)).toEqual([]);
  expect(diagnosis.notChecked.map(({ code }) => code)).toContain("EPP406");
});

test("a proxy that is not understood may own the target port", () => {
  const scene = new Scene(FILES);
  scene.server.args.push("--port=8001", "--host=127.0.0.1");
  scene.workload.spec.template.spec.containers.push({
    name: "nginx",
    image: "nginx",
    ports: [{ containerPort: 8000 }],
  });
  expect(diagnose(scene.gather()).findings).toEqual([]);
});

test("a workload that an operator owns is not patched", () => {
  const scene = new Scene({ ...DYNAMO, ...FILES });
  scene.workload.metadata.ownerReferences = [
    { kind: "DynamoComponentDeployment", name: "worker", controller: true },
  ];
  setEnv(scene.server, "DYN_EVENT_PLANE");
  expect(diagnose(scene.gather()).findings.map(({ fix }) => fix)).toEqual([
    "# set DYN_EVENT_PLANE=nats in container main, in DynamoComponentDeployment worker",
  ]);
});
