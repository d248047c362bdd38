// The pods that KServe makes of an LLMInferenceService, by merging its pod specs into preset ones that run vLLM.
import type { Container, KubeObject, PodTemplate } from "../../cluster/kube/objects.ts";
import type { Labels } from "../../core/labels.ts";
import type { Path } from "../../core/schema/problem.ts";
import { UNKNOWN_TEXT } from "./environment.ts";
import { containersAt, type Workload, type WorkloadKind } from "./workload.ts";

type PodSpec = NonNullable<PodTemplate["spec"]>;

/** The spec's own fields describe the decode pods, and those of `prefill` the others. */
interface Stage {
  replicas?: number;
  labels?: Labels;
  template?: Partial<PodSpec>;
  worker?: Partial<PodSpec>;
}

interface InferenceService extends KubeObject {
  spec?: Stage & { model?: { uri?: string; name?: string }; prefill?: Stage; baseRefs?: unknown[] };
}

const PORT = 8000;
const PORT_BEHIND_SIDECAR = 8001;
const EXTRA_FLAGS = "VLLM_ADDITIONAL_ARGS";

const SIDECAR: Container = {
  name: "llm-d-routing-sidecar",
  image: "llm-d-routing-sidecar",
  restartPolicy: "Always",
  args: [
    `--port=${PORT}`,
    `--vllm-port=${PORT_BEHIND_SIDECAR}`,
    `--kv-connector=${UNKNOWN_TEXT}`,
    `--secure-proxy=${UNKNOWN_TEXT}`,
  ],
};

export const LLM_INFERENCE_SERVICE: WorkloadKind = {
  apiVersion: "serving.kserve.io/v1alpha1",
  kind: "LLMInferenceService",
  plural: "llminferenceservices",
  shortName: "llmisvc",
  workloadsOf(service: InferenceService) {
    const { prefill, ...main } = service.spec ?? {};
    return [
      ...predict(service, main, prefill ? "decode" : "both", ["spec"]),
      ...(prefill ? predict(service, prefill, "prefill", ["spec", "prefill"]) : []),
    ];
  },
};

function predict(service: InferenceService, stage: Stage, role: string, at: Path): Workload[] {
  const ranks = stage.worker ? (["leader", "worker"] as const) : [undefined];
  return ranks.map((rank) => {
    const field = rank === "worker" ? "worker" : "template";
    const component = ["llminferenceservice-workload", rank, role === "prefill" && role];
    const identity = {
      "app.kubernetes.io/name": service.metadata.name,
      "app.kubernetes.io/part-of": "llminferenceservice",
      "app.kubernetes.io/component": component.filter(Boolean).join("-"),
    };
    // Without a template for the leader, every pod of a group takes requests.
    const serves = rank !== "worker" || !stage.template;
    const labels = {
      ...stage.labels,
      ...identity,
      ...(serves && { "kserve.io/component": "workload", "llm-d.ai/role": role }),
    };
    const hasSidecar = serves && role === "decode";
    const { containers = [], initContainers = [], ...pod } = stage[field] ?? {};
    const spec = {
      ...pod,
      containers: merged(presetEngine(service, hasSidecar ? PORT_BEHIND_SIDECAR : PORT, serves), containers),
      initContainers: hasSidecar ? merged(SIDECAR, initContainers) : initContainers,
    };
    return {
      object: service,
      part: [role !== "both" && role, rank].filter(Boolean).join(" ") || undefined,
      rank,
      template: { metadata: { labels }, spec },
      path: [...at, field],
      replicas: stage.replicas,
      identity,
      mayHave: (key) => key === "pod-template-hash",
      isPredicted: true,
      overrides: containersAt(stage[field], [...at, field]),
    };
  });
}

function presetEngine({ metadata, spec }: InferenceService, port: number, serves: boolean): Container {
  const { uri = "", name = metadata.name } = spec?.model ?? {};
  // KServe downloads the model to a folder. The repository says more, such as which tokenizer it has.
  const model = /^hf:\/\/([^:]+)/.exec(uri)?.[1] ?? "/mnt/models";
  // Other presets, and the one for prefill and decode, add flags that the object does not show.
  const hidden = spec?.baseRefs?.length || spec?.prefill ? "$PRESET_FLAGS" : "";
  const script = `eval "vllm serve $MODEL --served-model-name $SERVED_NAME --port ${port} --ssl-certfile=$PRESET_CERTIFICATE ${hidden} ${serves ? "" : "--headless"} $${EXTRA_FLAGS} $@"`;
  const variables = { MODEL: model, SERVED_NAME: name, [EXTRA_FLAGS]: "" };
  return {
    name: "main",
    command: ["bash", "-c", script, "--"],
    env: Object.entries(variables).map(([name, value]) => ({ name, value })),
    // A source that cannot be read, since presets set variables too.
    envFrom: [{ configMapRef: {} }],
    readinessProbe: { httpGet: { path: "/health", port, scheme: UNKNOWN_TEXT } },
  };
}

function merged(preset: Container, given: readonly Container[]): Container[] {
  const own = given.find(({ name }) => name === preset.name);
  const container = {
    ...preset,
    // The preset's port, and so its probe, mean nothing to another command.
    ...(own?.command && { args: undefined, readinessProbe: preset.readinessProbe && { exec: {} } }),
    ...own,
    env: [...(preset.env ?? []), ...(own?.env ?? [])],
    envFrom: [...(preset.envFrom ?? []), ...(own?.envFrom ?? [])],
  };
  return [container, ...given.filter((each) => each !== own)];
}
