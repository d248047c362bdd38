import { expect, test } from "bun:test";
import { Scene } from "../../../test/harness/scene.ts";
import { controllerObjects } from "../install/objects.ts";
import { renderF5EPP } from "../render/children.ts";
import { nextStatus, summarize } from "./status.ts";
import { suppliedConfigFault } from "./supplied-config.ts";
import { assess } from "./wait.ts";

function render(spec, options = {}) {
  const { epp } = new Scene();
  return renderF5EPP({ ...epp, spec: { ...epp.spec, ...spec } }, { pickerImage: "picker:1", ...options });
}

const inPicker = (fields) => ({ containers: [{ name: "epp", ...fields }] });

test.each([
  [{ hostPID: true }, "hostPID"],
  [{ hostNetwork: true }, "hostNetwork"],
  [{ volumes: [{ name: "root", hostPath: { path: "/" } }] }, "volumes.root.hostPath"],
  [{ securityContext: { seccompProfile: { type: "Unconfined" } } }, "securityContext.seccompProfile.type"],
  [inPicker({ securityContext: { privileged: true } }), "containers.epp.securityContext.privileged"],
  [
    {
      initContainers: [
        { name: "i", image: "i", securityContext: { capabilities: { add: ["CHOWN", "SYS_ADMIN"] } } },
      ],
    },
    "initContainers.i.securityContext.capabilities.add.1",
  ],
])("a template with %j is refused unless it is allowed", (spec, field) => {
  const { problems } = render({ podTemplate: { spec } });
  expect(problems.map(({ path }) => path.join("."))).toEqual([`spec.podTemplate.spec.${field}`]);
  expect(render({ podTemplate: { spec } }, { allowPrivilegedPods: true }).ok).toBe(true);
});

test("on OpenShift a picker names no user or group", () => {
  const ids = (options) =>
    JSON.stringify(render({ tokenizer: { cacheClaim: "c" } }, options)).match(
      /runAsUser|runAsGroup|fsGroup"/g,
    );
  expect([ids({ openshift: true }), ids({}).length]).toEqual([null, 3]);
});

test("the controller's pod names no user or group, which OpenShift would refuse", () => {
  const installation = {
    namespace: "ops",
    controllers: ["f5epp"],
    image: "epp:1",
    imagePullSecrets: [],
    render: {},
  };
  const fields = JSON.stringify(controllerObjects(installation)).match(/runAs\w+|fsGroup/g);
  expect(fields).toEqual(["runAsNonRoot"]);
});

test.each([
  [{}, undefined],
  [{ "epp.yaml": undefined }, "no key epp.yaml"],
  [{ "pool.yaml": "plugins: [" }, "pool.yaml:1"],
  [{ "pool.yaml": "plugins: [{type: nonesuch}]" }, "nonesuch"],
])("a supplied ConfigMap with %j has the fault %p", (change, fault) => {
  const object = { data: { ...new Scene().configMap.data, ...change } };
  expect(suppliedConfigFault({}, { state: "found", object })?.message).toEqual(
    fault && expect.stringContaining(fault),
  );
});

test("a stuck rollout shows in the status, though every condition is True", () => {
  const { epp, deployment } = new Scene();
  const judged = (status, pods = []) => {
    deployment.status = {
      observedGeneration: 1,
      replicas: 2,
      updatedReplicas: 1,
      readyReplicas: 1,
      ...status,
    };
    epp.status = nextStatus(epp, { rendered: render({}).value }, deployment, new Date());
    expect(epp.status.conditions.map(({ status }) => status)).toEqual(Array(4).fill("True"));
    return [summarize(epp).word, assess(epp, pods, 0).state];
  };
  const unpulled = { status: { containerStatuses: [{ state: { waiting: { reason: "ErrImagePull" } } }] } };
  expect(judged({})).toEqual(["RollingOut", "waiting"]);
  expect(judged({}, [unpulled])).toEqual(["RollingOut", "failed"]);
  expect(judged({ conditions: [{ reason: "ProgressDeadlineExceeded" }] })).toEqual([
    "RolloutStalled",
    "failed",
  ]);
  expect(judged({ replicas: 1 })).toEqual(["Available", "available"]);
});
