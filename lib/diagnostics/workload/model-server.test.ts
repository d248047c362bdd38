import { describe, expect, test } from "bun:test";
import { spawnSync } from "node:child_process";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { commandsOf } from "./commands.ts";
import { readModelServer } from "./model-server.ts";
import { localRanksOf } from "./ranks.ts";

const variables = (env) =>
  Object.entries(env).map(([name, value]) =>
    typeof value === "string" ? { name, value } : { name, valueFrom: value },
  );
const container = (command, env = {}, rest = {}) => ({
  name: "main",
  image: "example.com/server:1",
  command,
  env: variables(env),
  ...rest,
});
const read = (...args) => readModelServer({ containers: [container(...args)] });
const script = (text, env = {}) => read(["/bin/bash", "-c", text], env);
const POD_IP = { fieldRef: { fieldPath: "status.podIP" } };

describe("the engine", () => {
  test.each([
    ["vllm", ["vllm", "serve", "m"]],
    ["vllm", ["tini", "--", "/opt/venv/bin/vllm", "serve", "m"]],
    ["vllm", ["python3", "-u", "-m", "vllm.entrypoints.openai.api_server", "--model", "m"]],
    ["sglang", ["python3", "-m", "sglang.launch_server", "--model-path=m"]],
    ["sglang", ["sglang", "serve", "--model", "m"]],
    ["trtllm", ["trtllm-serve", "m"]],
    ["trtllm", ["trtllm-llmapi-launch", "/usr/local/bin/trtllm-serve", "serve", "m"]],
    ["dynamo", ["python3", "-m", "dynamo.vllm", "--model", "m"]],
    ["dynamo", ["python3", "-m", "dynamo.mocker", "--model-path", "m"]],
  ])("is %s for %j", (engine, command) => {
    expect(read(command)).toMatchObject({ engine, isGuess: false, model: { value: "m" } });
  });

  test("is not TensorRT-LLM's router", () => {
    expect(read(["trtllm-serve", "disaggregated", "--config_file", "pools.yaml"])).toBeUndefined();
  });

  test("comes from the command before the image", () => {
    const image = "nvcr.io/nvidia/ai-dynamo/vllm-runtime:1.0.0";
    expect(read(["vllm", "serve", "m"], {}, { image }).engine).toBe("vllm");
    expect(read(["/start.sh"], {}, { image }).engine).toBe("dynamo");
  });

  test("has its defaults only where the entrypoint is known", () => {
    const args = ["--model", "m", "--port", "8001"];
    const official = read(undefined, {}, { image: "mirror:5000/vllm/vllm-openai:v0.11.0@sha256:ab", args });
    expect(official).toMatchObject({ port: { value: 8001 }, blockSize: { value: 16, isDefault: true } });
    const custom = read(undefined, {}, { image: "example.com/our-vllm:3", args });
    expect(custom).toMatchObject({ isGuess: true, port: { value: 8001 } });
    expect(custom.blockSize).toEqual({ from: expect.stringContaining("does not show") });
  });

  test("is not found in other programs, or in what a script only prints", () => {
    expect(read(["nginx"])).toBeUndefined();
    expect(read(undefined, {}, { image: "example.com/vllm-router:1" })).toBeUndefined();
    expect(script("echo vllm serve m\n# vllm serve m\ncat <<EOF\nvllm serve m\nEOF")).toBeUndefined();
  });
});

describe("the block size", () => {
  test.each([
    ["vllm serve m --block-size=64"],
    ["vllm serve m --block_size 64"],
    ["vllm serve m --block-size 8 --block-size 64"],
    ["set -e\ncd /work && exec vllm serve m \\\n  --port 80 \\\n  --block-size '64' 2>&1 | tee log"],
    ["vllm serve m --block-size $SIZE"],
    ["vllm serve m --block-size $(SIZE)"],
    [`vllm serve m --block-size "\${SIZE:-8}"`],
    [`vllm serve m --block-size \${UNSET:-64}`],
    [`vllm serve m \${SIZE:+--block-size $SIZE}`],
    ['export FLAGS="--port 80 --block-size 64"; vllm serve m $FLAGS &\nwait'],
    [`flags=(--port 80); flags+=(--block-size "$SIZE"); vllm serve m "\${flags[@]}"`],
    ['CMD="vllm serve m --block-size 64"; echo "$CMD"; eval "$CMD"'],
    [`sh -ec 'vllm serve m --block-size "$1"' sh 64`],
    ["if [ -f /a ]; then vllm serve a --block-size 64; else vllm serve b --block-size 64; fi"],
    ["if [ $RANK = 0 ]; then vllm serve a --block-size 64; else vllm serve a --headless; fi"],
  ])("is 64 in %j", (text) => {
    expect(script(text, { SIZE: "64" }).blockSize).toEqual({ value: 64, from: "--block-size" });
  });

  test.each([
    ["vllm serve m --block-size $(cat /size)"],
    ["vllm serve m --block-size $((8 * 8))"],
    ["vllm serve m --block-size $SECRET"],
    ["vllm serve m --block-size $FROM_THE_IMAGE"],
    ["vllm serve m --port 80 $SECRET"],
    ["vllm serve m --enforce-eager $SECRET"],
    ["vllm serve $SECRET"],
    ["vllm serve --config /etc/vllm.yaml"],
    ["vllm serve m --block-size big"],
    ["N=8; if [ -f /a ]; then N=64; fi; vllm serve m --block-size $N"],
    ["N=8; [ -f /a ] && N=64; vllm serve m --block-size $N"],
    [`. /etc/settings; vllm serve m --block-size \${N:-8}`],
    ['go() { vllm serve m --port 80 "$@"; }; go --block-size 64'],
    ["if [ -f /a ]; then vllm serve m --block-size 8; else vllm serve m; fi"],
  ])("is unknown in %j", (text) => {
    const { blockSize } = script(text, { SECRET: { secretKeyRef: { name: "s", key: "k" } } });
    expect(blockSize).toEqual({ from: expect.any(String) });
  });

  test.each([
    ["vllm serve m --host $POD_IP", 16],
    ["vllm serve m\n  --block-size 64", 16],
    ["python -m sglang.launch_server --model-path m", 1],
    ["python -m dynamo.mocker --model-path m", 64],
  ])("is the default in %j", (text, value) => {
    expect(script(text, { POD_IP }).blockSize).toMatchObject({ value, isDefault: true });
  });

  test("ignores arguments that follow a script which does not use them", () => {
    const after = (text) => read(["sh", "-c", text, "sh", "--block-size", "64"]).blockSize.value;
    expect([after("vllm serve m"), after('vllm serve m "$@"')]).toEqual([16, 64]);
  });

  test("follows the kubelet's variables, and ConfigMaps where they were read", () => {
    const command = ["vllm", "serve", "$$(A)", "--block-size=$(B)"];
    expect(read(command, { A: "6", B: "$(A)4" })).toMatchObject({
      model: { value: "$(A)" },
      blockSize: { value: 64 },
    });
    const pod = { containers: [container(command, {}, { envFrom: [{ configMapRef: { name: "c" } }] })] };
    expect(readModelServer(pod).blockSize.value).toBeUndefined();
    expect(readModelServer(pod, () => ({ B: "32" })).blockSize.value).toBe(32);
  });
});

test.each([
  ["vllm serve m", 1],
  ["vllm serve m -dp 4", 4],
  ["vllm serve m --data-parallel-size 16 --data-parallel-size-local 8", 8],
  ["vllm serve m --data-parallel-size 16 --data-parallel-rank $(INDEX)", 1],
  ["python3 -m sglang.launch_server --dp-size 16 --nnodes 2", 8],
  ["python3 -m sglang.launch_server --attn-dp-size 4", 4],
])("%s starts %d ranks in its pod", (command, ranks) => {
  const { program, line } = script(command);
  expect(localRanksOf(program, line).value).toBe(ranks);
});

test.each([
  ["vllm", { DYN_VLLM_DISAGGREGATION_MODE: "prefill" }, { role: { value: "prefill" } }],
  ["vllm", { DYN_TRTLLM_DISAGGREGATION_MODE: "prefill" }, { role: { value: "none" } }],
  ["trtllm", { DYN_TRTLLM_DISAGGREGATION_MODE: "decode" }, { role: { value: "decode" } }],
  ["trtllm", { DYN_TRTLLM_KV_BLOCK_SIZE: "64" }, { blockSize: { value: 64 } }],
])("dynamo.%s reads %j", (engine, env, settings) => {
  expect(script(`python3 -m dynamo.${engine}`, env)).toMatchObject(settings);
});

describe("cache events", () => {
  test.each([
    ["v1.0.1", '"endpoint":"tcp://0.0.0.0:5557"', "listening"],
    ["v0.4.9", '"endpoint":"tcp://0.0.0.0:5557"', "elsewhere"],
    ["latest", '"endpoint":"tcp://10.0.0.7:5557","bind":true', "listening"],
    ["latest", '"endpoint":"tcp://127.0.0.1:5557","bind":true', "elsewhere"],
    ["latest", '"bind":false', "elsewhere"],
  ])("SGLang %s with %s is %s", (tag, config, state) => {
    const command = [
      "python3",
      "-m",
      "sglang.launch_server",
      `--kv-events-config={"publisher":"zmq",${config}}`,
    ];
    const containers = [{ name: "engine", image: `lmsysorg/sglang:${tag}`, command }];
    expect(readModelServer({ containers }).events.value.state).toBe(state);
  });

  const ON = '"enable_kv_cache_events":true';
  test.each([
    ["", { state: "off" }],
    [`--kv-events-config '{"publisher":"zmq"}'`, { state: "off" }],
    [`--kv-events-config '{${ON}}'`, { state: "listening", port: 5557 }],
    [
      `--kv_events_config='{${ON},"endpoint":"tcp://*:20080","topic":"kv@$(POD_IP)"}'`,
      { state: "listening", port: 20080, rest: { topic: expect.stringContaining("kv@") } },
    ],
    [
      "--kv-events-config.enable_kv_cache_events true --kv-events-config.endpoint=tcp://*:7",
      { state: "listening", port: 7 },
    ],
    [
      `--kv-events-config '{${ON},"endpoint":"tcp://0.0.0.0:5557"}'`,
      { state: "elsewhere", endpoint: "tcp://0.0.0.0:5557" },
    ],
    [
      `--kv-events-config '{${ON},"endpoint":"tcp://epp.$(POD_IP):1"}'`,
      { state: "elsewhere", endpoint: "tcp://epp.…:1" },
    ],
    [`--kv-events-config '{${ON},"endpoint":"$(POD_IP)"}'`, undefined],
    ["--kv-events-config {oops", undefined],
  ])("with %j", (flags, events) => {
    expect(script(`vllm serve m ${flags}`, { POD_IP }).events.value).toEqual(events);
  });

  test("need a publisher in SGLang", () => {
    const events = (json) => read(["sglang", "serve", "--kv-events-config", json]).events.value.state;
    expect([events(`{${ON}}`), events('{"publisher":"zmq"}')]).toEqual(["off", "listening"]);
  });
});

test("names, switches and the token's Secret", () => {
  const token = { secretKeyRef: { name: "hub", key: "t" } };
  const flags =
    "--served-model-name chat org/m --tokenizer org/t --disable-log-stats --no-enable-prefix-caching";
  expect(script(`vllm serve /models/m ${flags}`, { HUGGING_FACE_HUB_TOKEN: token })).toMatchObject({
    model: { value: "/models/m" },
    tokenizer: { value: "org/t" },
    servedNames: { value: ["chat", "org/m"] },
    metrics: { value: false, from: "--disable-log-stats" },
    prefixCaching: { value: false },
    tokenSecret: { value: { name: "hub", key: "t" }, from: "HUGGING_FACE_HUB_TOKEN" },
  });
  expect(JSON.stringify(script("vllm serve m --api-key hunter2", { HF_TOKEN: "hf_hunter2" }))).not.toContain(
    "hunter2",
  );
});

test("a routing sidecar takes the requests, and the engine keeps its metrics", () => {
  const sidecar = {
    name: "proxy",
    image: "ghcr.io/llm-d/llm-d-routing-sidecar:v0.3.0",
    args: ["--port=8000"],
  };
  const containers = [
    container(["vllm", "serve", "m", "--port=8200", '--kv-transfer-config={"kv_role":"kv_both"}']),
  ];
  expect(
    readModelServer({ containers, initContainers: [{ ...sidecar, restartPolicy: "Always" }] }),
  ).toMatchObject({
    port: { value: 8000 },
    metricsPort: { value: 8200 },
    front: { container: "proxy" },
    role: { value: "either" },
  });
});

test("a Dynamo worker beside its frontend", () => {
  const text = `python -m dynamo.frontend --router-mode direct &
    DYN_SYSTEM_PORT=9090 env DYN_EVENT_PLANE=nats python -m dynamo.vllm --model m --is-prefill-worker`;
  expect(script(text, { NATS_SERVER: "nats://bus:4222", DYN_DISCOVERY_BACKEND: "etcd" })).toMatchObject({
    program: "dynamo.vllm",
    port: { value: 8000 },
    metricsPort: { value: 9090 },
    front: { routerMode: { value: "direct" } },
    role: { value: "prefill" },
    eventPlane: { value: "nats" },
    natsURL: { value: "nats://bus:4222" },
    discovery: { value: "etcd" },
  });
  expect(script("python -m dynamo.vllm --model m")).toMatchObject({
    metrics: { value: false },
    front: undefined,
  });
});

test("words come out as bash splits them", () => {
  const piece = fc.constantFrom(
    "a",
    "$A/",
    '"$A"',
    "'$A b'",
    "\\ ",
    '""',
    `\${E}`,
    `\${E:-x y}`,
    `"\${U-z}"`,
    `"\\"q"`,
    " ",
    " \\\n ",
  );
  const env = { A: " one  two ", E: "" };
  const check = (pieces) => {
    const words = `first ${pieces.join("")} last`;
    const printed = spawnSync("bash", ["-c", `printf '%s|' ${words}`], {
      env: { ...env, PATH: process.env.PATH },
    });
    const [{ argv }] = commandsOf(
      container(["sh", "-c", words], env),
      () => undefined,
      () => true,
    );
    expect(`${argv.join("|")}|`).toBe(printed.stdout.toString());
  };
  forAll([fc.array(piece, { maxLength: 8 })], check, 60);
});

test("a script that doubles a variable for ever, or nests without end, is unknown", () => {
  expect(script(`A=1; ${"A=$A$A; ".repeat(200)} vllm serve m --port $A`).port.value).toBeUndefined();
  expect(script("A='eval $A'; eval $A")).toBeUndefined();
  expect(script(`${"( ".repeat(20_000)}true`)).toBeUndefined();
});
