import { labelSelector } from "../../../../cluster/kube/objects.ts";
import { type Labels, selects } from "../../../../core/labels.ts";
import { count, excerpt } from "../../../../core/words.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { statusesOf } from "../../../snapshot/picker-pods.ts";
import { isReady } from "../../../snapshot/servers.ts";
import type { ServerPod } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, type ServingCheck, SKIP, specPath, unknown } from "../../check.ts";
import { byHand, editByHand, kubectl, on, setField, sh } from "../../shell.ts";

const SELECTOR = specPath("selector.matchLabels");

export const selectorMatches: ServingCheck = {
  code: "EPP220",
  severity: "error",
  claim: "The pool's selector matches model servers",
  explanation:
    "No pod and no workload in the pool's namespace has all of its labels, so every request gets 503. The finding shows the labels that come closest. A selector matches the labels of pods, not those of their Deployment. In files this is only raised when some workload there nearly matches.",
  run({ pool, serverPods, workloads, nearMiss, source, namespace }) {
    if (pool.state !== "found") return unknown(pool);
    if (itemsOf(serverPods).length + itemsOf(workloads).length > 0) return PASS;
    if (serverPods.state !== "found" && !(source === "files" && nearMiss)) return unknown(serverPods);
    const wanted = pool.object.spec.selector.matchLabels;
    const sameKeys = Object.entries(nearMiss?.labels ?? {}).filter(([key]) => Object.hasOwn(wanted, key));
    const closest =
      sameKeys.length > 0
        ? Object.fromEntries(sameKeys)
        : nearMiss?.object.kind === "Pod"
          ? undefined
          : nearMiss?.labels;
    return {
      object: pool.object,
      path: SELECTOR,
      severity: source === "files" ? "warning" : "error",
      message: `The pool's selector matches ${source === "files" ? "nothing in the files" : "no pod, so every request gets 503"}`,
      evidence: [
        `it asks for ${labelSelector(wanted)}`,
        ...(nearMiss
          ? [
              `the closest is ${nearMiss.object.kind} ${nearMiss.object.metadata.name}, with ${labelSelector(nearMiss.labels)}`,
            ]
          : []),
      ],
      fix: closest
        ? [byHand("If those are the model servers:"), setField(pool.object, SELECTOR, closest)]
        : [
            byHand("Deploy the model servers, or select labels that they have:"),
            sh`${kubectl(namespace)} get pods --show-labels`,
          ],
    };
  },
};

function whyUnready({ pod }: ServerPod): string {
  const waiting = statusesOf(pod).find(({ state }) => state?.waiting)?.state?.waiting?.reason;
  const unscheduled = pod.status?.conditions?.find(
    ({ type, status }) => type === "PodScheduled" && status === "False",
  )?.message;
  return `${pod.metadata.name}: ${excerpt(unscheduled ?? waiting ?? `${pod.status?.phase ?? "Pending"}, and not ready`)}`;
}

export const serversReady: ServingCheck = {
  code: "EPP221",
  severity: "error",
  claim: "The pool has a ready model server",
  explanation:
    "The selector is right, but none of the pods is ready, so every request gets 503. A large model can take many minutes to load. Workloads that are scaled to 0 make this a warning, since an autoscaler may have done it.",
  run({ pool, serverPods, workloads, source }) {
    if (source === "files") return SKIP;
    if (serverPods.state !== "found") return unknown(serverPods);
    const pods = serverPods.object;
    if (pods.some(({ pod }) => isReady(pod))) return PASS;
    const [workload] = itemsOf(workloads);
    const fault = { object: objectOf(pool), message: "No model server is ready, so every request gets 503" };
    if (pods[0]) {
      const evidence = [`the pool has ${count(pods.length, "pod")}`, ...pods.slice(0, 2).map(whyUnready)];
      return {
        ...fault,
        evidence,
        fix: [byHand("Wait if the model is still loading. Otherwise:"), on(pods[0].pod, "describe")],
      };
    }
    if (!workload) return SKIP;
    const { object } = workload;
    const isOff = itemsOf(workloads).every(({ replicas }) => replicas === 0);
    return {
      ...fault,
      object,
      severity: isOff ? "warning" : "error",
      evidence: [`${object.kind} ${object.metadata.name} ${isOff ? "is scaled to 0" : "has no pods"}`],
      fix: [isOff ? sh`${on(object, "scale")} --replicas=1` : on(object, "describe")],
    };
  },
};

export const pickerOutsidePool: Check = {
  code: "EPP222",
  severity: "error",
  claim: "The pool's selector leaves out the picker",
  explanation:
    "The picker's own pods have every label that the pool selects, usually because a label for the whole application was added through spec.podTemplate. The picker then counts itself as a model server, and requests sent there fail.",
  run({ pool, deployment, spec }) {
    if (pool.state !== "found") return unknown(pool);
    const template =
      objectOf(deployment)?.spec.template ??
      (spec.podTemplate as { metadata?: { labels?: Labels } } | undefined);
    const { matchLabels } = pool.object.spec.selector;
    if (!template?.metadata?.labels || !selects({ matchLabels }, template.metadata.labels)) return PASS;
    return {
      object: pool.object,
      path: SELECTOR,
      message: "The pool's selector also matches the picker, so some requests are sent to it and fail",
      evidence: [`the picker's pods have ${labelSelector(matchLabels)}`],
      fix: editByHand(pool.object, "Select a label that only the model servers have."),
    };
  },
};
