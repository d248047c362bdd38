// What every pod that this project renders has in common.
import type { Container, Pod } from "../../cluster/kube/objects.ts";

export type PodSpec = Pod["spec"];
type EnvVar = NonNullable<Container["env"]>[number];

/** One feature's share of the picker's pod. */
export interface PodPart {
  /** Added to the picker's own container. */
  picker?: Pick<Container, "args" | "env" | "volumeMounts">;
  containers?: Container[];
  initContainers?: Container[];
  volumes?: PodSpec["volumes"];
  annotations?: Record<string, string>;
}

export const NON_ROOT_ID = 65532;

/** With `withSecurityContext`, this meets the `restricted` Pod Security Standard. The image names the user. */
export const POD_SECURITY: PodSpec["securityContext"] = {
  runAsNonRoot: true,
  seccompProfile: { type: "RuntimeDefault" },
};

export function withSecurityContext(container: Container): Container {
  const securityContext = {
    allowPrivilegeEscalation: false,
    readOnlyRootFilesystem: true,
    capabilities: { drop: ["ALL"] },
  };
  return { ...container, securityContext };
}

/** A container that runs one of this program's commands. */
export function ownContainer({ name, image, ...rest }: Container): Container {
  return withSecurityContext({
    name,
    image,
    imagePullPolicy: "IfNotPresent",
    command: ["kubectl-epp"],
    ...rest,
  });
}

/** Tells the program its container's memory request, from which it derives its limits. */
export const MEMORY_ENV: EnvVar = {
  name: "EPP_MEMORY",
  valueFrom: { resourceFieldRef: { resource: "requests.memory" } },
};

export function fromField(name: string, fieldPath: string): EnvVar {
  return { name, valueFrom: { fieldRef: { fieldPath } } };
}
