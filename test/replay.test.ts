import { expect, setDefaultTimeout, test } from "bun:test";
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { recording } from "../lib/picker/telemetry/recording.ts";
import { startPod } from "../lib/simulation/simulator/pod.ts";
import { epp, startProxy, startServe } from "./harness/binary.ts";
import { post, text, user } from "./harness/chat.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { scratch, TIMEOUT_MS } from "./harness/process.ts";
import { suite } from "./harness/suite.ts";

setDefaultTimeout(TIMEOUT_MS);

/** Two conversations of three turns. Resolves to the recording's file. */
async function record(launch) {
  await using stack = new AsyncDisposableStack();
  const pod = stack.adopt(startPod({ name: "pod" }), (each) => each.stop());
  const file = join(scratch(), "traffic.jsonl");
  const { url, stop } = await launch(["--endpoints", pod.address, "--record", file], stack);
  const headers = { "x-request-id": "private-id", "x-gateway-inference-fairness-id": "private-tenant" };
  for (const turns of [1, 2, 3]) {
    for (const chat of ["a", "b"]) {
      const messages = Array.from({ length: turns }, (_, turn) => user(text(`${chat}${turn}`)));
      const body = { messages, max_tokens: 8, stream: true, stream_options: { include_usage: true } };
      await (await post(url, body, { headers })).text();
    }
  }
  await fetch(`${url}/v1/models`);
  await stop("SIGTERM");
  return file;
}

async function viaProxy(args, stack) {
  return stack.use(await startProxy(["--text-only", ...args]));
}

async function expectReplayed(file) {
  const written = await Bun.file(file).text();
  expect(written).not.toContain("private");
  expect(written).not.toContain(text("a0", 3));
  const { stdout } = await epp(["replay", "-f", file, "--pods", "1", "--policy", "default", "-o", "json"]);
  const { trace, recorded, policies } = JSON.parse(stdout);
  expect(trace.requests).toBe(6);
  expect(recorded.hitRate).toBeGreaterThan(0.45);
  expect(Math.abs(policies[0].hitRate - recorded.hitRate)).toBeLessThan(0.03);
}

test("the proxy's recording holds no prompt, and replays at the hit rate that the engine reported", async () => {
  const file = await record(viaProxy);
  await expectReplayed(file);
});

suite("behind Envoy", ["envoy"], () => {
  test("so does serve's", async () => {
    const file = await record(async (args, stack) => {
      const picker = stack.adopt(await startServe(args), (each) => each.stop());
      const envoy = stack.adopt(await startEnvoy(picker.extProc), (each) => each.stop());
      return { url: envoy.url, stop: picker.stop };
    });
    await expectReplayed(file);
  });
});

test("each recording has a salt of its own, and is bounded", async () => {
  const request = { entry: { time: 0, targetModel: "m", choices: [] }, startedAt: 0, decidedAt: 0 };
  const files = ["a", "b"].map((name) => join(scratch(), name));
  for (const file of files) {
    const telemetry = recording(file, 2000);
    for (let i = 0; i < 50; i++) telemetry(request, {}, { cacheSalt: "", parts: [text("same")] }).ended({});
    expect(Math.max(statSync(file).size, statSync(`${file}.1`).size)).toBeLessThanOrEqual(2000);
    expect(existsSync(`${file}.2`)).toBe(false);
  }
  const [a, b] = await Promise.all(
    files.map(async (file) => Bun.JSONL.parse(await Bun.file(`${file}.1`).text())),
  );
  expect(a[1].blocks).toBe(a[0].blocks);
  expect(b[0].blocks.slice(0, 8)).not.toBe(a[0].blocks.slice(0, 8));
});

const TRACE = Array.from({ length: 60 }, (_, i) => {
  const hash_ids = Array.from({ length: 40 }, (_, block) => 100 * (i % 7) + block);
  return JSON.stringify({ timestamp: 1000 * i, input_length: 40 * 512, output_length: 4, hash_ids });
}).join("\n");

test("capacity is given for each policy, and for the user's own", async () => {
  const cwd = scratch();
  await Bun.write(join(cwd, "pool.yaml"), "plugins: [{ type: queue-scorer }]");
  const args = "replay -f - --pods 4 --capacity --ttft 2s --tpot 500ms --config-file pool.yaml -o json";
  const { simulated, policies } = JSON.parse((await epp(args.split(" "), { cwd, input: TRACE })).stdout);
  const byName = Object.fromEntries(policies.map((policy) => [policy.name, policy]));
  expect(simulated).toBe(true);
  expect(Object.keys(byName)).toEqual(["default", "llm-d", "lmetric", "dynamo", "round-robin", "pool.yaml"]);
  for (const { attainment } of policies) expect(attainment).toBeGreaterThanOrEqual(0.9);
  for (const figure of ["capacity", "hitRate"])
    expect(byName.default[figure]).toBeGreaterThan(byName["round-robin"][figure]);
});

test("--responses changes what this picker sees, and not what its rivals do", async () => {
  const run = async (...args) =>
    JSON.parse(
      (
        await epp(
          [
            ..."replay -f - --pods 4 --speed 10 --slowdown 1,3 --policy default,lmetric -o json".split(" "),
            ...args,
          ],
          { input: TRACE },
        )
      ).stdout,
    );
  const [whole, none] = await Promise.all([run(), run("--responses", "none")]);
  expect(none.policies[0]).not.toEqual(whole.policies[0]);
  expect(none.policies[1]).toEqual(whole.policies[1]);
  expect(none.notes).toContainEqual(expect.stringContaining("shows it no responses"));
});

test.each([
  [["--tpot", "50"], 2, "with its unit"],
  [["--cache-tokens", "1,000,000"], 2, "no separators"],
  [["--policy", "llmd"], 2, "llm-d"],
  [["--pods", "2", "--capacity", "--speed", "2"], 2, "leave out one"],
  [["-f", "absent.jsonl"], 1, "absent.jsonl: no such file"],
])("%j is refused", async (args, code, cause) => {
  expect(await epp(["replay", "-f", "-", ...args], { input: TRACE })).toMatchObject({
    code,
    stdout: "",
    stderr: expect.stringContaining(cause),
  });
});
