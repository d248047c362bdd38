import type { ContainerStatus, Pod } from "../../../../cluster/kube/objects.ts";
import { firstUnmet } from "../../../../controller/reconcile/status.ts";
import { age } from "../../../../core/duration.ts";
import { count, excerpt } from "../../../../core/words.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import {
  containersOf,
  fluentBitContainer,
  pickerContainer,
  statusesOf,
} from "../../../snapshot/picker-pods.ts";
import { isReady } from "../../../snapshot/servers.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, SKIP, unknown } from "../../check.ts";
import { byHand, editByHand, on, patch, type Shell, sh } from "../../shell.ts";
import { hasReadyPicker, inAnyPod, restartFix } from "./pod-faults.ts";

/** How long an exit counts against a ready container. Longer catches slower crash loops, and clears later. */
const RECENT_MS = 3_600_000;

/** What keeps a picker that has a container from getting going. */
const STARTUP_CAUSES = [
  "EPP102",
  "EPP111",
  "EPP120",
  "EPP122",
  "EPP123",
  "EPP601",
  "EPP602",
  "EPP604",
  "EPP606",
];

function recentEnd(
  { ready, state, lastState }: ContainerStatus,
  now: Date,
): NonNullable<typeof state>["terminated"] {
  const end = state?.terminated ?? lastState?.terminated;
  return !ready || now.getTime() - Date.parse(end?.finishedAt ?? "") < RECENT_MS ? end : undefined;
}

function moreMemory(
  { epp }: PickerSnapshot,
  pod: Pod,
  container: string,
  limit: string | undefined,
): Shell[] {
  const [, amount, unit] = /^([\d.]+)([A-Za-z]*)$/.exec(limit ?? "") ?? [];
  if (!amount)
    return editByHand(
      epp,
      "The container has no limit, so its node ran out. Give it a larger memory request in spec.podTemplate:",
    );
  const resources = { limits: { memory: `${2 * Number(amount)}${unit}` } };
  if (container === fluentBitContainer(pod.spec)?.name)
    return [patch(epp, { spec: { fluentBit: { resources } } })];
  // A merge patch replaces the list, so it repeats the user's own containers.
  const { podTemplate } = (epp.spec ?? {}) as { podTemplate?: { spec?: Partial<Pod["spec"]> } };
  const given = podTemplate?.spec?.containers ?? [];
  const containers = (
    given.some(({ name }) => name === container) ? given : [...given, { name: container }]
  ).map((each) =>
    each.name === container
      ? {
          ...each,
          resources: { ...each.resources, limits: { ...each.resources?.limits, ...resources.limits } },
        }
      : each,
  );
  // A variable's value may be a credential, which a fix must not repeat.
  if (given.some(({ env, args }) => args || env?.some(({ value }) => value)))
    return editByHand(
      epp,
      `Raise the memory limit of container ${container} to ${resources.limits.memory} in spec.podTemplate:`,
    );
  return [patch(epp, { spec: { podTemplate: { spec: { containers } } } })];
}

export const enoughMemory: Check = {
  code: "EPP135",
  severity: "error",
  claim: "The picker has enough memory",
  explanation:
    "A container was killed for its memory use, and is still down or died within the last hour. A picker's memory grows with its tokenizer, with the request bodies in flight, and with the cache blocks that it indexes, which a small block size multiplies.",
  run: inAnyPod(({ pod }, snapshot) => {
    const killed = statusesOf(pod).find((status) => recentEnd(status, snapshot.now)?.reason === "OOMKilled");
    if (!killed) return undefined;
    const limit = containersOf(pod.spec).find(({ name }) => name === killed.name)?.resources?.limits?.memory;
    return {
      message: `Container ${killed.name} runs out of memory`,
      ...(isReady(pod) && { consequence: "It is up again, but each death drops the requests in flight." }),
      evidence: [
        `${pod.metadata.name}: OOMKilled, with ${count(killed.restartCount ?? 0, "restart")}${limit ? ` and a limit of ${limit}` : ""}`,
      ],
      fix: moreMemory(snapshot, pod, killed.name, limit),
    };
  }),
};

export const staysUp: Check = {
  code: "EPP136",
  severity: "error",
  claim: "The picker's containers stay up",
  explanation:
    "A container keeps exiting. Where doctor can tell why, as with a configuration that does not load, it reports that instead. Otherwise the finding quotes the last error that the container logged.",
  run: inAnyPod(({ pod, logs, previousLog }, { now }) => {
    const crashing = statusesOf(pod).find(
      (status) =>
        status.state?.waiting?.reason === "CrashLoopBackOff" ||
        ((status.restartCount ?? 0) >= 3 && recentEnd(status, now)?.exitCode),
    );
    if (!crashing) return undefined;
    const { name, restartCount = 0 } = crashing;
    const isPicker = name === pickerContainer(pod.spec)?.name;
    const lines = ((isPicker && objectOf(previousLog)) || objectOf(logs.get(name)) || "").trim().split("\n");
    const last = lines.findLast((line) => /error|fatal|panic/i.test(line)) ?? lines.at(-1);
    const code = recentEnd(crashing, now)?.exitCode;
    return {
      message: `Container ${name} keeps crashing`,
      ...(isReady(pod) && { consequence: "It is up again, but each crash drops the requests in flight." }),
      evidence: [
        `${pod.metadata.name}: ${count(restartCount, "restart")}${code === undefined ? "" : `, last with exit code ${code}`}`,
        ...(last ? [`its log has: ${excerpt(last.replace(/^\d{4}-\S+Z /, ""))}`] : []),
      ],
      causedBy: ["EPP135", ...(isPicker ? STARTUP_CAUSES : /fluent/.test(name) ? ["EPP5"] : [])],
      fix: [sh`${on(pod, "logs")} -c ${name} --previous`],
    };
  }),
};

export const pickerReady: Check = {
  code: "EPP137",
  severity: "error",
  claim: "A picker pod is ready",
  isLastResort: true,
  explanation:
    "No picker pod is ready, and none of the usual causes was found. A picker becomes ready once it has read its pool from the API server, so a NetworkPolicy that keeps it from the API server ends here too. One ready pod of two is healthy: a standby may stay unready.",
  causedBy: [
    ...STARTUP_CAUSES,
    "EPP130",
    "EPP131",
    "EPP132",
    "EPP133",
    "EPP134",
    "EPP135",
    "EPP136",
    "EPP213",
  ],
  run(snapshot) {
    const { source, pickerPods, deployment, eventsOf } = snapshot;
    if (source === "files") return SKIP;
    if (pickerPods.state !== "found") return unknown(pickerPods);
    if (hasReadyPicker(snapshot)) return PASS;
    const running = objectOf(deployment);
    if (!running) return deployment.state === "unreadable" ? unknown(deployment) : SKIP;
    const pod = itemsOf(pickerPods)[0]?.pod;
    const warning = pod && eventsOf(pod).at(-1)?.message;
    const isOff = running.spec.replicas === 0;
    const state = pod
      ? `${pod.metadata.name} is ${pod.status?.phase ?? "Pending"} but not ready, ${age(pod.metadata.creationTimestamp, snapshot.now)} after it was created`
      : `Deployment ${running.metadata.name} ${isOff ? "is scaled to 0" : "has no pods"}`;
    return {
      message: "No picker pod is ready, so gateways get no answer",
      evidence: [state, ...(warning ? [excerpt(warning)] : [])],
      fix: restartFix(snapshot, running),
    };
  },
};

export const conditionsTrue: Check = {
  code: "EPP138",
  severity: "error",
  claim: "Every condition is True",
  isLastResort: true,
  explanation:
    "A condition is not True, and no other check found out why: perhaps the objects that would tell could not be read, or the controller applies a rule of its own. The finding quotes the controller's reason and message.",
  causedBy: [...STARTUP_CAUSES, "EPP12", "EPP13", "EPP213", "EPP104", "EPP105", "EPP107"],
  run({ epp }) {
    if (!epp.status?.conditions?.length) return SKIP;
    const unmet = firstUnmet(epp.status);
    if (!unmet) return PASS;
    return {
      message: `The F5EPP is not ${unmet.type === "ResolvedRefs" ? "bound to its pool" : unmet.type}`,
      evidence: [`${unmet.type} is ${unmet.status}: ${unmet.reason}: ${excerpt(unmet.message)}`],
      fix: [byHand("Act on the controller's message. For the F5EPP's events:"), on(epp, "describe")],
    };
  },
};
