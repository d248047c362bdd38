import type { Deployment } from "../../../kube/objects.ts";
import type { Gathered, PickerPod } from "../../../snapshot/gathered.ts";
import { itemsOf } from "../../../snapshot/inventory.ts";
import { isReady } from "../../../snapshot/servers.ts";
import { type Fault, PASS, SKIP, unknown, type Verdict } from "../../check.ts";
import { on, type Shell, sh } from "../../shell.ts";

export function hasReadyPicker({ pickerPods }: Gathered): boolean {
  return itemsOf(pickerPods).some(({ pod }) => isReady(pod));
}

/** An outage unless another pod is serving, as during a rollout that is stuck. */
export function withImpact(gathered: Gathered, fault: Fault): Fault {
  return hasReadyPicker(gathered)
    ? { severity: "warning", consequence: "Another picker pod is ready and serving.", ...fault }
    : { consequence: "No picker pod is ready, so gateways get no answer.", ...fault };
}

/** A check's `run` that reports the first picker pod in which `find` sees a fault: replicas fail alike. */
export function inAnyPod(
  find: (picker: PickerPod, gathered: Gathered) => Fault | undefined,
): (gathered: Gathered) => Verdict {
  return (gathered) => {
    const { source, pickerPods } = gathered;
    if (source === "files") return SKIP;
    if (pickerPods.state !== "found") return unknown(pickerPods);
    for (const picker of pickerPods.object) {
      const fault = find(picker, gathered);
      if (fault) return withImpact(gathered, fault);
    }
    return pickerPods.object.length > 0 ? PASS : SKIP;
  };
}

/** For a picker that is down for no known reason. */
export function revive({ spec, pickerPods }: Gathered, deployment: Deployment): Shell[] {
  if (deployment.spec.replicas === 0) return [sh`${on(deployment, "scale")} --replicas=${spec.replicas}`];
  const pod = itemsOf(pickerPods)[0]?.pod;
  return pod
    ? [on(pod, "describe"), sh`${on(pod, "logs")} --all-containers --tail=50`]
    : [on(deployment, "describe")];
}
