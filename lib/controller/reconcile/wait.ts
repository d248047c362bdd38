import { F5EPP_KIND, type StoredF5EPP } from "../../cluster/api/kinds.ts";
import { FLUENT_BIT_CONTAINER } from "../../cluster/api/names.ts";
import type { KubeClient, Ref } from "../../cluster/kube/client.ts";
import { hasCode } from "../../cluster/kube/errors.ts";
import { DEPLOYMENT, isTrue, labelSelector, POD, type Pod } from "../../cluster/kube/objects.ts";
import { Invalid } from "../../core/failure.ts";
import { firstUnmet } from "./status.ts";

const POLL_MS = 250;
/** Longer tolerates a busy controller, but is slower to say that none is running. */
const FIRST_STATUS_TIMEOUT_MS = 15_000;
const IMAGE_FAILURES: readonly unknown[] = [
  "ErrImagePull",
  "ImagePullBackOff",
  "ErrImageNeverPull",
  "InvalidImageName",
];
/** Reasons that more waiting will not change. */
const TERMINAL_REASONS: readonly string[] = [
  "InvalidSpec",
  "PoolCRDMissing",
  "PoolAlreadyBound",
  "NameConflict",
  "ApplyFailed",
  "ConfigMapInvalid",
  "Stalled",
];

export type Assessment = { state: "available" } | { state: "waiting" | "failed"; detail: string };

export function assess(epp: StoredF5EPP, pods: readonly Pod[], waitedMs: number): Assessment {
  const { conditions, rollout } = epp.status ?? {};
  if (isTrue(conditions, "Available") && !rollout) return { state: "available" };
  const unmet = firstUnmet(epp.status) ?? (rollout && { reason: rollout.state, message: rollout.message });
  if (!unmet) {
    const detail = `no controller has reconciled it; run "kubectl epp watch -n ${epp.metadata.namespace}"`;
    return waitedMs < FIRST_STATUS_TIMEOUT_MS
      ? { state: "waiting", detail: "a controller has yet to see it" }
      : { state: "failed", detail };
  }

  for (const pod of pods) {
    const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
    for (const { name: container, image, state } of [...containerStatuses, ...initContainerStatuses]) {
      const reason = state?.waiting?.reason;
      if (IMAGE_FAILURES.includes(reason)) {
        const advice =
          container === FLUENT_BIT_CONTAINER
            ? "correct spec.fluentBit.image, or the controller's --fluent-bit-image"
            : "build it from deploy/Dockerfile and load it, or give the controller another --picker-image";
        return { state: "failed", detail: `the image ${image} cannot be pulled; ${advice}` };
      }
      if (reason === "CrashLoopBackOff") {
        const { namespace, name } = pod.metadata;
        return {
          state: "failed",
          detail: `its pod keeps crashing; see "kubectl logs -n ${namespace} ${name} --previous -c ${container}"`,
        };
      }
    }
  }
  return { state: TERMINAL_REASONS.includes(unmet.reason) ? "failed" : "waiting", detail: unmet.message };
}

/** Reports each new thing that it waits for, and gives up as soon as waiting is pointless. */
export async function waitUntilAvailable(
  client: KubeClient,
  ref: Ref,
  timeoutMs: number,
  onWaiting: (detail: string) => void,
): Promise<void> {
  const startedAt = performance.now();
  for (let reported: string | undefined; ; await Bun.sleep(POLL_MS)) {
    const epp = await client.get(F5EPP_KIND, ref);
    const waitedMs = performance.now() - startedAt;
    const assessment = assess(epp, await pickerPods(client, epp), waitedMs);
    if (assessment.state === "available") return;
    const { state, detail } = assessment;
    if (state === "failed") throw new Invalid(`F5EPP ${ref.name} was created, but ${detail}`);
    if (waitedMs > timeoutMs)
      throw new Invalid(`F5EPP ${ref.name} was created, but --timeout passed while ${detail}`);
    if (detail !== reported) onWaiting(detail);
    reported = detail;
  }
}

/** Found through the Deployment's own selector, so that it works under F5's controller too. */
async function pickerPods(
  client: KubeClient,
  { metadata: { namespace }, status }: StoredF5EPP,
): Promise<Pod[]> {
  const name = status?.refs?.deployment;
  if (!name) return [];
  try {
    const { matchLabels = {} } = (await client.get(DEPLOYMENT, { namespace, name })).spec.selector;
    return (await client.list(POD, { namespace, labelSelector: labelSelector(matchLabels) })).items;
  } catch (error) {
    // The pods only sharpen the message, so a user who may not read them can still wait.
    if (hasCode(error, 403, 404)) return [];
    throw error;
  }
}
