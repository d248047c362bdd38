import { expect, test } from "bun:test";
import { deployment, NOW, object, podOf, Scene } from "../../../test/harness/scene.ts";
import { rayCluster, vllmRuntime } from "../../../test/harness/workloads.ts";
import { diagnose } from "../doctor/diagnose.ts";
import { Assembler } from "./assemble.ts";
import { fromBundle, toBundle } from "./bundle.ts";
import { readBundle } from "./bundle-file.ts";
import { PodReader } from "./pod-reader.ts";
import { redactLog, redactObject } from "./redact.ts";

function save(scene) {
  const snapshot = scene.gather();
  return JSON.stringify(
    toBundle(
      { inventory: scene.inventory(), observations: scene.observations(), now: NOW },
      { ...snapshot, others: [] },
      [snapshot],
    ),
  );
}

function judged({ inventory, observations, now }) {
  return diagnose(new Assembler(inventory, now).gather(inventory.listings.F5EPP.items[0], observations));
}

test.each(["vllm", "sglang", "dynamo"])("a bundle of %s is judged as the cluster was", (engine) => {
  for (const vendor of ["kubectl-epp", "f5"]) {
    const scene = new Scene({
      engine,
      vendor,
      spec: { blockSize: 32, tokenizer: { hfTokenSecret: { name: "hf" } } },
    });
    scene.pool.spec.endpointPickerRef.port.number = 9003;
    scene.forbid("NetworkPolicy");
    const diagnosis = diagnose(scene.gather());
    expect(diagnosis.findings).not.toBeEmpty();
    expect(judged(fromBundle(JSON.parse(save(scene)), "saved"))).toEqual(diagnosis);
  }
});

test("a bundle of format 1 still opens", async () => {
  const saved = await readBundle(`${import.meta.dir}/../../../testdata/doctor/bundle-v1.json`);
  expect(judged(saved).findings).toContainEqual(expect.objectContaining({ code: "EPP211" }));
});

test("no credential and no stranger's object is saved", () => {
  const scene = new Scene({
    engine: "dynamo",
    spec: { natsURL: "nats://user:s3cr3t-1@nats:4222", tokenizer: { hfTokenSecret: { name: "hf" } } },
  });
  scene.addSecret("hf", { token: "s3cr3t-2" });
  scene.server.env.push({ name: "HF_TOKEN", value: "s3cr3t-3" }, { name: "MAX_TOKENS", value: "4096" });
  scene.server.args.push(
    "--api-key",
    "s3cr3t-4",
    "--hf-token=s3cr3t-5",
    "export AWS_SECRET_ACCESS_KEY='s3cr3t 6'; run --api-key s3cr3t-7",
  );
  scene.server.envFrom = [{ configMapRef: { name: "settings" } }];
  scene.add(
    object("v1", "ConfigMap", "settings", {
      data: { DB_PASSWORD: "s3cr3t-8", "app.yaml": "token: s3cr3t-9\n", MODE: "fast" },
    }),
  );
  scene.workload.metadata.annotations = {
    "kubectl.kubernetes.io/last-applied-configuration": '{"name":"HF_TOKEN","value":"s3cr3t-3"}',
  };
  const billing = deployment("billing", { name: "main", args: ["s3cr3t-10"] });
  scene.add(billing, podOf(billing, 0), object("v1", "ConfigMap", "ledger", { data: { note: "s3cr3t-11" } }));
  scene.logs.epp = "using password=s3cr3t-12";

  const saved = save(scene);
  expect(saved).not.toContain("s3cr3t");
  expect(saved).not.toContain(btoa("s3cr3t-2"));
  for (const kept of ['"MODE":"fast"', "nats:4222"]) expect(saved).toContain(kept);
});

test("of variables and flags, only what checks read is saved", () => {
  const scene = new Scene();
  const values = {
    REDIS_PWD: "s3cr3t",
    DB: "Server=db;Uid=sa;P=s3cr3t",
    ODD: "s3cr3t",
    WEIGHTS: "org/model",
  };
  const env = { ...values, EXTRA: "--block-size 32 --licence s3cr3t" };
  scene.server.env = Object.entries(env).map(([name, value]) => ({ name, value }));
  scene.server.command = ["sh", "-c"];
  scene.server.args = [
    `# it's s3cr3t
    login s3cr3t && mysql -ps3cr3t; export K="s3cr3t too"; echo \${ODD:-s3cr3t} > f
    exec vllm serve "$WEIGHTS" --api-key s3cr3t s3cr3t --port 8001 \\
      --odd=s3cr3t --other '{"a": "s3cr3t"}' --more "$ODD" $EXTRA`,
  ];
  const saved = save(scene);
  expect(saved).not.toContain("s3cr3t");
  for (const kept of ["org/model", "--port 8001", "--block-size 32"]) expect(saved).toContain(kept);
  expect(judged(fromBundle(JSON.parse(saved), "saved"))).toEqual(diagnose(scene.gather()));
});

test.each([
  'if [ -n "$ODD" ]; then echo -n "$ODD" | login; fi',
  '[[ "$A" == s3cr3t ]] && (( 1 )) && echo -n s3cr3t',
  "cat > f <<EOF\ns3cr3t\n\ns3cr3t $A\nEOF",
  "cat <<< s3cr3t; for K in s3cr3t; do f() { curl -u s3cr3t; }; done",
  'case "$A" in s3cr3t) K=(s3cr3t --key s3cr3t);; esac',
  `export A_PORT="$(curl -H s3cr3t)" B=\`get s3cr3t\` C=$'s3cr3t' D=\${A/x/s3cr3t}`,
  `export N=$(( \${A:-128} * 2 )); git commit -m s3cr3t`,
  `bash -c 'login s3cr3t'; eval "login s3cr3t"; EXTRA="--key s3cr3t"`,
])("a script keeps no credential in %j, and its server is still found", (line) => {
  const scene = new Scene();
  scene.server.env = [{ name: "ODD", value: "s3cr3t" }];
  scene.server.command = ["bash", "-c"];
  scene.server.args = [`${line}\nexec vllm serve org/model --port 8001`];
  expect(scene.bundle()).not.toContain("s3cr3t");
  expect(scene.diagnose().findings).not.toBeEmpty();
  expect(scene.diagnoseBundle()).toEqual(scene.diagnose());
});

test("no credential is kept in a script that does not parse, an annotation or an operator's own fields", () => {
  const scene = new Scene();
  scene.server.command = ["sh", "-c", "fi ) s3cr3t; done 's3cr3t"];
  scene.workload.spec.template.metadata.annotations = { "example.com/copy": "s3cr3t" };
  const worker = {
    componentType: "worker",
    envs: [{ name: "ODD", value: "s3cr3t" }],
    extraPodSpec: { mainContainer: { args: ["python3 -m dynamo.vllm --model org/graph --odd s3cr3t"] } },
  };
  scene.add(
    object("nvidia.com/v1alpha1", "DynamoGraphDeployment", "graph", { spec: { services: { worker } } }),
  );
  const [runtime, ray] = [vllmRuntime(), rayCluster()];
  runtime.spec.vllmConfig.extraArgs = ["--api-key", "s3cr3t", "--block-size=48"];
  ray.spec.headGroupSpec.rayStartParams = { "redis-password": "s3cr3t" };
  for (const each of [runtime, ray]) scene.add({ ...each, metadata: { ...each.metadata, name: "more" } });
  expect(scene.bundle()).toContain("--block-size=48");
  expect(scene.bundle()).toContain("dynamo.vllm --model org/graph");
  expect(scene.bundle()).not.toContain("s3cr3t");
});

test.each([
  "using password=s3cr3t",
  "REDIS_PWD=s3cr3t",
  "Server=db;AccountKey=s3cr3t;x",
  "vllm serve m --api-key s3cr3t s3cr3t --port 1",
  "non-default args: {'api_key': ['s3cr3t', 's3cr3t']}",
])("a log on screen loses the credential in %s", async (line) => {
  const reader = new PodReader({ withTimeout: () => ({ logs: async () => line }) });
  const { object: shown } = await reader.log(new Scene().pickerPod, "epp", false);
  expect(shown).toContain("REDACTED");
  expect(shown).not.toContain("s3cr3t");
});

test("references to credentials, and flags that only sound like one, are kept", () => {
  const words = [
    "--hf-token",
    "$(HF_TOKEN)",
    "--tokenizer",
    "gpt2",
    "--max-tokens=8",
    "--eos-token",
    "2",
    'run --api-key "$KEY" --hf-token --port 80',
  ];
  expect(redactObject(words)).toEqual(words);
});

test("a log loses tokens and prompts as it is read", () => {
  const log = `401 with Bearer hf_${"a".repeat(34)}\n{"m":"pick","prompt":"my diary"}\n"m"="pick"|"body"="my diary"\nready`;
  expect(redactLog(log)).not.toMatch(/hf_a|diary/);
  expect(redactLog(log)).toMatch(/^401 .*\n.*pick.*\n.*pick.*\nready$/);
});

test("a later or damaged bundle is refused with the next step", () => {
  const saved = JSON.parse(save(new Scene()));
  expect(() => fromBundle({ ...saved, formatVersion: 2 }, "b.json")).toThrow(/formatVersion 1 only/);
  saved.listings.InferencePool.items[0].spec = 7;
  expect(() => fromBundle(saved, "b.json")).toThrow(/b.json: damaged bundle: InferencePool spec/);
});

test.each([
  [["--api-key", "s3cr3t", "s3cr3t", "-tp", "2"], "-tp"],
  [["vllm serve --api-key \\\n  s3cr3t \\\n  --port 8001"], "--port 8001"],
  [["curl -H 'Authorization: Bearer s3cr3t' localhost"], "localhost"],
  [["https://store.example/model?sv=1&sig=s3cr3t&sp=r"], "sp=r"],
  ...["NGC_KEY", "VLLM_API_KEYS", "REDIS_PASS", "Authorization"].map((name) => [
    { name, value: "s3cr3t" },
    name,
  ]),
  [{ engineLabelKey: "engine", ENGINE_LABEL_KEY: "kept" }, "kept"],
])("%j keeps no credential", (value, kept) => {
  const text = JSON.stringify(redactObject(value));
  expect(text).not.toContain("s3cr3t");
  expect(text).toContain(kept);
});
