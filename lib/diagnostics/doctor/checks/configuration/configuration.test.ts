import { cases } from "../../../../../test/harness/cases.ts";
import { minutesAgo, object } from "../../../../../test/harness/scene.ts";
import { CONFIGURATION_CHECKS } from "./checks.ts";

const set = Object.assign;
const files = { source: "files" };
const override =
  (config) =>
  ({ epp }) =>
    set(epp.spec, { eppConfig: { config } });
const weights = (...names) => ({
  schedulingProfiles: [{ name: "default", plugins: names.map((pluginRef) => ({ pluginRef, weight: 0.2 })) }],
});

const POOL_YAML =
  "plugins:\n- type: queue-scorer\nschedulingProfiles:\n- name: default\n  plugins:\n  - pluginRef: queue-scorer\n";

const supplied = (options = {}) => ({
  given: { ...options, spec: { eppConfig: { configMapRef: { name: "mine" } } } },
  healthy(scene) {
    scene.data = { "pool.yaml": POOL_YAML, "epp.yaml": "engine: vllm\n" };
    scene.mine = scene.add(object("v1", "ConfigMap", "mine", { data: scene.data }));
  },
});

const edit = ({ mine }) =>
  set(mine.metadata, { managedFields: [{ time: minutesAgo(5), fieldsV1: { "f:data": {} } }] });

cases(CONFIGURATION_CHECKS, [
  [
    "EPP601",
    "a mistyped type",
    {
      given: files,
      healthy: override({ plugins: [{ type: "lora-affinity-scorer" }] }),
      broken: override({ plugins: [{ type: "lora-afinity-scorer" }] }),
      says: 'did you mean "lora-affinity-scorer"',
    },
  ],
  [
    "EPP601",
    "F5's own plugins are known, and a stranger is only doubted",
    {
      given: { ...files, vendor: "f5" },
      healthy: override({
        plugins: [{ name: "hcl-picker", parameters: { hot: 1 } }, { type: "f5-future-scorer" }],
      }),
      broken: override({ plugins: [{ type: "crystal-ball" }] }),
      severity: "warning",
      says: "F5's may accept it",
    },
  ],
  [
    "EPP601",
    "what F5's controller generated is known, and what it refused is not",
    {
      given: { vendor: "f5" },
      healthy(scene) {
        scene.configMap.data["pool.yaml"] = "plugins:\n- {name: warmth, type: secret-sauce}\n";
        scene.pickerPods.push({
          ...scene.pickerPod,
          metadata: { ...scene.pickerPod.metadata, name: "starting" },
          status: {},
        });
        override({ plugins: [{ name: "warmth", parameters: { degrees: 1 } }] })(scene);
      },
      broken: override({ plugins: [{ name: "queue-scorr", parameters: {} }] }),
    },
  ],
  [
    "EPP601",
    "our controller refuses the override",
    {
      broken(scene) {
        override({ plugins: [{ type: "crystal-ball" }] })(scene);
        for (const condition of scene.epp.status.conditions)
          set(condition, { status: "False", reason: "InvalidSpec" });
      },
      says: "crystal-ball",
    },
  ],
  [
    "EPP601",
    "in a supplied pool.yaml, without the list of every plugin",
    {
      ...supplied(),
      broken: ({ data }) => set(data, { "pool.yaml": "plugins: [{type: queue-scorr}]" }),
      says: /did you mean "queue-scorer"\?$/m,
    },
  ],
  [
    "EPP602",
    "a type in place of the name",
    {
      given: files,
      healthy: override(weights("prefix-cache")),
      broken: override(weights("prefix-cache-scorer")),
      severity: "warning",
      says: "prefix-cache-scorer",
    },
  ],
  [
    "EPP602",
    "in a supplied pool.yaml",
    {
      ...supplied(),
      broken: ({ data }) => set(data, { "pool.yaml": `${POOL_YAML}  - pluginRef: prefix-cache\n` }),
      says: "pool.yaml: schedulingProfiles[0].plugins[1].pluginRef",
    },
  ],
  [
    "EPP603",
    "the fix keeps the other gates",
    {
      given: files,
      healthy: override({ flowControl: { maxBytes: 1000 }, featureGates: ["dataLayer", "flowControl"] }),
      broken: ({ epp }) => epp.spec.eppConfig.config.featureGates.pop(),
      says: '"featureGates":["dataLayer","flowControl"]',
    },
  ],
  [
    "EPP603",
    "in a supplied pool.yaml",
    {
      ...supplied(),
      broken: ({ data }) => set(data, { "pool.yaml": `${POOL_YAML}flowControl: {maxBytes: 1000}\n` }),
    },
  ],
  [
    "EPP604",
    "no ConfigMap",
    {
      ...supplied(),
      broken: (scene) => scene.remove(scene.mine),
      says: "create configmap mine --from-file=pool.yaml --from-file=epp.yaml",
    },
  ],
  [
    "EPP604",
    "a mistyped key",
    {
      ...supplied(),
      broken({ data }) {
        data["epp.yml"] = data["epp.yaml"];
        delete data["epp.yaml"];
      },
      says: ["has no epp.yaml", "pool.yaml, epp.yml"],
    },
  ],
  [
    "EPP605",
    "edited since the start",
    { ...supplied(), broken: edit, says: "rollout restart deployment/llama-epp" },
  ],
  [
    "EPP606",
    "a bad edit is no reason to restart",
    {
      ...supplied({ vendor: "f5" }),
      broken(scene) {
        scene.data["pool.yaml"] = "plugins: [\n";
        edit(scene);
      },
      says: /pool\.yaml:\d+:\d+: not valid YAML/,
    },
  ],
  [
    "EPP606",
    "a wrong parameter",
    {
      healthy: override({ plugins: [{ name: "utilization-detector", parameters: { headroom: 1 } }] }),
      broken: override({ plugins: [{ name: "utilization-detector", parameters: { headrom: 1 } }] }),
      says: 'did you mean "headroom"',
    },
  ],
  [
    "EPP607",
    "another engine",
    {
      ...supplied(),
      broken: ({ data }) => set(data, { "epp.yaml": "engine: sglang\n" }),
      says: "engine is sglang by epp.yaml, and vllm by the spec",
    },
  ],
]);
