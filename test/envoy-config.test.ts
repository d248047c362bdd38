import { afterAll, beforeAll, expect, test } from "bun:test";
import { join } from "node:path";
import { POD_HEADER, startPod } from "../lib/simulation/simulator/pod.ts";
import { ROOT, startServe } from "./harness/binary.ts";
import { chat, post, text, user } from "./harness/chat.ts";
import { eventually, freePorts, scratch, start } from "./harness/process.ts";
import { suite } from "./harness/suite.ts";

/** Envoy with the manual's configuration, in which only the two ports are changed. */
async function startDocumentedEnvoy(picker) {
  const [port] = freePorts(1);
  const file = join(scratch(), "envoy.yaml");
  const config = (await Bun.file(join(ROOT, "docs/envoy/envoy.yaml")).text())
    .replace("127.0.0.1, port_value: 8080", `127.0.0.1, port_value: ${port}`)
    .replace("127.0.0.1, port_value: 9002", `127.0.0.1, port_value: ${picker.split(":")[1]}`);
  await Bun.write(file, config);
  const envoy = start(["envoy", "--config-path", file, "--concurrency", "1", "--disable-hot-restart"]);
  const url = `http://127.0.0.1:${port}`;
  await envoy.until(() => fetch(`${url}/v1/models`, { proxy: false }));
  return { ...envoy, url };
}

suite("the manual's Envoy configuration", ["envoy"], () => {
  let pods;
  let picker;
  let envoy;
  beforeAll(async () => {
    pods = { a: startPod({ name: "a" }), b: startPod({ name: "b" }) };
    picker = await startServe(["--endpoints", `${pods.a.address},${pods.b.address}`]);
    envoy = await startDocumentedEnvoy(picker.extProc);
  });
  afterAll(() => Promise.all([envoy, picker, pods.a, pods.b].map(({ stop }) => stop())));

  test("a streamed answer names its pod, and the picker has the decision and its outcome", async () => {
    const headers = { "x-request-id": "hello-1" };
    const reply = await post(envoy.url, { messages: [user("Hello")], stream: true }, { headers });
    expect(await reply.text()).toContain("data: [DONE]");
    const { address } = pods[reply.headers.get(POD_HEADER)];
    expect(reply.headers.get("x-served-by")).toBe(address);
    await eventually(async () => {
      const decision = await fetch(`http://${picker.http}/api/v1/decisions/hello-1`, { proxy: false });
      expect(await decision.json()).toMatchObject({ outcome: { status: 200 } });
      expect(await picker.metric("epp_endpoint_responses_total", { model_server_pod: address })).toBe(1);
    });
  });

  test("new conversations spread over the pods, and each stays on its pod", async () => {
    const used = new Set();
    for (const seed of ["one", "two", "three", "four"]) {
      const messages = [user(text(seed, 2000))];
      const first = await chat(envoy.url, messages);
      expect((await chat(envoy.url, [...messages, first.message, user("go on")])).pod).toBe(first.pod);
      used.add(first.pod);
    }
    expect(used).toEqual(new Set(["a", "b"]));
  });

  test("a client cannot choose the address, with the picker running or gone", async () => {
    using decoy = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response() });
    const headers = { "x-gateway-destination-endpoint": decoy.url.host };
    const send = () => post(envoy.url, { messages: [user("Hello")] }, { headers });
    expect((await send()).headers.get(POD_HEADER)).toMatch(/^[ab]$/);
    await picker.stop();
    expect((await send()).status).toBe(500);
  });
});
