import { cases } from "../../../../../test/harness/cases.ts";
import { minutesAgo, NOW, object } from "../../../../../test/harness/scene.ts";
import { diagnoseSets } from "../../diagnose.ts";
import { FUNCTION_CHECKS } from "./checks.ts";

const assign = Object.assign;

function healthy(scene) {
  const labels = () => ({ app: "firewall" });
  scene.set = object("scheduling.loom.io/v1alpha1", "NetworkFunctionReplicaSet", "firewall", {
    metadata: { uid: "uid-of-set", generation: 1 },
    spec: { replicas: 1, selector: { matchLabels: labels() }, template: { metadata: { labels: labels() } } },
    status: { observedGeneration: 1 },
  });
  const replica = (name) =>
    object("core.loom.io/v1alpha1", "NetworkFunction", name, {
      metadata: { labels: labels(), ownerReferences: [{ uid: "uid-of-set", controller: true }] },
      spec: { targetName: "switch-1" },
      status: { conditions: [{ type: "Ready", status: "True", lastTransitionTime: minutesAgo(1) }] },
    });
  scene.functions = [replica("firewall-a")];
  [scene.nf] = scene.functions;
  scene.replace = () => scene.functions.push(replica("firewall-b"));
}

const refused =
  (reason) =>
  ({ set }) =>
    assign(set.status, {
      conditions: [{ type: "ReplicaFailure", status: "True", reason, message: "exceeded quota" }],
    });

const faults = [
  [
    "EPP901",
    "a selector for other labels",
    ({ set }) => assign(set.spec.template.metadata.labels, { app: "router" }),
  ],
  ["EPP902", "a refused creation", refused("FailedCreate"), { says: "exceeded quota" }],
  ["EPP903", "a refused deletion", refused("FailedDelete")],
  [
    "EPP904",
    "no status",
    ({ set }) => delete set.status,
    { says: "--controllers networkfunctionreplicaset" },
  ],
  [
    "EPP905",
    "no target fits",
    ({ nf }) => assign(nf, { spec: {}, status: { reason: "Unschedulable" } }),
    { says: "firewall-a" },
  ],
  ["EPP906", "no scheduler", ({ nf }) => assign(nf, { spec: {}, status: {} })],
  ["EPP907", "no driver", ({ nf }) => delete nf.status],
  [
    "EPP908",
    "the program does not load",
    ({ nf }) => assign(nf.status.conditions[0], { status: "False", message: "bad P4" }),
    { says: "bad P4" },
  ],
  ["EPP909", "a failed function", ({ nf, replace }) => replace() && assign(nf.status, { phase: "Failed" })],
  ["EPP910", "a lost label", ({ nf, replace }) => replace() && assign(nf.metadata, { labels: {} })],
  ["EPP911", "minReadySeconds", ({ set }) => assign(set.spec, { minReadySeconds: 600 })],
];

cases(
  FUNCTION_CHECKS,
  faults.map(([code, name, broken, expected]) => [code, name, { healthy, broken, ...expected }]),
  ({ set, functions }) => diagnoseSets([{ set, functions }], NOW),
);
