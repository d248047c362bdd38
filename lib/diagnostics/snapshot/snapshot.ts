import type { F5EPPSpec } from "../../cluster/api/f5epp.ts";
import type { CNEInstance, InferencePool, StoredF5EPP } from "../../cluster/api/kinds.ts";
import type { Attachment, InferenceModelRewrite, InferenceObjective } from "../../cluster/api/objectives.ts";
import type {
  ConfigMap,
  Deployment,
  Kind,
  KubeEvent,
  KubeObject,
  Pod,
  Service,
} from "../../cluster/kube/objects.ts";
import type { PoolSnapshot } from "../../controller/reconcile/snapshot.ts";
import type { Read } from "../../core/read.ts";
import type { Problem } from "../../core/schema/problem.ts";
import type { PickerReport } from "../../picker/report/report.ts";
import type { Workload } from "../workload/workload.ts";
import type { Inventory, Rejected } from "./inventory.ts";
import type {
  Claim,
  DestinationRule,
  Gateway,
  GatewayClass,
  HttpRoute,
  NetworkPolicy,
  Reference,
  ReferenceGrant,
} from "./kinds.ts";
import type { Probes } from "./probe-results.ts";
import type { RouteMatch } from "./routes.ts";
import type { SecretFacts } from "./secret-facts.ts";

/** A GET of a pod. `failed` is the pod's doing, such as a closed port or a 404; `unreadable` is not. */
export type PodRead<T> = Read<T, { state: "failed"; reason: string }>;

export interface PickerPod {
  pod: Pod;
  /** Tails, by container. Each line starts with its time. */
  logs: ReadonlyMap<string, Read<string>>;
  /** The tail of the picker's container before its latest restart. */
  previousLog: Read<string>;
  metrics: PodRead<string>;
  /** Only kubectl-epp's picker has one. */
  report: PodRead<PickerReport>;
}

export interface ServerPod {
  pod: Pod;
  workload: Workload | undefined;
  /** Only a few ready pods are asked, on the port that the picker scrapes. */
  metrics?: PodRead<string>;
}

export interface Parent {
  ref: Reference;
  gateway: Read<Gateway>;
  /** Where Gateways of that name are, if a ref without a namespace finds none. */
  elsewhere: readonly string[];
  gatewayClass: Read<GatewayClass>;
}

export interface AttachedRoute {
  route: HttpRoute;
  /** Where the gateway writes its verdict: the route, or the HTTPRoute that was made of an AIGatewayRoute. */
  attached: HttpRoute;
  parents: readonly Parent[];
}

/** What all pickers share. */
export interface Platform {
  source: Inventory["source"];
  now: Date;
  crd(kind: Kind): Read<KubeObject>;
  /** Those of every F5EPP that was read. */
  namespacesInUse: readonly string[];
  cneInstances: Read<readonly CNEInstance[]>;
  /** Deployments that run `kubectl-epp watch`. */
  controllers: Read<readonly Deployment[]>;
  /** Deployments named like BNK's controller. */
  f5Controllers: Read<readonly Deployment[]>;
  /** Deployments that run NGINX Gateway Fabric's controller. */
  nginxControllers: Read<readonly Deployment[]>;
  /** Deployments named like f5-cert-manager. */
  f5CertManagers: Read<readonly Deployment[]>;
  locate: Inventory["locate"];
}

/** Model servers, with the pool that selects them and the routes to it, whoever's picker it has. */
export interface ServingSnapshot extends Platform {
  namespace: string;
  /** Empty for model servers that no pool selects. Their `pool` is missing. */
  poolName: string;
  pool: Read<InferencePool>;
  /** These four are there only if an F5EPP names the pool. */
  epp?: StoredF5EPP;
  spec?: F5EPPSpec;
  scrapePort?: number;
  report?: PodRead<PickerReport>;
  /** Whose controller and picker these are. Files alone may not tell. */
  vendor: "kubectl-epp" | "f5" | "unknown";

  /** Pods and templates that the pool's selector matches. */
  serverPods: Read<readonly ServerPod[]>;
  workloads: Read<readonly Workload[]>;
  /** When the selector matches nothing: the pod or template that it comes closest to. */
  nearMiss: { object: KubeObject; labels: Record<string, string> } | undefined;

  /** Routes with a backend of the pool's name, whatever group and kind they give it. */
  routes: Read<readonly AttachedRoute[]>;
  /** Routes to a pool that this namespace does not have. */
  strayRoutes: readonly HttpRoute[];
  /** Of all the matches that take the same requests as this one, the one that gets them. */
  winnerOf(match: RouteMatch): RouteMatch;
  grants: Read<readonly ReferenceGrant[]>;
  destinationRules: Read<readonly DestinationRule[]>;

  /** These look in `namespace`. */
  configMap(name: string): Read<ConfigMap>;
  serviceNamed(name: string): Read<Service>;
  poolNamed(name: string): Read<InferencePool>;
}

/** All that is known about one F5EPP. It holds no Secret's value. */
export interface PickerSnapshot extends PoolSnapshot, ServingSnapshot {
  epp: StoredF5EPP;
  /** With its defaults. Fields that have `problems` are left out. */
  spec: F5EPPSpec;
  problems: readonly Problem[];
  /** Where the picker reads each pod's metrics. */
  scrapePort: number;

  deployment: Read<Deployment>;
  service: Read<Service>;
  /** The one that the picker mounts: generated, or named by `configMapRef`. */
  config: Read<ConfigMap>;
  /** Without those that are terminating or have ended. */
  pickerPods: Read<readonly PickerPod[]>;
  /** The active picker's. */
  report: PodRead<PickerReport>;
  /** Empty without --probe. */
  probes: Probes;

  networkPolicies: Read<readonly NetworkPolicy[]>;
  objectives: Read<readonly InferenceObjective[]>;
  rewrites: Read<readonly InferenceModelRewrite[]>;

  /** Only Secrets that the spec or the picker's pod names are read. */
  secret(name: string): Read<SecretFacts>;
  claim(name: string): Read<Claim>;
  /** Names of the pools that no F5EPP names. */
  unclaimedPools(): string[];
  /** Warnings, oldest first. */
  eventsOf(object: KubeObject): readonly KubeEvent[];
}

export function hasF5EPP(snapshot: ServingSnapshot): snapshot is PickerSnapshot {
  return snapshot.epp !== undefined;
}

/** What lies around the chosen pickers and belongs to none of them. */
export interface ClusterSnapshot extends Platform {
  /** Missing where the cluster does not serve the kind. */
  epps: Read<readonly StoredF5EPP[]>;
  /** Pools that no F5EPP names, each with the Service that it takes for its picker. */
  unclaimedPools: readonly { pool: InferencePool; service: Read<Service> }[];
  /** Objectives and rewrites that name neither a pool nor an F5EPP's pool, and the pool that they may mean. */
  orphans: Read<readonly { object: Attachment; meant: string | undefined }[]>;
  /** Those pools again, and the groups of model servers that no pool selects. */
  others: readonly ServingSnapshot[];
  rejected: readonly Rejected[];
  standalone: readonly KubeObject[];
  /** The one that was asked about, if not all were. */
  namespace: string | undefined;
  /** Pickers were chosen by name or label. */
  isNarrowed: boolean;
}
