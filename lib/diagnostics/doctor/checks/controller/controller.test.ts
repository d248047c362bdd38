import { cases } from "../../../../../test/harness/cases.ts";
import { inferencePool } from "../../../../../test/harness/fixtures.ts";
import { crd, deployment, minutesAgo, object } from "../../../../../test/harness/scene.ts";
import { CONTROLLER_CHECKS, INSTALLATION_CHECKS } from "./checks.ts";

const set = Object.assign;
const f5 = { vendor: "f5" };

function neverReconciled(scene) {
  delete scene.epp.status;
  scene.remove(...scene.children, ...scene.pickerPods);
}

const release =
  (version) =>
  ({ poolCrd }) =>
    set(poolCrd.metadata.annotations, { "inference.networking.k8s.io/bundle-version": version });

cases(
  [...CONTROLLER_CHECKS, ...INSTALLATION_CHECKS],
  [
    [
      "EPP100",
      "only a route",
      {
        given: { source: "files" },
        broken: (scene) => scene.remove(scene.epp, scene.pool, scene.workload),
        says: ["Nothing was checked", "-R"],
        severity: "error",
      },
    ],
    [
      "EPP100",
      "a Dynamo frontend with no worker that is known",
      {
        given: { source: "files" },
        broken(scene) {
          scene.remove(scene.epp, scene.pool, scene.route);
          Object.assign(scene.server, { command: ["python3"], args: ["-m", "dynamo.frontend"] });
        },
        says: "Nothing was checked",
        severity: "error",
      },
    ],
    [
      "EPP101",
      "no CRD, where another picker serves the pool",
      {
        broken(scene) {
          scene.missingKinds.add("F5EPP");
        },
        severity: "info",
      },
    ],
    [
      "EPP101",
      "no CRD, and so a pool with no picker",
      {
        broken(scene) {
          neverReconciled(scene);
          scene.remove(scene.crd);
          scene.missingKinds.add("F5EPP");
        },
        says: "kubectl epp install --crds-only",
      },
    ],
    [
      "EPP101",
      "an old BNK",
      { given: f5, broken: (scene) => scene.missingKinds.add("F5EPP"), says: "2.4 or later" },
    ],
    [
      "EPP102",
      "only the alpha group's CRD",
      {
        given: f5,
        broken(scene) {
          neverReconciled(scene);
          scene.remove(scene.poolCrd);
          scene.add(crd("inferencepools.inference.networking.x-k8s.io", "v1alpha2"));
          scene.missingKinds.add("InferencePool");
        },
        says: ["before v1.0.0", "exits at boot", "v1.4.0/manifests.yaml"],
      },
    ],
    ["EPP103", "an older release", { given: f5, broken: release("v1.0.1"), says: "is from v1.0.1" }],
    ["EPP103", "a newer release", { given: f5, broken: release("v1.5.0"), severity: "info" }],
    [
      "EPP104",
      "the fix keeps the existing entries",
      {
        given: f5,
        healthy: ({ cneInstance }) => set(cneInstance.spec, { eppNamespaces: ["All"] }),
        broken(scene) {
          scene.cneInstance.spec.eppNamespaces = ["team-a", "team-b"];
          neverReconciled(scene);
        },
        says: `kubectl -n f5-bnk patch cneinstance.k8s.f5.com/bnk --type=merge -p '{"spec":{"eppNamespaces":["team-a","team-b","llm"]}}'`,
      },
    ],
    [
      "EPP104",
      "unset, in files",
      {
        given: { ...f5, source: "files" },
        broken: ({ cneInstance }) => delete cneInstance.spec,
        says: "means no namespace",
      },
    ],
    [
      "EPP104",
      "a wildcard in lower case",
      {
        given: f5,
        broken: ({ cneInstance }) => set(cneInstance.spec, { eppNamespaces: ["all"] }),
        says: 'spelled "All"',
      },
    ],
    [
      "EPP105",
      "scaled to 0",
      {
        broken({ controller }) {
          controller.spec.replicas = 0;
          controller.status = {};
        },
        says: "--replicas=1",
      },
    ],
    [
      "EPP105",
      "BNK's is down, so a change waits",
      {
        given: f5,
        healthy: (scene) =>
          set(scene, { bnk: scene.add(deployment("f5-cne-controller", { name: "main" }, "f5-bnk")) }),
        broken({ bnk, epp }) {
          bnk.status = {};
          epp.metadata.generation = 2;
        },
        severity: "error",
        says: "the spec is at generation 2",
      },
    ],
    [
      "EPP106",
      "no controller, which a reconciled F5EPP does not need",
      {
        healthy: (scene) => scene.remove(scene.controller),
        broken: neverReconciled,
        says: "kubectl epp -n llm reconcile chat",
      },
    ],
    [
      "EPP106",
      "the controller watches other namespaces",
      {
        healthy: ({ controller }) =>
          set(controller.spec.template.spec.containers[0], { args: ["watch", "--namespaces=a,b"] }),
        broken: neverReconciled,
        says: "does not watch namespace llm",
      },
    ],
    [
      "EPP106",
      "a running controller gets a few seconds",
      {
        healthy(scene) {
          neverReconciled(scene);
          scene.epp.metadata.creationTimestamp = minutesAgo(0.1);
        },
        broken: ({ epp }) => set(epp.metadata, { creationTimestamp: minutesAgo(5) }),
        says: "kubectl -n epp-system logs deployment.apps/kubectl-epp",
      },
    ],
    [
      "EPP106",
      "a BNK user who may not read the CNEInstance",
      {
        given: f5,
        healthy: (scene) => scene.forbid("CNEInstance"),
        broken: neverReconciled,
        says: "add llm to eppNamespaces",
      },
    ],
    [
      "EPP107",
      "a newer generation",
      {
        broken: ({ epp }) => set(epp.metadata, { generation: 3 }),
        says: "generation 3, and the status at 1",
      },
    ],
    [
      "EPP108",
      "another picker's Service goes",
      {
        healthy(scene) {
          scene.add(inferencePool("llm", "qwen")).spec.selector = scene.pool.spec.selector;
          scene.other = scene.add(object("v1", "Service", "qwen-epp", { spec: {} }));
        },
        broken: (scene) => scene.remove(scene.other),
        says: "create --pool qwen",
      },
    ],
    [
      "EPP109",
      "a port that is not in quotes",
      {
        given: { source: "files" },
        broken: ({ server }) => server.args.push("--port", 8000),
        says: /containers\[0\]\.args\[\d+\].*put it in quotes/,
      },
    ],
  ],
);
