import { expect, test } from "bun:test";
import { alarms, cases } from "../../../../../test/harness/cases.ts";
import { deployment, object, podOf, Scene } from "../../../../../test/harness/scene.ts";
import { setEnv } from "../../../../../test/harness/scene-engines.ts";
import { all, flags } from "../../../../../test/harness/scene-steps.ts";
import {
  disaggregatedSet,
  dynamoGraph,
  inferenceService,
  leaderWorkerSet,
  rayCluster,
  sglang,
  stormService,
  vllm,
} from "../../../../../test/harness/workloads.ts";
import { SERVING_CHECKS } from "./checks.ts";

const FILES = { source: "files" };
const WORKER_INDEX = "leaderworkerset.sigs.k8s.io/worker-index";
const POD_INDEX = "apps.kubernetes.io/pod-index";

const otherPicker = (scene) => scene.remove(scene.epp);
const noPool = (scene) => scene.remove(scene.epp, scene.pool, scene.route);
const select = (matchLabels) => (scene) => Object.assign(scene.pool.spec, { selector: { matchLabels } });

/** Puts another workload in the Deployment's place. */
const instead = (make) => (scene) => {
  scene.remove(scene.workload, ...scene.serverPods);
  const made = make();
  scene.parts = made;
  scene.add(made.set ?? made.graph ?? made);
};

const split = (engine = "vllm", pool = otherPicker) => ({
  given: FILES,
  healthy: all(
    instead(() => disaggregatedSet(engine)),
    pool,
  ),
});
const give =
  (part, ...args) =>
  ({ parts }) =>
    parts[part].args.push(...args);
const graph = (version) => ({
  given: FILES,
  healthy: all(
    instead(() => dynamoGraph(version)),
    noPool,
  ),
});

const leaders = (change = () => {}) => ({
  given: FILES,
  healthy: all(
    instead(leaderWorkerSet),
    ({ parts }) => change(parts.spec.leaderWorkerTemplate),
    otherPicker,
    select({ app: "llama", [WORKER_INDEX]: "0" }),
  ),
  broken: select({ app: "llama" }),
});
const ranked = (rank) => sglang(8000, "--nnodes=2", `--node-rank=${rank}`);
const service =
  (name, spec = {}) =>
  (scene) =>
    scene.add(object("v1", "Service", name, { spec }));

cases(SERVING_CHECKS, [
  ["EPP223", "headless vLLM workers", { ...leaders(), says: ["--headless", `"${WORKER_INDEX}":"0"`] }],
  [
    "EPP223",
    "SGLang, where leaders and workers share a template",
    {
      ...leaders((group) => {
        delete group.leaderTemplate;
        group.workerTemplate.spec.containers = [ranked("$(LWS_WORKER_INDEX)")];
      }),
      says: "--node-rank",
    },
  ],
  [
    "EPP223",
    "Ray workers",
    {
      ...leaders(({ workerTemplate }) => {
        delete workerTemplate.spec.containers[0].args;
        workerTemplate.spec.containers[0].command = [
          "sh",
          "-c",
          "ray start --address=$LWS_LEADER_ADDRESS:6379 --block",
        ];
      }),
      says: "Ray",
    },
  ],
  [
    "EPP223",
    "the later pods of a StatefulSet",
    {
      given: FILES,
      healthy: all(
        instead(() => ({ ...deployment("llama", ranked("$(INDEX)")), kind: "StatefulSet" })),
        otherPicker,
        select({ app: "llama", [POD_INDEX]: "0" }),
      ),
      broken: select({ app: "llama" }),
      says: ["but the first", `"${POD_INDEX}":"0"`],
    },
  ],
  [
    "EPP223",
    "KServe's workers",
    {
      given: FILES,
      healthy: all(
        instead(() => inferenceService({ template: {}, worker: {} })),
        otherPicker,
        select({ "kserve.io/component": "workload" }),
      ),
      broken: select({ "app.kubernetes.io/name": "llama" }),
      says: "(worker) runs with --headless",
    },
  ],
  ...[
    ["a StormService", stormService, "stormservice.orchestration.aibrix.ai/pod-group-index", "0"],
    ["a RayCluster", rayCluster, "ray.io/node-type", "head"],
  ].map(([name, make, key, value]) => [
    "EPP223",
    `the workers of ${name}`,
    {
      given: FILES,
      healthy: all(instead(make), otherPicker, select({ app: "llama", [key]: value })),
      broken: select({ app: "llama" }),
      says: `"${key}":"${value}"`,
    },
  ]),
  [
    "EPP224",
    "a cache server in the engine's image",
    {
      given: FILES,
      broken(scene) {
        const container = { name: "cache", image: vllm().image, command: ["/opt/bin/lmcache_server", "::"] };
        scene.add(deployment("cache", container, "llm", { app: "llama" }));
      },
      says: "deployment.apps/cache",
    },
  ],
  [
    "EPP224",
    "a web front end",
    {
      given: FILES,
      healthy: ({ workload }) => Object.assign(workload.spec.template.metadata.labels, { tier: "gpu" }),
      broken: (scene) =>
        scene.add(
          deployment("web", { name: "web", image: "chat-ui", ports: [{ containerPort: 3000 }] }, "llm", {
            app: "llama",
          }),
        ),
      says: ["chat-ui", '"tier":"gpu"'],
      severity: "error",
    },
  ],
  [
    "EPP224",
    "a download Job",
    {
      given: FILES,
      broken: (scene) =>
        scene.add({
          ...deployment("fetch", { name: "fetch", image: "curl" }, "llm", { app: "llama" }),
          apiVersion: "batch/v1",
          kind: "Job",
        }),
      says: "job.batch/fetch",
    },
  ],
  [
    "EPP225",
    "no probe",
    { broken: ({ server }) => delete server.startupProbe, says: '"path":"/health","port":8000' },
  ],
  [
    "EPP225",
    "only the probe of a mesh's proxy",
    {
      healthy({ workload }) {
        const readinessProbe = { httpGet: { path: "/healthz/ready", port: 15021 } };
        workload.spec.template.spec.containers.push({ name: "mesh", image: "proxyv2", readinessProbe });
      },
      broken: ({ server }) => delete server.startupProbe,
    },
  ],
  [
    "EPP225",
    "no probe, and no pool",
    { given: FILES, healthy: noPool, broken: ({ server }) => delete server.startupProbe },
  ],
  [
    "EPP225",
    "only the sidecar's own /health",
    {
      ...split(),
      broken({ parts }) {
        delete parts.decode.readinessProbe;
        parts.sidecar.readinessProbe = { httpGet: { path: "/health", port: 8000 } };
      },
      says: '"port":8200',
    },
  ],
  [
    "EPP226",
    "another port",
    {
      ...split(),
      broken: ({ parts }) => Object.assign(parts.prefill.readinessProbe.httpGet, { port: 8080 }),
      says: "asks port 8080",
    },
  ],
  [
    "EPP226",
    "HTTP to an engine that speaks TLS",
    {
      given: FILES,
      healthy: all(
        instead(() => deployment("llama", vllm())),
        noPool,
      ),
      broken: ({ parts }) => parts.spec.template.spec.containers[0].args.push("--ssl-certfile=/tls.crt"),
      says: '"scheme":"HTTPS"',
    },
  ],
  [
    "EPP440",
    "no restartPolicy",
    {
      ...split(),
      broken: ({ parts }) => delete parts.sidecar.restartPolicy,
      says: "initContainers/0/restartPolicy",
    },
  ],
  [
    "EPP441",
    "another engine port",
    { ...split(), broken: give("sidecar", "--vllm-port=8001"), says: "--vllm-port=8200" },
  ],
  [
    "EPP441",
    "a sidecar whose image was renamed",
    {
      ...split(),
      healthy: all(split().healthy, ({ parts }) => Object.assign(parts.sidecar, { image: "mirror/pd:1" })),
      broken: give("sidecar", "--vllm-port=8001"),
    },
  ],
  [
    "EPP441",
    "the flag's newer name",
    { ...split(), broken: give("sidecar", "--model-server-port=1"), says: "--model-server-port=8200" },
  ],
  [
    "EPP441",
    "one port for both",
    {
      ...split(),
      broken: give("decode", "--port=8000"),
      healthy: all(split().healthy, ({ parts }) => {
        parts.decode.readinessProbe = { exec: {} };
      }),
      says: "one port",
    },
  ],
  [
    "EPP441",
    "vLLM's protocol for SGLang",
    { ...split("sglang"), broken: give("sidecar", "--connector=nixlv2"), says: "--connector=sglang" },
  ],
  [
    "EPP441",
    "TLS to a plain engine",
    { ...split(), broken: give("sidecar", "--enable-tls=decoder"), says: "speaks TLS", severity: "warning" },
  ],
  [
    "EPP442",
    "no address for NIXL",
    { ...split("vllm", noPool), broken: ({ parts }) => delete parts.prefill.env, says: "status.podIP" },
  ],
  [
    "EPP442",
    "0.0.0.0 for NIXL",
    {
      ...split(),
      broken: ({ parts }) => setEnv(parts.prefill, "VLLM_NIXL_SIDE_CHANNEL_HOST", "0.0.0.0"),
      says: "containers/0/env/0",
    },
  ],
  [
    "EPP442",
    "0.0.0.0 is right only behind AIBrix's gateway",
    {
      given: FILES,
      healthy: all(split("vllm", noPool).healthy, ({ parts }) => {
        setEnv(parts.prefill, "VLLM_NIXL_SIDE_CHANNEL_HOST", "0.0.0.0");
        parts.labels = parts.set.spec.roles[0].spec.leaderWorkerTemplate.workerTemplate.metadata.labels;
        parts.labels["model.aibrix.ai/name"] = "llama";
      }),
      broken: ({ parts }) => delete parts.labels["model.aibrix.ai/name"],
    },
  ],
  [
    "EPP442",
    "no kv_role",
    {
      ...split(),
      broken: give("decode", '--kv-transfer-config={"kv_connector":"NixlConnector"}'),
      says: "kv_role",
    },
  ],
  [
    "EPP442",
    "a Dynamo prefill worker with no connector",
    { ...graph(), broken: give("worker", "--disaggregation-mode=prefill"), severity: "warning" },
  ],
  [
    "EPP443",
    "connectors",
    {
      ...split(),
      broken: give(
        "prefill",
        '--kv-transfer-config={"kv_connector":"LMCacheConnectorV1","kv_role":"kv_both"}',
      ),
      says: "LMCacheConnectorV1",
    },
  ],
  [
    "EPP443",
    "a cache type on one side",
    {
      ...split(),
      broken: give("prefill", "--kv-cache-dtype=fp8"),
      says: "--kv-cache-dtype=fp8",
      severity: "warning",
    },
  ],
  [
    "EPP443",
    "larger blocks are fine on decode pods, and not on prefill pods",
    {
      ...split(),
      healthy: all(split().healthy, give("decode", "--block-size=64")),
      broken: give("prefill", "--block-size=128"),
      severity: "warning",
    },
  ],
  [
    "EPP443",
    "tensor parallelism may differ, if one size divides the other",
    {
      ...split(),
      healthy: all(split().healthy, give("prefill", "-tp=2"), give("decode", "--tensor-parallel-size=8")),
      broken: give("prefill", "-tp=6"),
      says: "divides 6",
    },
  ],
  [
    "EPP443",
    "a draft head on one side, where n-grams would be fine",
    {
      ...split(),
      healthy: all(split().healthy, give("decode", '--speculative-config={"method":"ngram"}')),
      broken: give("decode", '--speculative-config={"method":"eagle3"}'),
      severity: "warning",
    },
  ],
  [
    "EPP443",
    "Mooncake's bootstrap port",
    {
      ...split(),
      healthy: all(
        split().healthy,
        ...["prefill", "decode"].map((part) =>
          give(part, '--kv-transfer-config={"kv_connector":"MooncakeConnector","kv_role":"kv_both"}'),
        ),
        give("sidecar", "--connector=mooncake"),
      ),
      broken: ({ parts }) => setEnv(parts.prefill, "VLLM_MOONCAKE_BOOTSTRAP_PORT", "9000"),
      says: '"name":"MOONCAKE_BOOTSTRAP_PORT","value":"9000"',
      severity: "warning",
    },
  ],
  [
    "EPP443",
    "releases",
    {
      ...split(),
      broken: ({ parts }) => Object.assign(parts.decode, { image: "vllm/vllm-openai:v0.12.0" }),
      says: "0.12.0",
      severity: "warning",
    },
  ],
  [
    "EPP443",
    "SGLang's pages",
    { ...split("sglang", noPool), broken: give("decode", "--page-size=64"), says: "--page-size=16" },
  ],
  [
    "EPP443",
    "SGLang's bootstrap port",
    {
      ...split("sglang"),
      broken: give("prefill", "--disaggregation-bootstrap-port=9000"),
      says: "8998",
      severity: "warning",
    },
  ],
  ...["v1alpha1", "v1beta1"].map((version) => [
    "EPP444",
    `a frontend on another event plane, in ${version}`,
    {
      ...graph(version),
      broken: ({ parts }) => setEnv(parts.frontend, "DYN_EVENT_PLANE", "zmq"),
      says: [
        "(Frontend) has zmq",
        `patch dynamographdeployment.${version}.nvidia.com/llama`,
        '"value":"nats"',
      ],
    },
  ]),
  [
    "EPP444",
    "a sidecar that lacks the worker's variable",
    {
      given: { ...FILES, engine: "dynamo" },
      broken: ({ server }) => setEnv(server, "DYN_REQUEST_PLANE", "nats"),
      says: "-c frontend DYN_REQUEST_PLANE=nats",
      severity: "warning",
    },
  ],
  [
    "EPP444",
    "a frontend's block size, which its router ignores, is no fault",
    {
      ...graph("v1beta1"),
      healthy: all(graph("v1beta1").healthy, ({ parts }) =>
        setEnv(parts.frontend, "DYN_KV_CACHE_BLOCK_SIZE", "512"),
      ),
      broken: ({ parts }) => setEnv(parts.frontend, "DYN_EVENT_PLANE", "zmq"),
    },
  ],
  [
    "EPP445",
    "a Service named vllm",
    { healthy: service("vllm-api"), broken: service("vllm"), says: "enableServiceLinks" },
  ],
  [
    "EPP445",
    "a headless Service sets no variable",
    {
      given: { engine: "sglang" },
      healthy: service("sglang", { clusterIP: "None" }),
      broken: ({ extras }) => delete extras[0].spec.clusterIP,
      says: "SGLANG_PORT",
    },
  ],
  [
    "EPP446",
    "an engine with a certificate",
    { given: FILES, broken: flags("--ssl-certfile=/tls.crt"), says: '"scheme":"https"', leaves: ["EPP446"] },
  ],
  [
    "EPP446",
    "the picker is told, and the gateway is not",
    {
      given: {
        ...FILES,
        spec: {
          eppConfig: {
            config: {
              plugins: [
                { name: "metrics-data-source", type: "metrics-data-source", parameters: { scheme: "https" } },
              ],
            },
          },
        },
      },
      broken: flags("--ssl-certfile=/tls.crt"),
      severity: "warning",
    },
  ],
  [
    "EPP446",
    "the sidecar's default",
    {
      ...split(),
      broken: ({ parts }) => parts.sidecar.args.pop(),
      says: "--secure-proxy=false",
      severity: "warning",
    },
  ],
]);

test("in a cluster, a LeaderWorkerSet stands for its StatefulSets and their pods", () => {
  const scene = new Scene();
  instead(leaderWorkerSet)(scene);
  const { leaderTemplate, workerTemplate } = scene.parts.spec.leaderWorkerTemplate;
  for (const [index, { spec }] of [leaderTemplate, workerTemplate].entries()) {
    const labels = {
      app: "llama",
      "leaderworkerset.sigs.k8s.io/name": "llama",
      [WORKER_INDEX]: String(index),
    };
    const set = { ...deployment(`llama-${index}`, spec.containers[0], "llm", labels), kind: "StatefulSet" };
    set.metadata.ownerReferences = [{ kind: "LeaderWorkerSet", name: "llama", controller: true }];
    scene.add(set, podOf(set, index));
  }
  expect(scene.gather().serverPods.object.map(({ workload }) => workload.part)).toEqual(["leader", "worker"]);
  expect(alarms(scene.diagnose()).map(({ code, evidence }) => [code, evidence.length])).toEqual([
    ["EPP223", 1],
  ]);
});

test("KServe's presets raise no alarm, whatever the topology", () => {
  for (const spec of [
    {},
    { prefill: {} },
    { worker: {} },
    { template: {}, worker: {}, prefill: { template: {}, worker: {} } },
  ]) {
    const scene = new Scene(FILES);
    all(
      instead(() => inferenceService(spec)),
      otherPicker,
      select({ "app.kubernetes.io/name": "llama", "kserve.io/component": "workload" }),
    )(scene);
    const diagnosis = scene.diagnose();
    expect(alarms(diagnosis)).toEqual([]);
    expect(diagnosis.passed).toContain("EPP402");
  }
});
