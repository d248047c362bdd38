import { cases } from "../../../../../test/harness/cases.ts";
import { f5epp } from "../../../../../test/harness/fixtures.ts";
import { minutesAgo, object } from "../../../../../test/harness/scene.ts";
import { CONDITION_CHECKS } from "./checks.ts";

const set = Object.assign;

/** Sets this condition and those after it to False. */
function fails({ epp }, type, reason, message = "said the controller") {
  const { conditions } = epp.status;
  for (const condition of conditions.slice(conditions.findIndex((each) => each.type === type)))
    set(condition, { status: "False", reason, message });
}

function unready(scene, container, conditions = []) {
  const { status } = scene.pickerPod;
  status.conditions = conditions;
  set(status.containerStatuses[0], { ready: false, ...container });
  scene.report = { state: "unreadable", reason: "it was not read" };
  fails(scene, "Available", "NoReadyPods");
}

const waiting = (reason, message) => ({ state: { waiting: { reason, message } } });
const died = (reason, exitCode, minutes) => ({
  restartCount: 4,
  lastState: { terminated: { reason, exitCode, finishedAt: minutesAgo(minutes) } },
});
const pending = (scene, message) =>
  unready(scene, { state: {} }, [{ type: "PodScheduled", status: "False", message }]);

function warn(scene, { kind, metadata }, reason, message) {
  scene.add(
    object("v1", "Event", `${metadata.name}.1`, {
      type: "Warning",
      involvedObject: { kind, name: metadata.name },
      reason,
      message,
    }),
  );
}

const refusal = (account, verb, resource, group) =>
  `${resource} is forbidden: User "system:serviceaccount:${account}" cannot ${verb} resource "${resource}" in API group "${group}" in the namespace "llm"`;

const withClaim = {
  given: { spec: { tokenizer: { cacheClaim: "cache" } } },
  healthy: (scene) =>
    set(scene, {
      claim: scene.add(object("v1", "PersistentVolumeClaim", "cache", { status: { phase: "Bound" } })),
    }),
};

cases(CONDITION_CHECKS, [
  [
    "EPP110",
    "a mistyped engine, which no other check acts on",
    {
      given: { source: "files", engine: "sglang" },
      broken: ({ epp }) => set(epp.spec, { engine: "sglng" }),
      says: 'did you mean "sglang"',
    },
  ],
  [
    "EPP110",
    "a field of a later BNK, until its controller refuses it",
    {
      given: { vendor: "f5" },
      healthy: ({ epp }) => set(epp.spec, { tracing: true }),
      broken: (scene) => fails(scene, "Accepted", "Invalid"),
      says: "spec.tracing: unknown field",
    },
  ],
  [
    "EPP110",
    "a patch that removes a reserved volume",
    {
      broken(scene) {
        scene.epp.spec.podTemplate = { spec: { volumes: [{ $patch: "replace" }] } };
        fails(scene, "Accepted", "InvalidSpec");
      },
      says: "reserved",
    },
  ],
  [
    "EPP111",
    "no pool",
    {
      broken(scene) {
        scene.remove(scene.pool);
        fails(scene, "ResolvedRefs", "PoolNotFound");
      },
      says: "--pool llama --dry-run",
    },
  ],
  [
    "EPP111",
    "a mistyped name in files",
    {
      given: { source: "files" },
      broken: ({ epp }) => set(epp.spec.poolRef, { name: "lama" }),
      severity: "warning",
      says: "Set it to llama",
    },
  ],
  [
    "EPP112",
    "a second F5EPP",
    {
      healthy: (scene) =>
        scene.add(
          set(f5epp("llm", "leaving"), {
            metadata: { name: "leaving", generation: 1, namespace: "llm", deletionTimestamp: minutesAgo(0) },
            status: scene.epp.status,
          }),
        ),
      broken(scene) {
        const second = scene.add({
          ...f5epp("llm", "second", { engine: "sglang" }),
          status: structuredClone(scene.epp.status),
        });
        second.metadata.generation = 1;
        fails({ epp: second }, "ResolvedRefs", "PoolAlreadyBound");
      },
      says: ["belongs to F5EPP chat", "delete f5epp.inference.k8s.f5.com/second"],
    },
  ],
  [
    "EPP120",
    "upstream's chart is still installed",
    {
      broken(scene) {
        for (const { metadata } of [scene.service, scene.deployment])
          set(metadata, { ownerReferences: [], labels: { "app.kubernetes.io/managed-by": "Helm" } });
        fails(scene, "Programmed", "NameConflict");
      },
      says: ["managed by Helm", "delete service/llama-epp", "delete deployment.apps/llama-epp"],
    },
  ],
  [
    "EPP121",
    "the controller may not write Services",
    {
      broken: (scene) =>
        fails(scene, "Programmed", "ApplyFailed", refusal("epp-system:kubectl-epp", "patch", "services", "")),
      says: [
        "create role kubectl-epp-patch-services --verb=patch --resource=services",
        "--serviceaccount=epp-system:kubectl-epp",
      ],
    },
  ],
  [
    "EPP122",
    "a deleted Service",
    { broken: (scene) => scene.remove(scene.service), says: "no Service llama-epp" },
  ],
  [
    "EPP123",
    "the picker crashes without a right",
    {
      given: { vendor: "f5" },
      broken(scene) {
        unready(scene, { ...waiting("CrashLoopBackOff"), ...died("Error", 1, 1) });
        scene.logs.previous = JSON.stringify({
          error: refusal("llm:llama-epp", "list", "inferencemodelrewrites", "inference.networking.x-k8s.io"),
        });
      },
      says: "--verb=get,list,watch --resource=inferencemodelrewrites.inference.networking.x-k8s.io",
    },
  ],
  [
    "EPP130",
    "a quota",
    {
      broken(scene) {
        scene.remove(scene.pickerPod);
        scene.deployment.status = {
          conditions: [{ type: "ReplicaFailure", status: "True", message: "exceeded quota: compute" }],
        };
        fails(scene, "Available", "PodsRefused");
      },
      says: "exceeded quota",
    },
  ],
  [
    "EPP131",
    "our image was never built",
    { broken: (scene) => unready(scene, waiting("ErrImagePull")), says: "deploy/Dockerfile" },
  ],
  [
    "EPP131",
    "F5's pull Secret was not copied, and FailOpen hides it",
    {
      given: { vendor: "f5" },
      healthy(scene) {
        scene.pickerPod.spec.imagePullSecrets = [{ name: "far-secret" }];
        scene.pool.spec.endpointPickerRef.failureMode = "FailOpen";
      },
      broken(scene) {
        unready(scene, waiting("ImagePullBackOff"));
        warn(scene, scene.pickerPod, "Failed", "Failed to pull image: 403 Forbidden");
      },
      says: ["403 Forbidden", "FailOpen", "create secret generic far-secret"],
    },
  ],
  [
    "EPP131",
    "only a warning while the other pod serves",
    {
      given: { spec: { replicas: 2 } },
      healthy: ({ pickerPods }) => set(pickerPods[1].status, { conditions: [] }),
      broken: ({ pickerPods }) => set(pickerPods[1].status.containerStatuses[0], waiting("ImagePullBackOff")),
      severity: "warning",
    },
  ],
  [
    "EPP132",
    "no such claim",
    {
      ...withClaim,
      broken(scene) {
        scene.remove(scene.claim);
        pending(scene, 'persistentvolumeclaim "cache" not found');
      },
      says: '"kind":"PersistentVolumeClaim"',
    },
  ],
  [
    "EPP132",
    "no storage class",
    {
      ...withClaim,
      broken(scene) {
        scene.claim.status.phase = "Pending";
        warn(scene, scene.claim, "ProvisioningFailed", 'storageclass "fast" not found');
        pending(scene, "pod has unbound immediate PersistentVolumeClaims");
      },
      says: ['storageclass "fast"', '"cacheClaim":null'],
    },
  ],
  [
    "EPP133",
    "taints, while the claim waits for its first pod",
    {
      ...withClaim,
      broken(scene) {
        scene.claim.status.phase = "Pending";
        pending(scene, "0/3 nodes are available: 3 node(s) had untolerated taint");
      },
      says: "untolerated taint",
    },
  ],
  [
    "EPP134",
    "a volume that cannot be mounted",
    {
      healthy: (scene) => warn(scene, scene.pickerPod, "FailedMount", 'secret "extra" not found'),
      broken: (scene) => unready(scene, waiting("ContainerCreating")),
      says: 'secret "extra" not found',
    },
  ],
  [
    "EPP135",
    "killed just now, not yesterday",
    {
      given: {
        spec: {
          podTemplate: {
            spec: { containers: [{ name: "epp", resources: { limits: { cpu: "2", memory: "256Mi" } } }] },
          },
        },
      },
      healthy: ({ pickerPod }) => set(pickerPod.status.containerStatuses[0], died("OOMKilled", 137, 1440)),
      broken: (scene) => unready(scene, { ...waiting("CrashLoopBackOff"), ...died("OOMKilled", 137, 1) }),
      says: '"limits":{"cpu":"2","memory":"512Mi"}',
    },
  ],
  [
    "EPP136",
    "the log's last error is quoted",
    {
      broken(scene) {
        unready(scene, { ...waiting("CrashLoopBackOff"), ...died("Error", 2, 1) });
        scene.logs.previous = "2026-03-01T11:59:00Z error: address in use\n2026-03-01T11:59:00Z bye\n";
      },
      says: ["4 restarts, last with exit code 2", "its log has: error: address in use"],
    },
  ],
  [
    "EPP137",
    "a probe that fails",
    {
      broken(scene) {
        unready(scene, {});
        warn(scene, scene.pickerPod, "Unhealthy", "Readiness probe failed: NOT_SERVING");
      },
      says: "NOT_SERVING",
    },
  ],
  [
    "EPP138",
    "a reason of F5's own",
    {
      given: { vendor: "f5" },
      broken: (scene) => fails(scene, "Programmed", "LicenseExpired"),
      says: "LicenseExpired: said the controller",
    },
  ],
  [
    "EPP138",
    "pods cannot be read",
    {
      healthy: (scene) => scene.forbid("Pod"),
      broken: (scene) => unready(scene, waiting("ErrImagePull")),
      says: "NoReadyPods",
    },
  ],
]);
