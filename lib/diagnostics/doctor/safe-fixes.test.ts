// A fix is pasted whole, so no line of it that runs may stop what serves traffic.
import { expect, test } from "bun:test";
import { object, Scene } from "../../../test/harness/scene.ts";
import { setEnv } from "../../../test/harness/scene-engines.ts";
import { addWorkload } from "../../../test/harness/scene-steps.ts";

function fixOf(scene, code) {
  const lines = scene
    .diagnose()
    .findings.find((each) => each.code === code)
    .fix.split("\n");
  const { true: comments = [], false: commands = [] } = Object.groupBy(lines, (line) => line.startsWith("#"));
  return { says: comments.join("\n"), runs: commands.join("\n") };
}

test("another picker with the same names is not deleted", () => {
  const scene = new Scene();
  for (const { metadata } of [scene.service, scene.deployment]) metadata.labels = {};
  for (const { metadata } of [scene.service, scene.deployment]) metadata.ownerReferences = [];
  Object.assign(scene.epp.status.conditions[2], { status: "False", reason: "NameConflict" });
  expect(fixOf(scene, "EPP120")).toEqual({ runs: "", says: expect.stringContaining("may be serving") });
});

test("an F5EPP whose pool has gone is not deleted for a pool of nearly that name", () => {
  const scene = new Scene();
  scene.pool.metadata.name = "llama2";
  expect(fixOf(scene, "EPP111")).toEqual({ runs: "", says: expect.stringContaining("delete f5epp") });
});

test("a pool leaves another picker only for one that is ready, and with its port", () => {
  const scene = new Scene();
  scene.add(object("v1", "Service", "theirs", { spec: { ports: [{ port: 9100 }] } }));
  scene.pool.spec.endpointPickerRef = { name: "theirs", port: { number: 9100 } };
  expect(fixOf(scene, "EPP210").runs).toContain('{"name":"llama-epp","port":{"number":9002}}');
  expect(scene.diagnose().findings.map(({ code }) => code)).not.toContain("EPP211");
  scene.pickerPod.status.conditions = [];
  scene.deployment.status.readyReplicas = 0;
  expect(fixOf(scene, "EPP210").runs).toBe("");
});

test("a token that the model servers read is not overwritten, and any other overwrite says so", () => {
  const scene = new Scene({ spec: { tokenizer: { hfTokenSecret: { name: "hf" } } } });
  scene.addSecret("hf", { token: `hf_${"a1B2".repeat(8)}` });
  Object.assign(scene.report.tokenizer, {
    state: "failed",
    trouble: { reason: "bad_token", message: "401" },
  });
  expect(fixOf(scene, "EPP304").says).toContain("for everything that reads it");
  setEnv(scene.server, "HF_TOKEN", { secretKeyRef: { name: "hf", key: "token" } });
  const { runs } = fixOf(scene, "EPP304");
  expect(runs).toContain("create secret generic llama-hf-token");
  expect(runs).not.toContain("patch secret");
});

test.each([
  [undefined, true],
  [{ type: "Recreate" }, false],
  [{ rollingUpdate: { maxUnavailable: "100%" } }, false],
  [{ rollingUpdate: { maxUnavailable: 1 } }, true],
])("with the strategy %j, a model server's flags are changed at once: %p", (strategy, isRun) => {
  const scene = new Scene();
  scene.workload.spec.strategy = strategy;
  scene.server.args.push("--no-enable-prefix-caching");
  const { code } = scene.diagnose().findings.find(({ fix }) => fix.includes("--enable-prefix-caching"));
  expect(fixOf(scene, code).runs !== "").toBe(isRun);
});

test("a new NetworkPolicy isolates no pod that was open", () => {
  const scene = new Scene();
  scene.idle();
  addWorkload(scene, "canary", { track: "canary" });
  const spec = { podSelector: { matchLabels: { track: "canary" } }, policyTypes: ["Ingress"] };
  scene.add(object("networking.k8s.io/v1", "NetworkPolicy", "canary", { spec }));
  expect(fixOf(scene, "EPP242").runs).toContain(
    '"podSelector":{"matchLabels":{"app":"llama","track":"canary"}}',
  );
});

test.each([
  ["--controllers=networkfunctionreplicaset", true],
  ["--controllers=-f5epp,networkfunctionreplicaset", false],
])("a controller with %s reconciles F5EPPs: %p", (flag, reconciles) => {
  const scene = new Scene();
  scene.controller.spec.template.spec.containers[0].args.push(flag);
  scene.controller.status = {};
  expect(scene.diagnose().findings.some(({ code }) => code === "EPP105")).toBe(reconciles);
});
