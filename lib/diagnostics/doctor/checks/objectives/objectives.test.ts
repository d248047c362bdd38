import { cases } from "../../../../../test/harness/cases.ts";
import { crd, minutesAgo, object } from "../../../../../test/harness/scene.ts";
import { poolFound } from "./accepted.ts";
import { OBJECTIVE_CHECKS } from "./checks.ts";

const set = Object.assign;
const GROUP = "inference.networking.x-k8s.io";

const rule = (from, ...targets) => ({
  matches: from && [{ model: { value: from } }],
  targets: targets.map((modelRewrite) => ({ modelRewrite })),
});

function attach(scene, kind, name, spec, metadata = {}) {
  return scene.add(
    object(`${GROUP}/v1alpha2`, kind, name, { metadata, spec: { poolRef: { name: "llama" }, ...spec } }),
  );
}

function healthy(scene) {
  scene.model = scene.report.endpoints?.[0].model ?? scene.server.args[1];
  scene.objective = attach(scene, "InferenceObjective", "batch", { priority: -1 });
  scene.rules = [rule(undefined, scene.model), rule("small", scene.model, scene.model)];
  scene.rewrite = attach(scene, "InferenceModelRewrite", "aliases", { rules: scene.rules });
}

cases(
  [poolFound, ...OBJECTIVE_CHECKS],
  [
    [
      "EPP701",
      "a mistyped pool",
      {
        healthy,
        broken: ({ objective }) => set(objective.spec.poolRef, { name: "lama" }),
        says: '{"poolRef":{"name":"llama"}}',
      },
    ],
    [
      "EPP701",
      "the F5EPP's name in place of the pool's",
      {
        given: { source: "files" },
        healthy,
        broken: ({ objective, epp }) => set(objective.spec.poolRef, { name: epp.metadata.name }),
        says: '{"poolRef":{"name":"llama"}}',
      },
    ],
    [
      "EPP701",
      "the wrong namespace",
      { healthy, broken: ({ rewrite }) => set(rewrite.metadata, { namespace: "default" }), says: "move it" },
    ],
    [
      "EPP701",
      "files need not hold the pool, but a near miss counts",
      {
        given: { source: "files" },
        healthy: (scene) =>
          set(scene, {
            objective: attach(scene, "InferenceObjective", "batch", { poolRef: { name: "somewhere-else" } }),
          }),
        broken: ({ objective }) => set(objective.spec.poolRef, { name: "llamma" }),
      },
    ],
    [
      "EPP702",
      "the objective's own group",
      {
        healthy,
        broken: ({ objective }) => set(objective.spec.poolRef, { group: GROUP }),
        says: "InvalidPoolRef",
      },
    ],
    [
      "EPP703",
      "weights on only some targets",
      {
        healthy,
        broken: ({ rules }) => set(rules[1].targets[0], { weight: 90 }),
        says: "spec.rules[1].targets: only some have a weight",
      },
    ],
    [
      "EPP704",
      "a mistyped model",
      {
        healthy,
        broken: ({ rules, model }) => set(rules[0].targets[0], { modelRewrite: model.toLowerCase() }),
        says: /"value":"HuggingFaceTB/,
      },
    ],
    [
      "EPP704",
      "a name that may be an adapter's, until adapters are off",
      {
        healthy(scene) {
          healthy(scene);
          scene.rules.push(rule("sql", "sql-lora"));
          scene.server.args.push("--enable-lora");
        },
        broken: ({ server }) => server.args.pop(),
        says: "No model server serves sql-lora",
      },
    ],
    [
      "EPP705",
      "an older resource takes the model",
      {
        healthy,
        broken: (scene) =>
          attach(
            scene,
            "InferenceModelRewrite",
            "a-newer",
            { rules: [rule("small", scene.model)] },
            { creationTimestamp: minutesAgo(1) },
          ),
        says: "rule 1 of aliases already takes small",
      },
    ],
    [
      "EPP705",
      "a second rule for every model",
      {
        healthy,
        broken: ({ rules, model }) => rules.push(rule(undefined, model)),
        says: "already takes every model",
      },
    ],
    [
      "EPP705",
      "a wildcard",
      { healthy, broken: ({ rules, model }) => rules.push(rule("gpt-*", model)), says: "letter for letter" },
    ],
    [
      "EPP706",
      "the CRD came after F5's picker",
      {
        given: { vendor: "f5" },
        healthy(scene) {
          healthy(scene);
          scene.definition = scene.add(crd(`inferenceobjectives.${GROUP}`, "v1alpha2"));
        },
        broken: ({ definition }) => set(definition.metadata, { creationTimestamp: minutesAgo(10) }),
        says: "rollout restart",
      },
    ],
    [
      "EPP707",
      "behind NGINX",
      {
        healthy,
        broken: ({ gatewayClass }) =>
          set(gatewayClass.spec, { controllerName: "gateway.nginx.org/nginx-gateway-controller" }),
      },
    ],
  ],
);
