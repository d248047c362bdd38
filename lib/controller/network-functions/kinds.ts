import type { Kind, KubeObject, ObjectMeta } from "../../cluster/kube/objects.ts";
import type { FunctionSpec, FunctionStatus, SetSpec, SetStatus } from "./schema.ts";

export interface NetworkFunction extends KubeObject {
  metadata: ObjectMeta & { generateName?: string; finalizers?: string[] };
  spec: FunctionSpec;
  status?: FunctionStatus;
}

/** As stored. Loom's own CRD checks less than ours, so the selector may still be one that is refused. */
export interface NetworkFunctionReplicaSet extends KubeObject {
  spec: SetSpec;
  status?: SetStatus;
}

const installAdvice = 'run "kubectl epp install --crds-only --controllers networkfunctionreplicaset"';

export const NETWORK_FUNCTION: Kind<NetworkFunction> = {
  apiVersion: "core.loom.io/v1alpha1",
  kind: "NetworkFunction",
  plural: "networkfunctions",
  installAdvice,
};

export const NETWORK_FUNCTION_SET: Kind<NetworkFunctionReplicaSet> = {
  apiVersion: "scheduling.loom.io/v1alpha1",
  kind: "NetworkFunctionReplicaSet",
  plural: "networkfunctionreplicasets",
  installAdvice,
};
