import { MODEL_SERVER_IMAGE } from "./node.ts";

export const CHILDREN = "serviceaccounts,roles,rolebindings,configmaps,services,deployments";

export function f5epp(namespace, name, spec = {}) {
  return {
    apiVersion: "inference.k8s.f5.com/v1alpha1",
    kind: "F5EPP",
    metadata: { name, namespace },
    spec: { poolRef: { name: "llama" }, engine: "vllm", ...spec },
  };
}

export function inferencePool(namespace, name = "llama") {
  return {
    apiVersion: "inference.networking.k8s.io/v1",
    kind: "InferencePool",
    metadata: { name, namespace },
    spec: {
      selector: { matchLabels: { app: name } },
      targetPorts: [{ number: 8000 }],
      endpointPickerRef: { name: `${name}-epp`, port: { number: 9002 } },
    },
  };
}

function attachment(kind, namespace, name, spec) {
  return {
    apiVersion: "inference.networking.x-k8s.io/v1alpha2",
    kind,
    metadata: { name, namespace },
    spec: { poolRef: { name: "llama" }, ...spec },
  };
}

export const objective = (namespace, name, spec = {}) =>
  attachment("InferenceObjective", namespace, name, spec);
export const modelRewrite = (namespace, name, spec) =>
  attachment("InferenceModelRewrite", namespace, name, spec);

export function cneInstance(namespace, eppNamespaces) {
  const metadata = { name: "bnk", namespace };
  return { apiVersion: "k8s.f5.com/v1", kind: "CNEInstance", metadata, spec: { eppNamespaces } };
}

/** The example in the specification. */
export function functionSet(namespace, spec = {}) {
  const labels = { app: "example-nf" };
  const resources = { requests: { cpu: "500m", memory: "256Mi" }, limits: { cpu: "1", memory: "512Mi" } };
  const template = {
    metadata: { labels },
    spec: {
      p4File: "https://example.org/p4program.p4",
      targetSelector: { "p4target.loom.io/arch": "v1model" },
      controlPlane: { image: "example-control-plane-image:latest", resources },
    },
  };
  return {
    apiVersion: "scheduling.loom.io/v1alpha1",
    kind: "NetworkFunctionReplicaSet",
    metadata: { name: "example-nf-replicaset", namespace },
    spec: { replicas: 3, selector: { matchLabels: labels }, template, ...spec },
  };
}

export function modelServers(namespace, replicas, app = "llama") {
  const fromField = (name, fieldPath) => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  const container = {
    name: "vllm",
    image: MODEL_SERVER_IMAGE,
    env: [fromField("POD_NAME", "metadata.name"), fromField("POD_IP", "status.podIP")],
    readinessProbe: { httpGet: { path: "/health", port: 8000 } },
  };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: app, namespace },
    spec: {
      replicas,
      selector: { matchLabels: { app } },
      template: { metadata: { labels: { app } }, spec: { containers: [container] } },
    },
  };
}

/** Each condition as `Type=Status/Reason`, in the order stored. */
export function conditionsOf({ status }) {
  return status?.conditions.map(({ type, status, reason }) => `${type}=${status}/${reason}`);
}
