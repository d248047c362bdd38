import { expect, test } from "bun:test";
import { NOW, object, podOf, Scene } from "../../../test/harness/scene.ts";
import { explanationLines } from "../../ui/print/explanation.ts";
import { plain } from "../../ui/print/style.ts";
import { diagnose } from "../doctor/diagnose.ts";
import { explainPicker } from "./explanation.ts";

function explain(scene) {
  const snapshot = scene.gather();
  return explainPicker(snapshot, diagnose(snapshot));
}

const textOf = (scene, width = Number.POSITIVE_INFINITY) =>
  explanationLines(explain(scene), NOW, width).map(plain).join("\n");
const outline = ({ kind, name, children }) => [`${kind} ${name}`, ...children.map(outline)];
const byName = (list) => Object.fromEntries(list.map((each) => [each.name ?? each.plugin, each]));

test("the tree runs from the gateway to the pods", () => {
  const { verdict, health, tree } = explain(new Scene());
  expect([health, verdict]).toEqual([
    "ok",
    expect.stringContaining("F5EPP llm/chat is Available, and nothing is wrong"),
  ]);
  const picker = [
    "F5EPP chat",
    ["Service llama-epp"],
    ["ConfigMap llama-epp-config"],
    ["Deployment llama-epp", ["Pod llama-epp-0"]],
  ];
  const servers = ["Deployment llama", ["Pod llama-0"], ["Pod llama-1"]];
  expect(tree.map(outline)).toEqual([
    ["Gateway edge", ["HTTPRoute llama", ["InferencePool llama", picker, servers]]],
  ]);
});

test("a second route points at the pool without repeating it", () => {
  const scene = new Scene();
  scene.add({ ...scene.route, metadata: { ...scene.route.metadata, name: "other" } });
  expect(textOf(scene).match(/InferencePool llama +✓ as above|F5EPP chat/g)).toHaveLength(2);
});

test("with every condition True, the verdict is doctor's worst finding, and the tree shows its object", () => {
  const scene = new Scene();
  scene.pool.spec.endpointPickerRef.name = "chat";
  const { verdict, health, findings } = explain(scene);
  expect(health).toBe("error");
  expect(verdict.toLowerCase()).toBe(
    `f5epp llm/chat is available, but ${findings[0].message.toLowerCase()}.`,
  );
  expect(textOf(scene)).toMatch(new RegExp(`InferencePool llama +✗ .* ${findings[0].code}`));
});

test("the first condition that fails carries its cause", () => {
  const scene = new Scene();
  scene.remove(scene.pool);
  for (const condition of scene.epp.status.conditions.slice(1))
    Object.assign(condition, { status: "False", reason: "PoolNotFound", message: "no such pool" });
  const { verdict, conditions, findings } = explain(scene);
  expect(verdict).toStartWith("F5EPP llm/chat is not ResolvedRefs: ");
  expect(conditions.map(({ cause }) => cause?.code)).toEqual([
    undefined,
    findings[0].code,
    undefined,
    undefined,
  ]);
  expect(textOf(scene)).toMatch(/InferencePool llama +✗ missing/);
});

test("what could not be read is neither missing nor fine", () => {
  const scene = new Scene({ spec: { tokenizer: { hfTokenSecret: { name: "hf" } } } });
  scene.forbid("Secret", "HTTPRoute", "Pod", "ConfigMap");
  const text = textOf(scene);
  expect(text).toContain("nothing is wrong in what could be checked");
  for (const node of ["HTTPRoutes", "Secret hf", "Pods"])
    expect(text).toMatch(new RegExp(`${node} +\\? not read`));
  expect(text).toContain("as the spec would render it, since the ConfigMap could not be read");
});

test("text folds healthy pods and never an unready one; JSON has them all", () => {
  const scene = new Scene();
  scene.serverPods = Array.from({ length: 30 }, (_, index) => podOf(scene.workload, index));
  scene.serverPods[25].status.conditions = [];
  expect(textOf(scene)).toMatch(/Pod llama-25 +! not ready.*\n.*Pods +✓ 21 more/);
  expect(JSON.stringify(explain(scene).tree).match(/"llama-\d+"/g)).toHaveLength(30);
});

const OVERRIDE = {
  plugins: [
    { name: "utilization-detector", parameters: { queueDepthThreshold: 3 } },
    { name: "kv-cache-utilization-scorer", parameters: { $patch: "delete" } },
  ],
  schedulingProfiles: [{ name: "default", plugins: [{ pluginRef: "queue-scorer", weight: 7 }] }],
  featureGates: ["flowControl"],
};

test("each value has its origin", () => {
  const generated = explain(new Scene()).routing;
  const { settings, routing } = explain(
    new Scene({ spec: { blockSize: 64, eppConfig: { config: OVERRIDE } } }),
  );
  expect(byName(settings)).toMatchObject({
    blockSize: { value: 64, origin: "spec" },
    mode: { value: "aggregated", origin: "default" },
    "server.modelServerMetricsPort": { value: 8000, origin: "generated" },
  });
  expect(byName(routing.profiles[0].entries)).toMatchObject({
    "queue-scorer": {
      weight: 7,
      origin: "override",
      generatedWeight: byName(generated.profiles[0].entries)["queue-scorer"].weight,
    },
    "prefix-cache": { origin: "generated" },
  });
  const detector = ({ plugins }) => byName(byName(plugins)["utilization-detector"].parameters);
  expect(detector(routing)).toMatchObject({
    queueDepthThreshold: {
      value: 3,
      origin: "override",
      generated: detector(generated).queueDepthThreshold.value,
    },
    kvCacheUtilThreshold: { origin: "generated" },
  });
  expect(routing.plugins.flatMap(({ parameters }) => parameters.map(({ origin }) => origin))).toContain(
    "default",
  );
  expect(routing.deleted).toEqual(["kv-cache-utilization-scorer"]);
  expect(routing.settings).toEqual([{ name: "featureGates", value: ["flowControl"], origin: "override" }]);
});

test("an override that has not reached the ConfigMap is not in effect", () => {
  const scene = new Scene();
  scene.epp.spec.eppConfig = { config: OVERRIDE };
  expect(JSON.stringify(explain(scene).routing)).not.toContain("override");
});

test("a supplied ConfigMap is read as it is, and compared with the running picker", () => {
  const scene = new Scene({ spec: { eppConfig: { configMapRef: { name: "mine" } } } });
  const pool =
    "plugins: [{type: prefix-cache-scorer, name: prefix-cache}]\nschedulingProfiles: [{name: default, plugins: [{pluginRef: prefix-cache, weight: 9}]}]";
  const mine = scene.add(
    object("v1", "ConfigMap", "mine", { data: { "pool.yaml": pool, "epp.yaml": "blockSize: 32" } }),
  );
  expect(textOf(scene)).toMatch(/prefix-cache +9 +supplied +! the running picker has 0.35/);
  expect(textOf(scene)).toMatch(/blockSize +32 +supplied/);
  mine.data["pool.yaml"] = "plugins: {";
  expect(explain(scene).routing.source).toContain("missing or malformed");
});

test("F5's plugins are shown without our defaults", () => {
  const scene = new Scene({ vendor: "f5" });
  scene.configMap.data["pool.yaml"] = "plugins: [{type: hcl-picker}, {type: utilization-detector}]";
  expect(explain(scene).routing.plugins).toEqual(
    ["hcl-picker", "utilization-detector"].map((type) => ({
      name: type,
      type,
      origin: "generated",
      parameters: [],
    })),
  );
});

test("no credential is shown, and no escape", () => {
  const podTemplate = { spec: { containers: [{ name: "epp", env: [{ name: "KEY", value: "hunter2" }] }] } };
  const scene = new Scene({
    engine: "dynamo",
    spec: { natsURL: "nats://me:hunter2@nats:4222", podTemplate },
  });
  scene.epp.status.conditions[0].message = "\x1b[2J";
  expect(JSON.stringify(explain(scene))).not.toContain("hunter2");
  expect(textOf(scene, 80)).toContain("\\u001b[2J");
});
