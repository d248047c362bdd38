import type { Deployment } from "../../../../cluster/kube/objects.ts";
import { itemsOf } from "../../../snapshot/inventory.ts";
import { isReady } from "../../../snapshot/servers.ts";
import type { PickerPod, PickerSnapshot } from "../../../snapshot/snapshot.ts";
import type { Check } from "../../check.ts";
import { type Fault, PASS, SKIP, unknown } from "../../check.ts";
import { on, type Shell, sh } from "../../shell.ts";

export function hasReadyPicker({ pickerPods }: PickerSnapshot): boolean {
  return itemsOf(pickerPods).some(({ pod }) => isReady(pod));
}

/** An outage unless another pod is serving, as during a rollout that is stuck. */
export function withImpact(snapshot: PickerSnapshot, fault: Fault): Fault {
  return hasReadyPicker(snapshot)
    ? { severity: "warning", consequence: "Another picker pod is ready and serving.", ...fault }
    : { consequence: "No picker pod is ready, so gateways get no answer.", ...fault };
}

/** A check's `run` that reports the first picker pod in which `find` sees a fault: replicas fail alike. */
export function inAnyPod(
  find: (picker: PickerPod, snapshot: PickerSnapshot) => Fault | undefined,
): Check["run"] {
  return (snapshot) => {
    const { source, pickerPods } = snapshot;
    if (source === "files") return SKIP;
    if (pickerPods.state !== "found") return unknown(pickerPods);
    for (const picker of pickerPods.object) {
      const fault = find(picker, snapshot);
      if (fault) return withImpact(snapshot, fault);
    }
    return pickerPods.object.length > 0 ? PASS : SKIP;
  };
}

/** For a picker that is down for no known reason. */
export function restartFix({ spec, pickerPods }: PickerSnapshot, deployment: Deployment): Shell[] {
  if (deployment.spec.replicas === 0) return [sh`${on(deployment, "scale")} --replicas=${spec.replicas}`];
  const pod = itemsOf(pickerPods)[0]?.pod;
  return pod
    ? [on(pod, "describe"), sh`${on(pod, "logs")} --all-containers --tail=50`]
    : [on(deployment, "describe")];
}
