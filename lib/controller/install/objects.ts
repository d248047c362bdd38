// What an installation consists of. deploy/chart renders the same objects.
import { f5eppCrd, signed } from "../../cluster/api/crd.ts";
import { APP_NAME, MANAGED_BY, MANAGER } from "../../cluster/api/names.ts";
import {
  type CustomResourceDefinition,
  DEPLOYMENT,
  groupOf,
  type Kind,
  type KubeObject,
  NAMESPACE,
  type PodTemplate,
  ROLE,
  ROLE_BINDING,
  type Role,
  SERVICE_ACCOUNT,
  typeMeta,
} from "../../cluster/kube/objects.ts";
import { networkFunctionCrds } from "../network-functions/crds.ts";
import { type ControllerName, controllersArgument } from "../reconcile/choices.ts";
import { ownContainer, POD_SECURITY } from "../render/container.ts";
import { type RenderOptions, renderArgs } from "../render/options.ts";
import { CONTROLLER_HTTP_PORT, CONTROLLER_NAME, INSTALLATION_LABEL } from "./names.ts";
import { rbacFor } from "./rbac.ts";

const CLUSTER_ROLE: Kind = { ...ROLE, kind: "ClusterRole", plural: "clusterroles" };
const CLUSTER_ROLE_BINDING: Kind = { ...ROLE, kind: "ClusterRoleBinding", plural: "clusterrolebindings" };

/** In the order of creation. */
export const CONTROLLER_KINDS: readonly Kind[] = [
  SERVICE_ACCOUNT,
  CLUSTER_ROLE,
  CLUSTER_ROLE_BINDING,
  ROLE,
  ROLE_BINDING,
  DEPLOYMENT,
];

export interface Installation {
  /** Where the controller runs. */
  namespace: string;
  /** What it watches. Undefined is the whole cluster. */
  namespaces?: readonly string[];
  controllers: readonly ControllerName[];
  image: string;
  imagePullSecrets: readonly string[];
  replicas: number;
  logLevel: string;
  takeOver: boolean;
  render: RenderOptions;
}

const CRDS: Record<ControllerName, () => CustomResourceDefinition[]> = {
  f5epp: () => [f5eppCrd()],
  networkfunctionreplicaset: () => networkFunctionCrds().map(signed),
};

export function crdsOf(controllers: readonly ControllerName[]): CustomResourceDefinition[] {
  return controllers.flatMap((name) => CRDS[name]());
}

export function namespaceObject(name: string): KubeObject {
  return { ...typeMeta(NAMESPACE), metadata: { name } };
}

export function controllerObjects(installation: Installation): KubeObject[] {
  const { namespace: home, namespaces, controllers, replicas } = installation;
  const labels = { [APP_NAME]: MANAGER, [MANAGED_BY]: MANAGER, [INSTALLATION_LABEL]: home };
  const object = (kind: Kind, name: string, namespace: string | undefined, content = {}): KubeObject => ({
    ...typeMeta(kind),
    metadata: { name, ...(namespace && { namespace }), labels },
    ...content,
  });

  function grant(rules: Role["rules"], name: string, namespace?: string): KubeObject[] {
    const [role, binding] = namespace ? [ROLE, ROLE_BINDING] : [CLUSTER_ROLE, CLUSTER_ROLE_BINDING];
    const roleRef = { apiGroup: groupOf(role), kind: role.kind, name };
    const subjects = [{ kind: SERVICE_ACCOUNT.kind, name: CONTROLLER_NAME, namespace: home }];
    if (rules.length === 0) return [];
    return [
      object(role, name, namespace, { rules }),
      object(binding, name, namespace, { roleRef, subjects }),
    ];
  }

  const { cluster, watched, election } = rbacFor(controllers);
  // Outside its own namespace an installation may meet another.
  const qualified = `${CONTROLLER_NAME}:${home}`;
  const selector = { [APP_NAME]: MANAGER, "app.kubernetes.io/component": "controller" };
  return [
    object(SERVICE_ACCOUNT, CONTROLLER_NAME, home),
    ...grant(namespaces ? cluster : [...cluster, ...watched], qualified),
    ...(namespaces ?? []).flatMap((namespace) => grant(watched, qualified, namespace)),
    ...grant(election, CONTROLLER_NAME, home),
    object(DEPLOYMENT, CONTROLLER_NAME, home, {
      spec: {
        replicas,
        selector: { matchLabels: selector },
        template: { metadata: { labels: selector }, spec: podSpec(installation) },
      },
    }),
  ];
}

function podSpec(installation: Installation): PodTemplate["spec"] {
  const { image, imagePullSecrets } = installation;
  const probe = (path: string, periodSeconds: number) => ({
    httpGet: { path, port: "http-metrics" },
    periodSeconds,
    timeoutSeconds: 5,
  });
  const container = ownContainer({
    name: "controller",
    image,
    args: watchArgs(installation),
    ports: [{ name: "http-metrics", containerPort: CONTROLLER_HTTP_PORT }],
    readinessProbe: probe("/readyz", 5),
    livenessProbe: probe("/healthz", 20),
    resources: { requests: { cpu: "50m", memory: "256Mi" } },
  });
  return {
    serviceAccountName: CONTROLLER_NAME,
    enableServiceLinks: false,
    securityContext: POD_SECURITY,
    ...(imagePullSecrets.length > 0 && { imagePullSecrets: imagePullSecrets.map((name) => ({ name })) }),
    containers: [container],
  };
}

function watchArgs({ namespaces, controllers, logLevel, takeOver, render }: Installation): string[] {
  const chosen = controllersArgument(controllers);
  return [
    "watch",
    namespaces ? `--namespaces=${namespaces.join()}` : "--all-namespaces",
    // Even one replica overlaps with its successor during a rollout.
    "--leader-elect",
    `--http-port=${CONTROLLER_HTTP_PORT}`,
    ...(chosen ? [`--controllers=${chosen}`] : []),
    ...(logLevel === "info" ? [] : [`--log-level=${logLevel}`]),
    ...(takeOver ? ["--take-over"] : []),
    ...renderArgs(render),
  ];
}
