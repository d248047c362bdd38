import type { StoredF5EPP } from "../../../../cluster/api/kinds.ts";
import { type Deployment, keyOf } from "../../../../cluster/kube/objects.ts";
import { age } from "../../../../core/duration.ts";
import { itemsOf } from "../../../snapshot/inventory.ts";
import { controllerWords } from "../../../snapshot/platform.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, type Fault, PASS, SKIP, unknown } from "../../check.ts";
import { flagValue } from "../../flags.ts";
import { byHand, kubectl, kubectlEpp, on, sh } from "../../shell.ts";

/** Time allowed to reconcile a change. Longer gives fewer false alarms, and finds a stuck controller later. */
const GRACE_MS = 15_000;

/** The Deployments that should be reconciling this F5EPP. */
function controllersOf({
  vendor,
  controllers,
  f5Controllers,
  cneInstances,
  namespace,
}: PickerSnapshot): Deployment[] {
  if (vendor === "f5") return [...itemsOf(f5Controllers)];
  return itemsOf(controllers).filter((controller) => {
    const words = controllerWords(controller) ?? [];
    if (flagValue(words, "--controllers")?.split(",").includes("-f5epp")) return false;
    if (words.includes("-A") || flagValue(words, "--all-namespaces") || itemsOf(cneInstances).length > 0)
      return true;
    const watched =
      flagValue(words, "--namespaces") ?? flagValue(words, "--namespace") ?? flagValue(words, "-n");
    return (watched ?? controller.metadata.namespace ?? "").split(",").includes(namespace);
  });
}

function isUp({ status }: Deployment): boolean {
  return Boolean(status?.readyReplicas);
}

function isUnreconciled({ status }: StoredF5EPP): boolean {
  return !status?.conditions?.length;
}

function observedGeneration({ status, metadata }: StoredF5EPP): number | undefined {
  return status?.observedGeneration ?? status?.conditions?.[0]?.observedGeneration ?? metadata.generation;
}

function isTooEarly(snapshot: PickerSnapshot): boolean {
  const { creationTimestamp, managedFields = [] } = snapshot.epp.metadata;
  const writes = managedFields.filter(({ subresource }) => !subresource);
  const changedAt = Math.max(
    ...[creationTimestamp, ...writes.map(({ time }) => time)].map((time) => Date.parse(time ?? "") || 0),
  );
  return snapshot.now.getTime() - changedAt < GRACE_MS && controllersOf(snapshot).some(isUp);
}

/** Why nothing reconciles this F5EPP, as far as Deployments tell. */
function whyUnreconciled(snapshot: PickerSnapshot): Pick<Fault, "cause" | "fix" | "inferred"> {
  const { vendor, controllers, namespace, epp } = snapshot;
  const [controller] = controllersOf(snapshot);
  const once = sh`${kubectlEpp(namespace)} reconcile ${epp.metadata.name}`;
  if (vendor === "f5" && snapshot.cneInstances.state === "unreadable") {
    const cause = `the CNEInstance could not be read, and its eppNamespaces probably leaves out ${namespace}`;
    return {
      cause,
      inferred: true,
      fix: [byHand(`Ask whoever runs BNK to add ${namespace} to eppNamespaces.`)],
    };
  }
  if (controller) {
    const cause = `Deployment ${keyOf(controller.metadata)} should reconcile it; its log may say why it does not`;
    return { cause, fix: [sh`${on(controller, "logs")} --all-containers --tail=50`] };
  }
  if (vendor === "f5") {
    const cause = "the CRD is F5's, so BNK's controller is in charge, and none was seen";
    return {
      cause,
      inferred: true,
      fix: [
        byHand("Check that BNK's controller is running, and read its log:"),
        sh`${kubectl()} get pods -A | grep f5-cne-controller`,
      ],
    };
  }
  const [elsewhere] = itemsOf(controllers);
  const cause = elsewhere
    ? `Deployment ${keyOf(elsewhere.metadata)} does not watch namespace ${namespace}`
    : `no Deployment ${controllers.state === "unreadable" ? "that could be read " : ""}runs "kubectl epp watch"`;
  const lasting = elsewhere
    ? `Add ${namespace} to the controller's --namespaces.`
    : 'For good, run "kubectl epp install --image REF".';
  return { cause, fix: [byHand(`${lasting} For one pass from here:`), once] };
}

export const controllerUp: Check = {
  code: "EPP105",
  severity: "warning",
  claim: "The controller's Deployment has a ready pod",
  explanation:
    "While the controller is down, pickers keep running, but changes to F5EPPs do nothing and their status goes stale. kubectl-epp's controller is known by its command line. BNK's is inferred from a Deployment named like f5-cne-controller.",
  causedBy: ["EPP102"],
  run(snapshot) {
    if (snapshot.source === "files") return SKIP;
    const controllers = controllersOf(snapshot);
    const [controller] = controllers;
    // "watch" may also run outside the cluster.
    if (!controller)
      return snapshot.controllers.state === "unreadable" ? unknown(snapshot.controllers) : SKIP;
    if (controllers.some(isUp)) return PASS;
    const isOff = controller.spec.replicas === 0;
    return {
      object: controller,
      message: "The controller is not running, so changes to F5EPPs do nothing",
      evidence: [`Deployment ${keyOf(controller.metadata)} ${isOff ? "is scaled to 0" : "has no ready pod"}`],
      inferred: snapshot.vendor === "f5",
      fix: isOff
        ? [sh`${on(controller, "scale")} --replicas=1`]
        : [on(controller, "describe"), sh`${on(controller, "logs")} --all-containers --tail=50`],
    };
  },
};

export const takenUp: Check = {
  code: "EPP106",
  severity: "error",
  claim: "A controller has taken up the F5EPP",
  explanation:
    "An F5EPP with no conditions has been seen by no controller, so it has no picker. Either none runs, or the one that runs does not watch this namespace.",
  causedBy: ["EPP102", "EPP104", "EPP105"],
  run(snapshot) {
    const { source, epp, now } = snapshot;
    if (source === "files") return SKIP;
    if (!isUnreconciled(epp)) return PASS;
    if (isTooEarly(snapshot)) return unknown("the F5EPP is only seconds old; run doctor again");
    return {
      message: "No controller has taken up this F5EPP, so it has no picker",
      evidence: [
        `F5EPP ${epp.metadata.name} has no status, ${age(epp.metadata.creationTimestamp, now)} after it was created`,
      ],
      ...whyUnreconciled(snapshot),
    };
  },
};

export const statusCurrent: Check = {
  code: "EPP107",
  severity: "error",
  claim: "The status describes the current spec",
  explanation:
    "The status is of an earlier generation than the spec, so the latest change was not applied. The conditions may all be True: they describe the old spec, which the picker still runs with.",
  causedBy: ["EPP102", "EPP104", "EPP105"],
  run(snapshot) {
    const { source, epp } = snapshot;
    if (source === "files" || isUnreconciled(epp)) return SKIP;
    if (observedGeneration(epp) === epp.metadata.generation) return PASS;
    if (isTooEarly(snapshot)) return unknown("the F5EPP changed only seconds ago; run doctor again");
    return {
      message: "The latest change to this F5EPP was not applied, and its status is stale",
      evidence: [
        `the spec is at generation ${epp.metadata.generation}, and the status at ${observedGeneration(epp)}`,
      ],
      ...whyUnreconciled(snapshot),
    };
  },
};
