// Requests that only one pod can answer, and the model's name in a response, by every way into the picker.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "bun:test";
import { SILENT } from "../lib/core/log.ts";
import { createPicker } from "../lib/index.ts";
import { listenProxy } from "../lib/picker/server/proxy/listener.ts";
import { ModelPools } from "../lib/picker/server/proxy/model-pools.ts";
import { startProxy, startServe, startShim } from "./harness/binary.ts";
import { text } from "./harness/chat.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { NGINX, startNginx } from "./harness/nginx.ts";
import { EVENT_STREAM, sse, startEngine } from "./harness/scripted-engine.ts";
import { suite } from "./harness/suite.ts";

const KEY = "engine-key";
const HEADERS = { "content-type": "application/json", authorization: `Bearer ${KEY}` };
const TRUST = ["--trust", "model-rewrite"];

/** Stores its responses as vLLM does. */
function startStoringEngine() {
  const stored = new Set();
  return startEngine({
    key: KEY,
    reply({ path, body }) {
      const { model, stream, previous_response_id: previous = path.split("/")[3] } = JSON.parse(body || "{}");
      if (previous && !stored.has(previous)) return Response.json({ error: {} }, { status: 404 });
      if (path !== "/v1/responses") return Response.json({ id: previous });
      const response = { id: `resp_${crypto.randomUUID()}`, model, output: [{ id: "msg_1" }] };
      stored.add(response.id);
      const events = ["created", "completed"].map((type) => sse({ response }, `response.${type}`));
      return stream ? new Response(events.join(""), EVENT_STREAM) : Response.json(response);
    },
  });
}

async function send(url, path, body, headers) {
  const init = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const reply = await fetch(`${url}/v1/responses${path}`, { ...init, headers: { ...HEADERS, ...headers } });
  const answer = await reply.text();
  expect(reply.status).toBe(200);
  return body?.stream ? JSON.parse(answer.split("data: ").at(-1)).response : JSON.parse(answer);
}

let engines;
let endpoints;
beforeAll(() => {
  engines = [startStoringEngine(), startStoringEngine(), startStoringEngine()];
  endpoints = ["--endpoints", engines.map(({ address }) => address).join(",")];
});
afterAll(() => Promise.all(engines.map(({ stop }) => stop())));

/** Resolves to the number of requests that the engines got beyond the clients' own. */
async function converse(url, laterUrl = url) {
  for (const engine of engines) engine.requests.length = 0;
  for (let chat = 0; chat < 6; chat++) {
    const turn = (number) => ({ model: "simulated", input: text(`${url} ${chat} ${number}`, 30) });
    const first = await send(url, "", { ...turn(0), stream: chat % 2 === 0 });
    const second = await send(laterUrl, "", { ...turn(1), previous_response_id: first.id });
    await send(laterUrl, `/${second.id}`);
    await send(laterUrl, `/${first.id}/cancel`, {});
  }
  const counts = engines.map(({ requests }) => requests.length);
  return counts.reduce((sum, count) => sum + count) - 24;
}

async function expectRenamed(url) {
  for (const stream of [false, true]) {
    const body = { model: "an-alias-longer-than-its-target", input: "hi", stream };
    const response = await send(url, "", body, { "x-gateway-model-name-rewrite": "simulated" });
    expect(response.model).toBe(body.model);
    const sent = engines.flatMap(({ requests }) => requests.splice(0)).map((seen) => seen.body);
    expect(sent).toContain(JSON.stringify({ ...body, model: "simulated" }));
  }
}

function stopping(server) {
  onTestFinished(() => server.stop());
  return server;
}

suite("behind Envoy", ["envoy"], () => {
  test.each([
    ["FULL_DUPLEX_STREAMED", "FULL_DUPLEX_STREAMED"],
    ["BUFFERED", "STREAMED"],
    ["BUFFERED", "BUFFERED"],
  ])(
    "with %s and %s bodies, no pod is asked, and the model's name is restored",
    async (request, response) => {
      const picker = stopping(await startServe([...endpoints, ...TRUST]));
      const envoy = stopping(await startEnvoy(picker.extProc, { request, response }));
      expect(await converse(envoy.url)).toBe(0);
      await expectRenamed(envoy.url);
    },
  );
});

suite("behind NGINX", NGINX, () => {
  test("the picker sees no response, so it asks the pods, with the client's key", async () => {
    const [picker, shim] = (await Promise.all([startServe(endpoints), startShim()])).map(stopping);
    const nginx = stopping(await startNginx(shim.url, picker.extProc));
    expect(await converse(nginx.url)).toBeGreaterThan(0);
  });
});

describe("the proxy", () => {
  test("remembers its own responses, and finds those that were made before it started", async () => {
    const [first, second] = (await Promise.all([startProxy(endpoints), startProxy(endpoints)])).map(stopping);
    expect(await converse(first.url)).toBe(0);
    await converse(first.url, second.url);
  });

  test("restores the name of a rewritten model", async () => {
    const pools = new ModelPools({ apiKey: KEY });
    pools.setEndpoints(engines.map(({ address }) => ({ address })));
    pools.setRewrites([{ name: "all", rules: [{ targets: [{ model: "simulated" }] }] }]);
    await pools.refresh();
    const proxy = await listenProxy(pools, { host: "127.0.0.1", port: 0, logger: SILENT });
    onTestFinished(() => proxy.close(0).then(() => pools.close()));
    await expectRenamed(proxy.url);
  });
});

describe("the library", () => {
  const follow = (picker, id) =>
    picker.pick({ body: JSON.stringify({ input: "on", previous_response_id: id }) });

  test("follows the id that `done` was given, to the fallback that served it", async () => {
    const addresses = ["127.0.0.1:1", "127.0.0.1:2", "127.0.0.1:3"];
    const picker = createPicker({ endpoints: addresses, readMetrics: async () => "" });
    onTestFinished(() => picker.close());
    for (const servedBy of addresses) {
      const pick = await picker.pick({ body: '{"input":"hi"}' });
      expect(pick.mayBeStored).toBe(true);
      pick.done({ status: 200, servedBy, responseId: `resp_${servedBy.at(-1)}` });
    }
    for (const address of addresses)
      expect((await follow(picker, `resp_${address.at(-1)}`)).address).toBe(address);
    expect((await picker.pick({ body: '{"input":"hi","store":false}' })).mayBeStored).toBe(false);
  });

  test("asks about no id that could name another route, and routes an unknown one anywhere", async () => {
    const picker = createPicker({ endpoints: engines.map(({ address }) => address), apiKey: KEY });
    onTestFinished(() => picker.close());
    for (const engine of engines) engine.requests.length = 0;
    for (const id of ["../../sleep", "a\r\nb", "resp_unknown"])
      expect((await follow(picker, id)).ok).toBe(true);
    const asked = engines.flatMap(({ requests }) => requests.map(({ path }) => path));
    expect(asked).toEqual(engines.map(() => "/v1/responses/resp_unknown"));
  });
});
