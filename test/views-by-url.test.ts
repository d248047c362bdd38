// status, doctor, explain and tui against a proxy, with no cluster.
import { afterAll, beforeAll, expect, setDefaultTimeout, test } from "bun:test";
import { startPod } from "../lib/simulation/simulator/pod.ts";
import { epp, startProxy, startServe } from "./harness/binary.ts";
import { post, text, user } from "./harness/chat.ts";
import { eventually, freePorts, TIMEOUT_MS } from "./harness/process.ts";
import { suite } from "./harness/suite.ts";
import { openPlugin } from "./harness/terminal.ts";

setDefaultTimeout(TIMEOUT_MS);

const pods = ["org/a", "org/a", "b"].map((model, index) =>
  startPod({ name: `pod-${index}`, servedModels: [model] }),
);
let proxy;
const view = (...args) => epp([...args, "--url", `${proxy.url}/v1`]);

beforeAll(async () => {
  proxy = await startProxy(["--text-only", "--endpoints", pods.map(({ address }) => address).join()]);
  const body = { model: "org/a", messages: [user(text("a"))] };
  await (await post(proxy.url, body, { headers: { "x-request-id": "first" } })).text();
});
afterAll(() => Promise.all([proxy, ...pods].map((each) => each.stop())));

test("a healthy proxy", async () => {
  expect((await view("status")).stdout).toMatch(/^org\/a +org\/a +vllm +2\/2 +1 +Healthy/m);
  expect(JSON.parse((await view("status", "b", "-ojson")).stdout).pools).toMatchObject([{ pool: "b" }]);
  const doctor = await view("doctor", "-ojson");
  expect([doctor.code, JSON.parse(doctor.stdout)]).toMatchObject([
    0,
    { pools: ["org/a", "b"], findings: [] },
  ]);
  expect(doctor.stdout).not.toContain("a bug");
  expect((await view("explain")).stdout).toMatch(
    /^Pool org\/a has 2 endpoints.*first-token-scorer.*^Pool b /ms,
  );
  expect((await view("explain", "--request", "first")).stdout).toStartWith(
    "Request first went to 127.0.0.1:",
  );
  expect((await view("explain", "--requests")).stdout).toContain("first");
});

test("a wrong URL or name is explained", async () => {
  expect(await view("doctor", "org/b")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no pool serves"),
  });
  for (const [url, cause] of [
    [pods[0].address, "is no picker"],
    [`127.0.0.1:${freePorts(1)}`, "cannot reach"],
  ])
    expect(await epp(["status", "--url", url])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(cause),
    });
});

test("serve's metrics port works too", async () => {
  const picker = await startServe(["--endpoints", pods[2].address]);
  try {
    await eventually(async () =>
      expect((await epp(["doctor", "--url", picker.http])).stdout).toContain("! EPP881"),
    );
  } finally {
    await picker.stop();
  }
});

suite("in a terminal", ["tmux"], () => {
  test("the TUI lists the pools, and it and doctor show a server that dies", async () => {
    await using terminal = await openPlugin(["tui", "--url", proxy.url]);
    await terminal.shows(/org\/a +vllm +2\/2/);
    await terminal.press("j", "Enter");
    await terminal.shows("Pool org/a has 2 endpoints in service");
    for (const [key, sign] of [
      ["3", "first"],
      ["5", "first-token-scorer"],
      ["6", "Kubernetes"],
      ["7", "--log-file"],
    ]) {
      await terminal.press(key);
      await terminal.shows(sign);
    }
    await terminal.press("2");
    await pods[0].stop();
    // An idle pool may warn of stale metrics a moment before it ejects the pod.
    await terminal.shows("EPP807", "in flight");
    expect(await view("doctor")).toMatchObject({ code: 1, stdout: expect.stringContaining(pods[0].address) });
  });
});
