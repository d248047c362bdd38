// The Kubernetes objects that would stand around the simulated pool, for doctor and explain to read.
import { f5eppCrd } from "../../cluster/api/crd.ts";
import { F5EPP_KIND, INFERENCE_POOL, type StoredF5EPP } from "../../cluster/api/kinds.ts";
import {
  type Container,
  CRD,
  crdNameOf,
  DEPLOYMENT,
  type Deployment,
  type KubeObject,
  POD,
  type Pod,
  typeMeta,
} from "../../cluster/kube/objects.ts";
import { nextStatus } from "../../controller/reconcile/status.ts";
import { renderF5EPP } from "../../controller/render/children.ts";
import { formatProblem } from "../../core/schema/problem.ts";
import { DEFAULT_PICKER_IMAGE } from "../../core/version.ts";
import { poolFor } from "../../diagnostics/create/manifests.ts";
import { routeFor } from "../../diagnostics/create/route.ts";
import { networkPolicyFor } from "../../diagnostics/doctor/checks/wiring/picker-policy.ts";
import { GATEWAY, GATEWAY_CLASS } from "../../diagnostics/snapshot/kinds.ts";
import { SIMULATED_MODEL } from "../simulator/pod.ts";

export const DEMO = {
  namespace: "llm",
  name: "chat",
  pool: "llama",
  tokenizer: "demo/simulated",
  secret: "hf",
} as const;

const { namespace } = DEMO;
const KV_EVENTS = {
  enable_kv_cache_events: true,
  publisher: "zmq",
  endpoint: "tcp://*:20080",
  replay_endpoint: "tcp://*:20081",
};

const SERVER: Container = {
  name: "vllm",
  image: "vllm/vllm-openai",
  args: [
    `--model=${DEMO.tokenizer}`,
    `--served-model-name=${SIMULATED_MODEL}`,
    "--block-size=16",
    `--kv-events-config=${JSON.stringify(KV_EVENTS)}`,
  ],
  ports: [{ containerPort: 8000 }],
  readinessProbe: { httpGet: { path: "/health", port: 8000 } },
};

export interface DemoInstallation {
  objects: KubeObject[];
  picker: Deployment;
}

/** Everything but the picker's pod, which is replaced whenever the picker restarts. */
export function installation(serverNames: readonly string[], now: Date): DemoInstallation {
  const spec = {
    poolRef: { name: DEMO.pool },
    engine: "vllm",
    tokenizer: { name: DEMO.tokenizer, hfTokenSecret: { name: DEMO.secret } },
  };
  const metadata = {
    namespace,
    name: DEMO.name,
    uid: DEMO.name,
    generation: 1,
    creationTimestamp: now.toISOString(),
  };
  const epp: StoredF5EPP = { ...typeMeta(F5EPP_KIND), metadata, spec };
  const rendered = renderF5EPP(epp, { pickerImage: DEFAULT_PICKER_IMAGE });
  if (!rendered.ok) throw new Error(rendered.problems.map(formatProblem).join("\n"));
  const { children } = rendered.value;
  const picker = children.find(({ kind }) => kind === DEPLOYMENT.kind) as Deployment;
  picker.status = { replicas: 1, readyReplicas: 1 };
  epp.status = nextStatus(epp, { rendered: rendered.value }, picker, now);

  const servers = deployment(DEMO.pool, SERVER, serverNames.length);
  const controller = deployment(
    "kubectl-epp",
    { name: "controller", image: DEFAULT_PICKER_IMAGE, args: ["watch", "-A"] },
    1,
  );
  const pods = serverNames.map((name) => demoPod(servers, name, now));
  const poolCrd = {
    ...typeMeta(CRD),
    metadata: { name: crdNameOf(INFERENCE_POOL) },
    spec: { versions: [{ name: "v1", served: true }] },
  };
  return {
    picker,
    objects: [f5eppCrd(), poolCrd, controller, epp, ...children, servers, ...pods, ...wiring()],
  };
}

function wiring(): KubeObject[] {
  const met = (...types: string[]): object[] => types.map((type) => ({ type, status: "True" }));
  const pool = poolFor({ namespace, name: DEMO.pool }, { selector: { app: DEMO.pool }, targetPort: 8000 });
  const parentRef = { namespace, name: "edge" };
  const route = {
    ...routeFor(pool, { gateway: parentRef }),
    status: { parents: [{ parentRef, conditions: met("Accepted", "ResolvedRefs") }] },
  };
  const gateway = {
    ...typeMeta(GATEWAY),
    metadata: parentRef,
    spec: { gatewayClassName: "simulated", listeners: [{ name: "http", port: 80, protocol: "HTTP" }] },
    status: { conditions: met("Accepted", "Programmed") },
  };
  const gatewayClass = {
    ...typeMeta(GATEWAY_CLASS),
    metadata: { name: "simulated" },
    spec: { controllerName: "example.com/simulated" },
  };
  return [pool, route, gateway, gatewayClass, networkPolicyFor(pool.metadata, parentRef)];
}

function deployment(name: string, container: Container, replicas: number): Deployment {
  const labels = { app: name };
  return {
    ...typeMeta(DEPLOYMENT),
    metadata: { namespace, name },
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
    },
    status: { replicas, readyReplicas: replicas },
  };
}

export function demoPod({ metadata, spec: { template } }: Deployment, name: string, started: Date): Pod {
  const { spec = { containers: [] } } = template;
  const startedAt = started.toISOString();
  const owner = {
    apiVersion: "apps/v1",
    kind: "ReplicaSet",
    name: metadata.name,
    uid: metadata.name,
    controller: true,
  };
  return {
    ...typeMeta(POD),
    metadata: {
      ...template.metadata,
      namespace,
      name,
      ownerReferences: [owner],
      creationTimestamp: startedAt,
    } as Pod["metadata"],
    spec,
    status: {
      phase: "Running",
      podIP: "127.0.0.1",
      conditions: [{ type: "Ready", status: "True" }],
      containerStatuses: spec.containers.map(({ name, image = "" }) => ({
        name,
        image,
        ready: true,
        state: { running: { startedAt } },
      })),
    },
  };
}
