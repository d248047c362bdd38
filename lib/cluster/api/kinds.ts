import type { Kind, KubeObject } from "../kube/objects.ts";
import type { F5EPPStatus } from "./status.ts";

/** An F5EPP as read from a cluster or a file: nothing in its spec can be trusted until it is validated. */
export interface StoredF5EPP extends KubeObject {
  spec?: { poolRef?: { name?: string }; engine?: string; mode?: string; replicas?: number };
  status?: F5EPPStatus;
}

/** The fields of an InferencePool that this project reads. */
export interface InferencePool extends KubeObject {
  spec: {
    selector: { matchLabels: Record<string, string> };
    targetPorts: { number: number }[];
    endpointPickerRef?: {
      name: string;
      group?: string;
      kind?: string;
      port?: { number: number };
      failureMode?: string;
    };
  };
}

/** BNK's installation. Only the field that says where F5EPPs are reconciled is read. */
export interface CNEInstance extends KubeObject {
  spec?: { eppNamespaces?: string[] | null };
}

export const CNE_INSTANCE: Kind<CNEInstance> = {
  apiVersion: "k8s.f5.com/v1",
  kind: "CNEInstance",
  plural: "cneinstances",
  installAdvice: "only BIG-IP Next for Kubernetes has one",
};

export const F5EPP_KIND: Kind<StoredF5EPP> = {
  apiVersion: "inference.k8s.f5.com/v1alpha1",
  kind: "F5EPP",
  plural: "f5-epps",
  installAdvice: 'run "kubectl epp install --crds-only"',
};

export const INFERENCE_POOL: Kind<InferencePool> = {
  apiVersion: "inference.networking.k8s.io/v1",
  kind: "InferencePool",
  plural: "inferencepools",
  installAdvice: "install the CRDs of the Gateway API Inference Extension, v1.4.0",
};
