// The pods that the operator of vLLM's production stack makes of a VLLMRuntime.
import type { Container, KubeObject } from "../../cluster/kube/objects.ts";
import type { WorkloadKind } from "./workload.ts";

interface Runtime extends KubeObject {
  spec?: {
    model?: { modelURL?: string; hfTokenSecret?: { hfTokenSecretName?: string; hfTokenKeyName?: string } };
    vllmConfig?: {
      port?: number;
      enablePrefixCaching?: boolean;
      extraArgs?: string[];
      env?: Container["env"];
    };
    deploymentConfig?: { replicas?: number; image?: { name?: string } };
  };
}

export const VLLM_RUNTIME: WorkloadKind = {
  apiVersion: "production-stack.vllm.ai/v1alpha1",
  kind: "VLLMRuntime",
  plural: "vllmruntimes",
  workloadsOf(object: Runtime) {
    const { model, vllmConfig, deploymentConfig } = object.spec ?? {};
    const { port = 8000, enablePrefixCaching, extraArgs = [], env = [] } = vllmConfig ?? {};
    const { hfTokenSecretName: name, hfTokenKeyName: key = "token" } = model?.hfTokenSecret ?? {};
    const engine: Container = {
      name: "vllm",
      image: deploymentConfig?.image?.name,
      command: ["vllm", "serve"],
      args: [
        model?.modelURL ?? "",
        `--port=${port}`,
        `--${enablePrefixCaching ? "" : "no-"}enable-prefix-caching`,
        ...extraArgs,
      ],
      env: [...env, ...(name ? [{ name: "HF_TOKEN", valueFrom: { secretKeyRef: { name, key } } }] : [])],
      readinessProbe: { httpGet: { path: "/health", port } },
    };
    const labels = { app: object.metadata.name, ...object.metadata.labels };
    return [
      {
        object,
        template: { metadata: { labels }, spec: { containers: [engine] } },
        path: ["spec"],
        replicas: deploymentConfig?.replicas,
        identity: labels,
        mayHave: (label) => label === "pod-template-hash",
        isPredicted: true,
      },
    ];
  },
};
