// Model servers in each kind of workload, as plain objects. Every one is healthy as it stands.
import { object } from "./scene.ts";
import { MODEL } from "./scene-engines.ts";

const NIXL = '--kv-transfer-config={"kv_connector":"NixlConnector","kv_role":"kv_both"}';
const POD_IP = {
  name: "VLLM_NIXL_SIDE_CHANNEL_HOST",
  valueFrom: { fieldRef: { fieldPath: "status.podIP" } },
};

export const vllm = (port = 8000, ...args) => ({
  name: "vllm",
  image: "vllm/vllm-openai:v0.11.0",
  args: [MODEL, `--port=${port}`, ...args],
  readinessProbe: { httpGet: { path: "/health", port } },
});

export const sglang = (port = 30000, ...args) => ({
  name: "sglang",
  image: "lmsysorg/sglang:v0.5.11",
  command: ["python3", "-m", "sglang.launch_server", "--model-path", MODEL, "--host=0.0.0.0"],
  args: ["--enable-metrics", "--page-size=16", `--port=${port}`, ...args],
  readinessProbe: { httpGet: { path: "/health", port } },
});

export const routingSidecar = (...args) => ({
  name: "proxy",
  image: "ghcr.io/llm-d/llm-d-routing-sidecar:v0.5.0",
  args: ["--port=8000", "--vllm-port=8200", "--secure-proxy=false", ...args],
  restartPolicy: "Always",
});

const template = (labels, container, ...initContainers) => ({
  metadata: { labels },
  spec: { containers: [container], initContainers },
});

export function leaderWorkerSet(labels = { app: "llama" }) {
  const leaderWorkerTemplate = {
    size: 2,
    leaderTemplate: template(labels, vllm()),
    workerTemplate: template(labels, vllm(8000, "--headless")),
  };
  return object("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "llama", {
    spec: { leaderWorkerTemplate },
  });
}

/** Returns the object, and its containers for a test to change. */
export function disaggregatedSet(engine = "vllm") {
  const [prefill, decode, sidecar] =
    engine === "vllm"
      ? [{ ...vllm(8000, NIXL), env: [POD_IP] }, vllm(8200, NIXL), routingSidecar()]
      : [
          sglang(8000, "--disaggregation-mode=prefill"),
          sglang(8200, "--disaggregation-mode=decode"),
          routingSidecar("--connector=sglang"),
        ];
  const role = (name, ...containers) => ({
    name,
    spec: {
      leaderWorkerTemplate: {
        workerTemplate: template({ app: "llama", "llm-d.ai/role": name }, ...containers),
      },
    },
  });
  const spec = { roles: [role("prefill", prefill), role("decode", decode, sidecar)] };
  return {
    set: object("disaggregatedset.x-k8s.io/v1", "DisaggregatedSet", "llama", { spec }),
    prefill,
    decode,
    sidecar,
  };
}

export function dynamoGraph(version = "v1beta1") {
  const env = [{ name: "DYN_EVENT_PLANE", value: "nats" }];
  const image = "nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.3.0";
  const frontend = { image, env: [] };
  const worker = { image, command: ["python3", "-m", "dynamo.vllm"], args: ["--model", MODEL], env: [] };
  const sidecar = { image, args: ["-m", "dynamo.frontend", "--router-mode=direct"] };
  const pod = (main, ...more) => ({ spec: { containers: [Object.assign(main, { name: "main" }), ...more] } });
  const spec =
    version === "v1alpha1"
      ? {
          envs: env,
          services: {
            Frontend: { componentType: "frontend", extraPodSpec: { mainContainer: frontend } },
            Worker: {
              componentType: "worker",
              frontendSidecar: sidecar,
              extraPodSpec: { mainContainer: worker },
            },
          },
        }
      : {
          env,
          components: [
            { name: "Frontend", type: "frontend", podTemplate: pod(frontend) },
            {
              name: "Worker",
              type: "worker",
              frontendSidecar: "front",
              podTemplate: pod(worker, { name: "front", ...sidecar }),
            },
          ],
        };
  return {
    graph: object(`nvidia.com/${version}`, "DynamoGraphDeployment", "llama", { spec }),
    frontend,
    worker,
  };
}

export function inferenceService(spec = {}) {
  return object("serving.kserve.io/v1alpha2", "LLMInferenceService", "llama", {
    spec: { model: { uri: `hf://${MODEL}`, name: "chat" }, ...spec },
  });
}

/** Each role is a group of two pods, which share a template. */
export function stormService() {
  const role = (name) => ({
    name,
    podGroupSize: 2,
    template: template(
      { app: "llama", "llm-d.ai/role": name },
      sglang(8000, `--disaggregation-mode=${name}`, "--nnodes=2", "--node-rank=$(POD_GROUP_INDEX)"),
    ),
  });
  return object("orchestration.aibrix.ai/v1alpha1", "StormService", "llama", {
    spec: { template: { spec: { roles: [role("prefill"), role("decode")] } } },
  });
}

export function rayCluster(kind = "RayCluster") {
  const labels = { app: "llama" };
  const spec = {
    headGroupSpec: { template: template(labels, vllm()) },
    workerGroupSpecs: [
      { groupName: "gpus", template: template(labels, { name: "ray", image: vllm().image }) },
    ],
  };
  return kind === "RayCluster"
    ? object("ray.io/v1", kind, "llama", { spec })
    : object("orchestration.aibrix.ai/v1alpha1", kind, "llama", {
        spec: { selector: { matchLabels: labels }, template: { spec } },
      });
}

export function vllmRuntime(port = 8000) {
  return object("production-stack.vllm.ai/v1alpha1", "VLLMRuntime", "llama", {
    spec: { model: { modelURL: MODEL }, vllmConfig: { port, enablePrefixCaching: true } },
  });
}
