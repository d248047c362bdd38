// Objects as they are on the wire. The client library's own top-level types hold Dates, which JSON does not.
import type {
  RbacV1Subject,
  V1DeploymentSpec,
  V1OwnerReference,
  V1PodSpec,
  V1PolicyRule,
  V1RoleRef,
  V1ServiceSpec,
} from "@kubernetes/client-node";

export type { V1Container as Container, V1PodTemplateSpec as PodTemplate } from "@kubernetes/client-node";

interface ManagedFields {
  manager?: string;
  operation?: string;
  subresource?: string;
  time?: string;
  fieldsV1?: FieldSet;
}

/** The tree of `f:name`, `k:{key}` and `v:value` entries that says which fields a manager owns. */
export interface FieldSet {
  [entry: string]: FieldSet;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: V1OwnerReference[];
  managedFields?: ManagedFields[];
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

export interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
}

export interface Service extends KubeObject {
  spec: V1ServiceSpec;
}

export interface Role extends KubeObject {
  rules: V1PolicyRule[];
}

export interface RoleBinding extends KubeObject {
  roleRef: V1RoleRef;
  subjects: RbacV1Subject[];
}

export interface Deployment extends KubeObject {
  spec: V1DeploymentSpec;
  status?: {
    replicas?: number;
    readyReplicas?: number;
    updatedReplicas?: number;
    observedGeneration?: number;
    conditions?: Condition[];
  };
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
}

interface ContainerState {
  waiting?: { reason?: string; message?: string };
  running?: { startedAt?: string };
  terminated?: { reason?: string; message?: string; exitCode?: number; finishedAt?: string };
}

export interface ContainerStatus {
  name: string;
  image: string;
  ready?: boolean;
  restartCount?: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

export interface Pod extends KubeObject {
  spec: V1PodSpec;
  status?: {
    phase?: string;
    podIP?: string;
    conditions?: Condition[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export interface CustomResourceDefinition extends KubeObject {
  spec: object;
  status?: { conditions?: Condition[] | null };
}

export interface Lease extends KubeObject {
  spec: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export interface KubeEvent extends KubeObject {
  involvedObject: { apiVersion?: string; kind?: string; namespace?: string; name?: string; uid?: string };
  type?: "Normal" | "Warning";
  reason?: string;
  message?: string;
  count?: number;
  firstTimestamp?: string | null;
  lastTimestamp?: string | null;
  /** Set in place of the two timestamps by writers that use the newer API. */
  eventTime?: string | null;
  source?: { component?: string };
  reportingComponent?: string;
}

/** Where a kind of object lives in the API. */
export interface Kind<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  /** For a custom resource: what to do when the cluster does not have its CRD. */
  installAdvice?: string;
  /** Never set. It carries the object's type to the client's methods. */
  readonly _type?: T;
}

export const CONFIG_MAP: Kind<ConfigMap> = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps" };
export const NAMESPACE: Kind = { apiVersion: "v1", kind: "Namespace", plural: "namespaces" };
export const POD: Kind<Pod> = { apiVersion: "v1", kind: "Pod", plural: "pods" };
export const SERVICE: Kind<Service> = { apiVersion: "v1", kind: "Service", plural: "services" };
export const SERVICE_ACCOUNT: Kind = { apiVersion: "v1", kind: "ServiceAccount", plural: "serviceaccounts" };
export const EVENT: Kind<KubeEvent> = { apiVersion: "v1", kind: "Event", plural: "events" };
export const LEASE: Kind<Lease> = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", plural: "leases" };
export const DEPLOYMENT: Kind<Deployment> = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  plural: "deployments",
};
export const ROLE: Kind<Role> = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role", plural: "roles" };
export const ROLE_BINDING: Kind<RoleBinding> = {
  apiVersion: ROLE.apiVersion,
  kind: "RoleBinding",
  plural: "rolebindings",
};
export const CRD: Kind<CustomResourceDefinition> = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
};

export function typeMeta({ apiVersion, kind }: Kind): Omit<KubeObject, "metadata"> {
  return { apiVersion, kind };
}

/** The API group; empty for the core one. */
export function groupOf({ apiVersion }: { apiVersion: string }): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

export function crdNameOf(kind: Kind): string {
  return `${kind.plural}.${groupOf(kind)}`;
}

/** The name that kubectl prints, such as `deployment.apps/llama-epp`. */
export function displayName(object: KubeObject): string {
  const group = groupOf(object);
  return `${object.kind.toLowerCase()}${group && `.${group}`}/${object.metadata.name}`;
}

export function keyOf({ namespace = "", name }: Pick<ObjectMeta, "name" | "namespace">): string {
  return `${namespace}/${name}`;
}

export function refOf(key: string): Pick<ObjectMeta, "name" | "namespace"> {
  const [namespace, name = ""] = key.split("/");
  return { namespace, name };
}

export function controllerOf(object: KubeObject): V1OwnerReference | undefined {
  return object.metadata.ownerReferences?.find((owner) => owner.controller);
}

export function isTrue(conditions: readonly Condition[] | null | undefined, type: string): boolean {
  return conditions?.some((condition) => condition.type === type && condition.status === "True") ?? false;
}

export function labelSelector(labels: Record<string, string>): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(",");
}
