// The kinds around a picker, with the fields that doctor and explain read.
import { CNE_INSTANCE, F5EPP_KIND, INFERENCE_POOL } from "../../cluster/api/kinds.ts";
import { ATTACHMENT_KINDS } from "../../cluster/api/objectives.ts";
import {
  CONFIG_MAP,
  type Condition,
  CRD,
  DEPLOYMENT,
  EVENT,
  type Kind,
  type KubeObject,
  POD,
  ROLE,
  ROLE_BINDING,
  SERVICE,
  SERVICE_ACCOUNT,
} from "../../cluster/kube/objects.ts";
import type { LabelSelector } from "../../core/labels.ts";
import { DEPLOYMENT_WORKLOAD, JOB, WORKLOAD_KINDS } from "../workload/kinds.ts";
import type { SecretObject } from "./secret-facts.ts";

export interface Reference {
  group?: string;
  kind?: string;
  namespace?: string;
  name: string;
  port?: number;
  sectionName?: string;
}

export interface RouteFilter {
  type: string;
  urlRewrite?: { path?: { type?: string; replacePrefixMatch?: string; replaceFullPath?: string } };
}

interface NamedValue {
  type?: string;
  name: string;
  value: string;
}

export interface RouteRule {
  matches?: {
    path?: { type?: string; value?: string };
    method?: string;
    headers?: NamedValue[];
    queryParams?: NamedValue[];
  }[];
  filters?: RouteFilter[];
  backendRefs?: (Reference & { weight?: number; filters?: RouteFilter[] })[];
  timeouts?: { request?: string };
}

/** An AIGatewayRoute has the same fields, as far as they are read. */
export interface HttpRoute extends KubeObject {
  spec?: {
    parentRefs?: Reference[];
    hostnames?: string[];
    rules?: RouteRule[];
  };
  status?: { parents?: { parentRef: Reference; conditions?: Condition[] }[] };
}

interface Listener {
  name: string;
  port?: number;
  protocol?: string;
  hostname?: string;
  allowedRoutes?: { namespaces?: { from?: string } };
}

export interface Gateway extends KubeObject {
  spec?: { gatewayClassName?: string; listeners?: Listener[] };
  status?: { conditions?: Condition[]; addresses?: { value: string }[] };
}

export interface GatewayClass extends KubeObject {
  spec?: { controllerName?: string };
}

export interface ReferenceGrant extends KubeObject {
  spec?: { from?: Partial<Reference>[]; to?: Partial<Reference>[] };
}

export interface PolicyRule {
  ports?: { port?: number | string; endPort?: number; protocol?: string }[];
  from?: PolicyPeer[];
  to?: PolicyPeer[];
}

export interface PolicyPeer {
  podSelector?: LabelSelector;
  namespaceSelector?: LabelSelector;
  ipBlock?: object;
}

export interface NetworkPolicy extends KubeObject {
  spec?: {
    podSelector?: LabelSelector;
    policyTypes?: string[];
    ingress?: PolicyRule[];
    egress?: PolicyRule[];
  };
}

export interface Claim extends KubeObject {
  status?: { phase?: string };
}

export interface DestinationRule extends KubeObject {
  spec?: { host?: string; trafficPolicy?: { tls?: { mode?: string; insecureSkipVerify?: boolean } } };
}

function kind<T extends KubeObject>(apiVersion: string, name: string, plural: string): Kind<T> {
  return { apiVersion, kind: name, plural };
}

const GATEWAY_API = "gateway.networking.k8s.io";

export const HTTP_ROUTE: Kind<HttpRoute> = kind(`${GATEWAY_API}/v1`, "HTTPRoute", "httproutes");
export const AI_GATEWAY_ROUTE: Kind<HttpRoute> = kind(
  "aigateway.envoyproxy.io/v1alpha1",
  "AIGatewayRoute",
  "aigatewayroutes",
);
export const GATEWAY: Kind<Gateway> = kind(`${GATEWAY_API}/v1`, "Gateway", "gateways");
export const GATEWAY_CLASS: Kind<GatewayClass> = kind(`${GATEWAY_API}/v1`, "GatewayClass", "gatewayclasses");
export const REFERENCE_GRANT: Kind<ReferenceGrant> = kind(
  `${GATEWAY_API}/v1beta1`,
  "ReferenceGrant",
  "referencegrants",
);
export const NETWORK_POLICY: Kind<NetworkPolicy> = kind(
  "networking.k8s.io/v1",
  "NetworkPolicy",
  "networkpolicies",
);
export const CLAIM: Kind<Claim> = kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
export const SECRET: Kind<SecretObject> = kind("v1", "Secret", "secrets");
export const DESTINATION_RULE: Kind<DestinationRule> = kind(
  "networking.istio.io/v1",
  "DestinationRule",
  "destinationrules",
);
/** Before v1.0.0 of the Inference Extension, pools were in another group. */
export const ALPHA_POOL: Kind = { ...INFERENCE_POOL, apiVersion: "inference.networking.x-k8s.io/v1alpha2" };

/** Only those in a picker's own namespace matter. */
export const LOCAL_KINDS: readonly Kind[] = [
  F5EPP_KIND,
  INFERENCE_POOL,
  ...ATTACHMENT_KINDS,
  POD,
  SERVICE,
  CONFIG_MAP,
  SERVICE_ACCOUNT,
  ROLE,
  ROLE_BINDING,
  CLAIM,
  NETWORK_POLICY,
  REFERENCE_GRANT,
  DESTINATION_RULE,
  EVENT,
  ...WORKLOAD_KINDS.filter((workload) => workload !== DEPLOYMENT_WORKLOAD && workload !== JOB),
];

/** These matter wherever they are. Deployments include the controllers of pickers and of gateways. */
export const CLUSTER_WIDE_KINDS: readonly Kind[] = [
  DEPLOYMENT,
  HTTP_ROUTE,
  AI_GATEWAY_ROUTE,
  GATEWAY,
  GATEWAY_CLASS,
  CNE_INSTANCE,
];

/** Jobs are read only from files. In a cluster, their pods show what still runs. */
export const ALL_KINDS: readonly Kind[] = [...LOCAL_KINDS, ...CLUSTER_WIDE_KINDS, CRD, JOB];

/** The CRDs that are read, each by name: a list of all would be large. */
export const DEFINED_KINDS: readonly Kind[] = [F5EPP_KIND, INFERENCE_POOL, ALPHA_POOL, ...ATTACHMENT_KINDS];

export const UNNAMESPACED_KINDS: readonly Kind[] = [GATEWAY_CLASS, CRD];
