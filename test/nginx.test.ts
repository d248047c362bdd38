import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { API_PATHS } from "../lib/picker/report/report.ts";
import { ROUTING_HEADERS } from "../lib/picker/router/trust.ts";
import { POD_HEADER, startPod } from "../lib/simulation/simulator/pod.ts";
import { startServe, startShim } from "./harness/binary.ts";
import { chat, post, text, user } from "./harness/chat.ts";
import { extProcClient } from "./harness/grpc.ts";
import { NGINX, startNginx } from "./harness/nginx.ts";
import { eventually, start } from "./harness/process.ts";
import { suite } from "./harness/suite.ts";

/** NGINX Gateway Fabric's `gateway` program, built by hand. */
const FABRIC = process.env.EPP_TEST_NGF_GATEWAY;

suite("with NGINX", NGINX, () => {
  let pods;
  let picker;
  beforeAll(async () => {
    pods = ["a", "b", "c"].map((name) => startPod({ name }));
    picker = await startServe(["--endpoints", pods.map(({ address }) => address).join(",")]);
  });
  afterAll(() => Promise.all([picker, ...pods].map(({ stop }) => stop())));
  const settles = () =>
    eventually(async () => {
      expect(await picker.metric("epp_endpoint_in_flight_requests")).toBe(0);
      expect(await picker.metric("epp_open_streams")).toBe(0);
    });

  async function startFabricShim(...args) {
    const shim = start([FABRIC, "endpoint-picker", ...args]);
    const url = "http://127.0.0.1:54800";
    await shim.until(() => fetch(url, { proxy: false }));
    return { ...shim, url };
  }

  for (const [name, skip, startOne] of [
    ["our shim", false, () => startShim()],
    ["Gateway Fabric's shim", !FABRIC, () => startFabricShim()],
    ["Gateway Fabric's shim, without TLS", !FABRIC, () => startFabricShim("--endpoint-picker-disable-tls")],
  ]) {
    describe.skipIf(skip)(name, () => {
      let shim;
      let nginx;
      beforeAll(async () => {
        shim = await startOne();
        nginx = await startNginx(shim.url, picker.extProc);
      });
      afterAll(() => Promise.all([nginx.stop(), shim.stop()]));

      test("the pods' speeds are learned from their counters", async () => {
        const measurements = async () => {
          const { endpoints } = await (await fetch(`http://${picker.http}${API_PATHS.state}`)).json();
          return endpoints.reduce((sum, { speed }) => sum + (speed?.measurements ?? 0), 0);
        };
        const before = await measurements();
        await chat(nginx.url, [user(text(`speed ${name}`, 200))]);
        await eventually(async () => expect(await measurements()).toBeGreaterThan(before));
      });

      test("a request reaches the picked pod, and its conversation stays there", async () => {
        const messages = [user(text(name, 2000))];
        const picks = () =>
          Promise.all(
            pods.map(({ address }) =>
              picker.metric("epp_endpoint_picks_total", { model_server_pod: address }),
            ),
          );
        const before = await picks();
        const first = await chat(nginx.url, messages);
        await settles();
        const second = await chat(nginx.url, [...messages, first.message, user("go on")]);
        expect(second.pod).toBe(first.pod);
        const gained = (await picks()).map((count, index) => count - before[index]);
        expect(gained).toEqual(["a", "b", "c"].map((pod) => (pod === first.pod ? 2 : 0)));
        await settles();
      });

      test("a request without a body is routed, and a client cannot choose its picker or pod", async () => {
        using decoy = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response() });
        const headers = { "x-epp-port": `${decoy.port}`, "x-gateway-destination-endpoint": decoy.url.host };
        const reply = await fetch(`${nginx.url}/v1/models`, { proxy: false, headers });
        expect([reply.status, reply.headers.get(POD_HEADER)]).toEqual([
          200,
          expect.stringMatching(/^[abc]$/),
        ]);
      });

      test("a refusal reaches the client", async () => {
        const reply = await post(nginx.url, '{"messages": [');
        expect([reply.status, (await reply.json()).error.type]).toEqual([400, "BadRequest"]);
      });
    });
  }

  test("a client steers no engine, by a header or by its body", async () => {
    const echo = ({ headers }) => Response.json([...headers.keys()]);
    using pod = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: echo });
    await using stack = new AsyncDisposableStack();
    const [own, shim] = await Promise.all([startServe(["--endpoints", pod.url.host]), startShim()]);
    const nginx = await startNginx(shim.url, own.extProc);
    for (const { stop } of [own, shim, nginx]) stack.defer(stop);

    const steering = ROUTING_HEADERS.filter((name) => !/^x-(gateway|llm-d)-/.test(name));
    const headers = Object.fromEntries(steering.map((name) => [name, "1"]));
    const arrived = await (await post(nginx.url, { prompt: "hi" }, { headers })).json();
    expect(arrived.filter((name) => steering.includes(name))).toEqual([]);
    const reply = await post(nginx.url, { prompt: "hi", kv_transfer_params: { remote_host: "127.0.0.2" } });
    expect([reply.status, await reply.text()]).toEqual([400, expect.stringContaining("kv_transfer_params")]);
  });

  test("the picker serves a client with the habits of Gateway Fabric's shim", async () => {
    async function ask(prompt) {
      const client = extProcClient(picker.extProc, { tls: true });
      const call = client.open();
      call.send(
        { requestHeaders: { headers: { headers: [{ key: "content-type", value: "application/json" }] } } },
        {
          requestBody: { body: Buffer.from(JSON.stringify({ messages: [user(prompt)] })), endOfStream: true },
        },
      );
      call.halfClose();
      const [{ requestHeaders }] = await call.rest().finally(client.close);
      const { header } = requestHeaders.response.headerMutation.setHeaders.at(-1);
      return `${header.key}: ${header.rawValue}`;
    }
    const answers = await Promise.all(Array.from({ length: 30 }, (_, n) => ask(text(`habits ${n}`))));
    expect(new Set(answers)).toEqual(
      new Set(pods.map(({ address }) => `x-gateway-destination-endpoint: ${address}`)),
    );
    await settles();
  });
});
