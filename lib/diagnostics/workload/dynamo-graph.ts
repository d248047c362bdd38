// The pods that Dynamo's operator makes of a DynamoGraphDeployment, in its v1alpha1 and v1beta1 forms.
import type { Container, KubeObject, PodTemplate } from "../../cluster/kube/objects.ts";
import type { Labels } from "../../core/labels.ts";
import type { Path } from "../../core/schema/problem.ts";
import { UNKNOWN_TEXT } from "./environment.ts";
import { containersAt, type Workload, type WorkloadKind, withLabels } from "./workload.ts";

type Variables = NonNullable<Container["env"]>;
type PodSpec = NonNullable<PodTemplate["spec"]>;

/** An entry of v1beta1's `components`. */
interface Component {
  name: string;
  type?: string;
  replicas?: number;
  podTemplate?: PodTemplate;
  /** The name of one of the containers. */
  frontendSidecar?: string;
}

/** An entry of v1alpha1's `services`. */
interface GraphService {
  componentType?: string;
  subComponentType?: string;
  replicas?: number;
  envs?: Variables;
  envFromSecret?: string;
  labels?: Labels;
  extraPodMetadata?: { labels?: Labels };
  extraPodSpec?: Partial<PodSpec> & { mainContainer?: Partial<Container> };
  frontendSidecar?: Partial<Container> & { envs?: Variables };
}

interface Graph extends KubeObject {
  spec?: {
    env?: Variables;
    envs?: Variables;
    components?: Component[];
    services?: Record<string, GraphService>;
  };
}

const PREFIX = "nvidia.com/dynamo";
const MAIN = "main";
const SIDECAR = "sidecar-frontend";
const SYSTEM_PORT = 9090;
const WORKER_TYPES = new Set(["worker", "prefill", "decode"]);

export const DYNAMO_GRAPH: WorkloadKind = {
  apiVersion: "nvidia.com/v1alpha1",
  kind: "DynamoGraphDeployment",
  plural: "dynamographdeployments",
  shortName: "dgd",
  workloadsOf: (graph: Graph) => [
    ...(graph.spec?.components ?? []).map((component, index) => {
      const path = ["spec", "components", index];
      const overrides = containersAt(component.podTemplate?.spec, [...path, "podTemplate", "spec"]);
      return { ...predict(graph, component, path), overrides };
    }),
    ...Object.entries(graph.spec?.services ?? {}).map(([name, service]) => {
      const path = ["spec", "services", name];
      const container = service.extraPodSpec?.mainContainer;
      const overrides = container && {
        [MAIN]: { path: [...path, "extraPodSpec", "mainContainer"], container },
      };
      return { ...predict(graph, asComponent(name, service), path), overrides };
    }),
  ],
};

function asComponent(name: string, service: GraphService): Component {
  const { envs = [], envFromSecret, subComponentType, frontendSidecar: sidecar } = service;
  const { mainContainer: main = {}, containers = [], ...pod } = service.extraPodSpec ?? {};
  const envFrom = [
    ...(envFromSecret ? [{ secretRef: { name: envFromSecret } }] : []),
    ...(main.envFrom ?? []),
  ];
  const labels = {
    ...service.labels,
    ...service.extraPodMetadata?.labels,
    ...(subComponentType && { [`${PREFIX}-sub-component-type`]: subComponentType }),
  };
  const own = [
    { ...main, name: MAIN, env: [...envs, ...(main.env ?? [])], envFrom },
    ...(sidecar ? [{ ...sidecar, name: SIDECAR, env: sidecar.envs }] : []),
  ];
  return {
    name,
    type: service.componentType,
    replicas: service.replicas,
    frontendSidecar: sidecar && SIDECAR,
    podTemplate: { metadata: { labels }, spec: { ...pod, containers: [...own, ...containers] } },
  };
}

function predict(graph: Graph, component: Component, path: Path): Workload {
  const { name, type = "", podTemplate, frontendSidecar } = component;
  const isWorker = WORKER_TYPES.has(type);
  const discovery = graph.metadata.annotations?.[`${PREFIX}-discovery-backend`] ?? "kubernetes";
  const shared = [
    { name: "DYN_DISCOVERY_BACKEND", value: discovery },
    // The operator's own configuration decides these.
    ...["DYN_NAMESPACE", "NATS_SERVER", "ETCD_ENDPOINTS"].map((each) => ({
      name: each,
      value: UNKNOWN_TEXT,
    })),
    ...(graph.spec?.env ?? graph.spec?.envs ?? []),
  ];

  function complete(container: Container): Container {
    const isMain = container.name === MAIN;
    if (!isMain && container.name !== frontendSidecar) return container;
    const own = container.env ?? [];
    const { command, args } = container;
    if (!isMain || type === "frontend")
      return {
        ...container,
        command: command ?? ["python3"],
        args: args ?? (command ? [] : ["-m", "dynamo.frontend"]),
        env: [...shared, ...own],
      };
    if (!isWorker) return { ...container, env: [...shared, ...own] };
    return {
      readinessProbe: { httpGet: { path: "/health", port: SYSTEM_PORT } },
      ...container,
      command: command ?? (args?.[0]?.includes(" ") ? ["sh", "-c"] : undefined),
      env: [{ name: "DYN_SYSTEM_PORT", value: String(SYSTEM_PORT) }, ...shared, ...own],
    };
  }

  const identity = {
    [`${PREFIX}-graph-deployment-name`]: graph.metadata.name,
    [`${PREFIX}-component`]: name,
  };
  const labels = {
    ...identity,
    ...(type && { [`${PREFIX}-component-type`]: type }),
    ...(isWorker && { [`${PREFIX}-component-class`]: "worker" }),
  };
  const spec = {
    ...podTemplate?.spec,
    containers: (podTemplate?.spec?.containers ?? [{ name: MAIN }]).map(complete),
  };
  return {
    object: graph,
    part: name,
    template: withLabels({ ...podTemplate, spec }, labels),
    path,
    replicas: component.replicas,
    identity,
    mayHave: (key) => /^(nvidia\.com|grove\.io)\//.test(key) && !key.includes("-component"),
    isPredicted: true,
  };
}
