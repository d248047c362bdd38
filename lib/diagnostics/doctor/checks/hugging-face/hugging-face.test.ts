import { expect, test } from "bun:test";
import { cases } from "../../../../../test/harness/cases.ts";
import { minutesAgo, object, Scene } from "../../../../../test/harness/scene.ts";
import { f5Metrics, MODEL, setEnv } from "../../../../../test/harness/scene-engines.ts";
import { all, flags as serving } from "../../../../../test/harness/scene-steps.ts";
import { diagnose } from "../../diagnose.ts";
import { HUGGING_FACE_CHECKS } from "./checks.ts";

const TOKEN = `hf_${"a1B2".repeat(8)}`;
const WITH_TOKEN = { spec: { tokenizer: { hfTokenSecret: { name: "hf" } } } };
const [F5, FILES] = [{ vendor: "f5" }, { source: "files" }];
const LOCAL = { name: "mine", source: "local", path: "/models/tokenizer" };

const stored = (scene) => {
  scene.secret = scene.addSecret("hf", { token: TOKEN });
};
const holding =
  (stringData) =>
  ({ secret }) =>
    Object.assign(secret, { stringData });
const rewritten = ({ secret }) => {
  secret.metadata.managedFields = [{ time: minutesAgo(5), fieldsV1: { "f:data": {} } }];
};
const failing =
  (reason) =>
  ({ report }) =>
    Object.assign(report.tokenizer, {
      state: "failed",
      trouble: { reason, message: `the Hub said ${reason}; do something` },
    });
const logging =
  (line) =>
  ({ logs }) =>
    Object.assign(logs, { epp: `${minutesAgo(3)} "m"="tokenizer load failed"|"err"="${line}"` });
const probed =
  (reason) =>
  ({ probes }) => {
    probes.hub = {
      state: "answered",
      hub: "https://hub.test",
      repository: MODEL,
      trouble: reason && { reason, message: reason },
    };
  };
const counting = (counts) => (scene) => Object.assign(scene, { pickerMetrics: f5Metrics(counts) });
const untokenized = counting({ noQuery: 1 });
const pinning = (name) => (scene) => scene.respec({ tokenizer: { name } });
const enginesToken = ({ server }) =>
  setEnv(server, "HF_TOKEN", { secretKeyRef: { name: "theirs", key: "t" } });
const KWARGS = "--default-chat-template-kwargs";
const tokenizing = (tokenizer) => (scene) => scene.respec({ tokenizer });
const troubled =
  (reason) =>
  ({ report }) =>
    Object.assign(report.tokenizer, { trouble: { reason, message: `${reason}; do something` } });
function mountedTemplate(scene) {
  scene.add(object("v1", "ConfigMap", "templates", { data: { chat: "{{ messages }}\n" } }));
  const configMap = { name: "templates", items: [{ key: "chat", path: "t.jinja" }] };
  scene.workload.spec.template.spec.volumes = [{ name: "templates", configMap }];
  scene.server.volumeMounts = [{ name: "templates", mountPath: "/etc/templates/" }];
  scene.server.args.push("--chat-template=/etc/templates/t.jinja");
}
const TOKEN_STORED = { given: WITH_TOKEN, healthy: stored };

cases(HUGGING_FACE_CHECKS, [
  [
    "EPP301",
    "no Secret",
    {
      ...TOKEN_STORED,
      broken: (scene) => scene.remove(scene.secret),
      says: `kubectl -n llm create secret generic hf --from-literal=token="\${HF_TOKEN:?}"\nkubectl -n llm rollout restart deployment/llama-epp`,
    },
  ],
  [
    "EPP301",
    "no Secret, and a 401",
    {
      ...TOKEN_STORED,
      broken: all((scene) => scene.remove(scene.secret), failing("no_token")),
      severity: "error",
      says: "the Hub said no_token",
    },
  ],
  [
    "EPP301",
    "the token under another key",
    { ...TOKEN_STORED, broken: holding({ HF_TOKEN: TOKEN }), says: '"key":"HF_TOKEN"' },
  ],
  ["EPP301", "no such key", { ...TOKEN_STORED, broken: holding({ user: "me" }), says: "patch secret hf" }],
  ...Object.entries({
    empty: "",
    "encoded twice": btoa(`${TOKEN}\n`),
    quotes: `"${TOKEN}"`,
    placeholder: "$HF_TOKEN",
  }).map(([says, token]) => [
    "EPP302",
    says,
    {
      given: WITH_TOKEN,
      healthy: all(stored, holding({ token: `${TOKEN}\n` })),
      broken: holding({ token }),
      says,
    },
  ]),
  [
    "EPP302",
    "a newline under F5's picker",
    {
      given: { ...WITH_TOKEN, ...F5 },
      healthy: all(stored, untokenized),
      broken: holding({ token: `${TOKEN}\n` }),
      says: "newline",
    },
  ],
  [
    "EPP303",
    "mended after the pod started",
    {
      ...TOKEN_STORED,
      broken: all(rewritten, failing("bad_token")),
      severity: "error",
      says: "rollout restart",
    },
  ],
  ["EPP303", "rotated under a loaded tokenizer", { ...TOKEN_STORED, broken: rewritten, severity: "info" }],
  [
    "EPP304",
    "a refused token",
    { ...TOKEN_STORED, broken: failing("bad_token"), says: ["Secret hf, key token", "patch secret hf"] },
  ],
  [
    "EPP304",
    "a new token that is refused too",
    { ...TOKEN_STORED, broken: all(rewritten, failing("bad_token"), probed("bad_token")) },
  ],
  [
    "EPP304",
    "a token that has expired since",
    {
      given: WITH_TOKEN,
      healthy: all(stored, probed()),
      broken: probed("bad_token"),
      severity: "warning",
      says: "next starts",
    },
  ],
  [
    "EPP304",
    "a gated model and no token",
    { broken: failing("no_token"), says: "create secret generic llama-hf-token" },
  ],
  [
    "EPP304",
    "no token, where the engine has one",
    { broken: all(enginesToken, failing("no_token")), says: '{"name":"theirs","key":"t"}' },
  ],
  [
    "EPP304",
    "a 401 in F5's log",
    {
      given: { ...WITH_TOKEN, ...F5 },
      healthy: all(stored, untokenized, logging("401 tokens are too few")),
      broken: logging("status code 401"),
      says: "status code 401",
    },
  ],
  [
    "EPP305",
    "terms not accepted",
    { ...TOKEN_STORED, broken: failing("gated"), says: `accept the terms on the page of ${MODEL}` },
  ],
  ["EPP305", "a 403 in F5's log", { given: F5, healthy: logging("403 Forbidden"), broken: untokenized }],
  [
    "EPP306",
    "an alias, from the flags",
    {
      given: FILES,
      healthy: serving("--served-model-name=original/model"),
      broken: serving("--served-model-name", "chat"),
      severity: "warning",
      says: `{"name":"${MODEL}"}`,
    },
  ],
  [
    "EPP306",
    "a path",
    {
      given: FILES,
      healthy: serving("--model=/models/m", "--served-model-name=org/m"),
      broken: serving("--served-model-name=/models/m"),
      severity: "warning",
      says: "MODEL_REPOSITORY",
    },
  ],
  [
    "EPP306",
    "an alias that the Hub answers with 401",
    {
      broken: all(failing("no_token"), ({ report }) =>
        Object.assign(report.tokenizer, { name: "acme/chat" }),
      ),
      says: '"acme/chat"',
    },
  ],
  [
    "EPP306",
    "a misspelled pin",
    { broken: all(pinning("org/typo"), failing("unknown_repository")), says: 'no repository "org/typo"' },
  ],
  [
    "EPP307",
    "no tokenizer.json",
    { broken: failing("no_tokenizer_json"), says: `${MODEL} has no tokenizer.json` },
  ],
  [
    "EPP307",
    "F5's counters, explained by the probe",
    { given: F5, broken: all(counting({ noQuery: 90 }), probed("no_tokenizer_json")), says: "90 of 90" },
  ],
  ["EPP308", "no way to the Hub", { broken: failing("network"), says: "*.hf.co" }],
  [
    "EPP309",
    "nothing mounted",
    {
      given: {
        ...FILES,
        spec: {
          tokenizer: LOCAL,
          podTemplate: {
            spec: {
              containers: [{ name: "epp", volumeMounts: [{ name: "m", mountPath: "/models/" }] }],
              volumes: [{ name: "m", emptyDir: {} }],
            },
          },
        },
      },
      broken: (scene) => scene.respec({ tokenizer: { ...LOCAL, path: "/models-2" } }),
      severity: "warning",
    },
  ],
  [
    "EPP309",
    "the picker found no folder",
    { given: { spec: { tokenizer: LOCAL } }, broken: failing("bad_path") },
  ],
  ...[
    ["unsloth/Meta-Llama-3.1-8B", "Qwen/Qwen3-8B"],
    ["NousResearch/Llama-3.2-1B", "meta-llama/Llama-2-7b-hf"],
    ["acme/our-finetune", "openai-community/gpt2"],
  ].map(([copy, stranger]) => [
    "EPP310",
    `${stranger}, unlike ${copy}`,
    {
      given: FILES,
      healthy: all(serving("--model=meta-llama/Llama-3.1-8B-Instruct"), pinning(copy)),
      broken: pinning(stranger),
      says: stranger,
    },
  ]),
  [
    "EPP311",
    "an alias under F5's picker",
    {
      given: { ...F5, spec: { tokenizer: { name: MODEL } } },
      healthy: untokenized,
      broken: serving("--served-model-name", "chat"),
      says: ["InferenceModelRewrite", `"modelRewrite":"${MODEL}"`],
    },
  ],
  [
    "EPP312",
    "no chat template",
    {
      healthy: ({ report }) => Object.assign(report.tokenizer.skipped, { no_prompt: 900, busy: 30 }),
      broken: ({ report }) => Object.assign(report.tokenizer.skipped, { no_chat_template: 900 }),
      says: "instruct",
    },
  ],
  [
    "EPP312",
    "F5's counters alone",
    {
      given: F5,
      healthy: counting({ hit: 400, noQuery: 3 }),
      broken: counting({ noQuery: 90 }),
      severity: "error",
      says: "--probe",
    },
  ],
  [
    "EPP312",
    "a template that does not parse",
    {
      broken: ({ report }) =>
        Object.assign(report.tokenizer, { trouble: { reason: "bad_chat_template", message: "unreadable" } }),
    },
  ],
  ["EPP313", "only the engine has a token", { given: FILES, broken: enginesToken }],
  [
    "EPP360",
    "default arguments that the picker lacks",
    {
      healthy: all(
        serving(KWARGS, '{"enable_thinking": false}'),
        tokenizing({ chatTemplateKwargs: { enable_thinking: false } }),
      ),
      broken: tokenizing({ chatTemplateKwargs: { enable_thinking: false, other: 1 } }),
      says: '{"chatTemplateKwargs":{"enable_thinking":false,"other":null}}',
    },
  ],
  [
    "EPP360",
    "a template in a ConfigMap",
    {
      given: FILES,
      healthy: all(mountedTemplate, tokenizing({ chatTemplate: "{{ messages }}" })),
      broken: tokenizing({ chatTemplate: "{{ tools }}" }),
      says: '{"chatTemplate":"{{ messages }}\\n"}',
    },
  ],
  [
    "EPP360",
    "a template in the image",
    { broken: serving("--chat-template", "/app/t.jinja"), says: "-- cat /app/t.jinja" },
  ],
  [
    "EPP360",
    "a template that only the picker has",
    { broken: tokenizing({ chatTemplate: "{{ 1 }}" }), says: '{"chatTemplate":null}' },
  ],
  [
    "EPP360",
    "a revision",
    { broken: serving("--revision", "v2"), severity: "info", says: '{"revision":"v2"}' },
  ],
  [
    "EPP360",
    "a flag that cannot be followed",
    {
      broken: serving("--exclude-tools-when-tool-choice-none"),
      severity: "info",
      says: ["--enable-scale-out", '{"renderer":"pods"}'],
    },
  ],
  ["EPP361", "the picker's report", { broken: troubled("rendered_by_code"), says: '{"renderer":"pods"}' }],
  [
    "EPP361",
    "the flags alone",
    {
      given: FILES,
      broken: all(serving("--tokenizer-mode", "mistral"), tokenizing({ mode: "mistral" })),
      severity: "info",
    },
  ],
  [
    "EPP362",
    "no render route",
    {
      healthy: all(serving("--chat-template", "/app/t.jinja"), tokenizing({ renderer: "pods" })),
      broken: troubled("renderer_missing"),
      says: "do something",
    },
  ],
]);

test("Secrets that cannot be read are not checked, and the 401 is still named", () => {
  const scene = new Scene(WITH_TOKEN);
  scene.forbid("Secret");
  failing("bad_token")(scene);
  const { findings, notChecked } = diagnose(scene.gather());
  expect(findings.map(({ code }) => code)).toEqual(["EPP304", "EPP290"]);
  expect(notChecked.map(({ code }) => code)).toEqual(expect.arrayContaining(["EPP301", "EPP302", "EPP303"]));
});

test("what is gathered of a Secret holds no part of its value", () => {
  const scene = new Scene(WITH_TOKEN);
  stored(scene);
  expect(JSON.stringify(scene.observations())).not.toContain(TOKEN.slice(3, 11));
});
