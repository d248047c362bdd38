// That all of a pick reaches Envoy, and all of a response's story reaches the picker.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { once } from "node:events";
import { connect } from "node:net";
import { ROUTING_HEADERS } from "../lib/picker/router/trust.ts";
import { post } from "./harness/chat.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { eventually, freePorts } from "./harness/process.ts";
import { queued, startScripted } from "./harness/scripted-picker.ts";
import { suite } from "./harness/suite.ts";

const USAGE = '"usage":{"prompt_tokens":7,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":4}}';
const COUNTS = { inputTokens: 7, outputTokens: 3, cachedTokens: 4 };

/** Tells what reached it, except on /held, where the test writes the response. */
function startBackend() {
  const held = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    routes: {
      "/usage": new Response(`{"choices":[],${USAGE}}`, { status: 201 }),
      "/whole": new Response(`{${USAGE}}`, { headers: { "content-type": "application/json" } }),
      "/held": () =>
        new Response(
          new ReadableStream({
            start(controller) {
              held.push(controller);
              controller.enqueue('data: {"usage":null}\n\n');
            },
          }),
          { headers: { "content-type": "text/event-stream" } },
        ),
    },
    fetch: async (request) => Response.json({ headers: request.headers, body: await request.text() }),
  });
  return { address: server.url.host, held, stop: () => server.stop(true) };
}

suite("a pick, through Envoy", ["envoy"], () => {
  describe.each([
    ["FULL_DUPLEX_STREAMED", "FULL_DUPLEX_STREAMED", "plaintext"],
    ["FULL_DUPLEX_STREAMED", "FULL_DUPLEX_STREAMED", "TLS"],
    ["BUFFERED", "STREAMED", "plaintext"],
  ])("requests %s, responses %s, in %s", (request, response, transport) => {
    const dead = `127.0.0.1:${freePorts(1)[0]}`;
    let backend;
    let picker;
    let envoy;
    let answer;
    beforeAll(async () => {
      backend = startBackend();
      picker = await startScripted(async (question) => ({
        address: backend.address,
        ...(await answer(question)),
      }));
      const pods = [backend.address, dead];
      envoy = await startEnvoy(picker.extProc, { request, response, pods, tls: transport === "TLS" });
    });
    afterAll(() => Promise.all([envoy.stop(), picker.stop(), backend.stop()]));

    function send(path, changes = {}, init = {}) {
      answer = typeof changes === "function" ? changes : () => changes;
      picker.picks.length = 0;
      return fetch(envoy.url + path, { method: "POST", body: "{}", proxy: false, ...init });
    }
    const outcome = () =>
      eventually(() => {
        expect(picker.picks[0].outcomes).toHaveLength(1);
        return picker.picks[0].outcomes[0];
      });

    test("its headers replace the client's routing headers, and its response headers reach the client", async () => {
      const headers = Object.fromEntries(ROUTING_HEADERS.map((name) => [name, "forged"]));
      const changes = {
        headers: { "x-dynamo-worker-instance-id": "42" },
        responseHeaders: { "x-session-token": "s" },
      };
      const reply = await send("/", changes, { headers });
      const seen = (await reply.json()).headers;
      expect(Object.values(seen).filter((value) => value.includes("forged"))).toEqual([]);
      expect([seen["x-dynamo-worker-instance-id"], reply.headers.get("x-session-token")]).toEqual([
        "42",
        "s",
      ]);
    });

    test.each([1, 200_000])("a changed body of %d characters arrives whole", async (length) => {
      const body = "é".repeat(length);
      const seen = await (await send("/", { body: Buffer.from(body) }, { body: '{"model":"alias"}' })).json();
      expect(seen.body === body).toBe(true);
      expect([undefined, String(2 * length)]).toContain(seen.headers["content-length"]);
    });

    test("a fallback answers for a dead endpoint, and the picker is told which", async () => {
      expect((await send("/", { address: dead, fallbacks: [backend.address] })).status).toBe(200);
      expect((await outcome()).servedBy).toBe(backend.address);
    });

    test("the status, size and usage of a JSON response are reported", async () => {
      const { length } = await (await send("/usage")).bytes();
      expect(await outcome()).toMatchObject({ status: 201, usage: COUNTS, responseBytes: length });
      expect(picker.picks[0].firstBytes).toBe(0);
    });

    test("the first byte is reported at once, and usage is read across chunks", async () => {
      const reader = (await send("/held")).body.getReader();
      await reader.read();
      expect(picker.picks[0]).toMatchObject({ firstBytes: 1, outcomes: [] });
      for (const piece of `data: {${USAGE}}\n\ndata: [DONE]\n\n`.match(/.{1,11}/gs)) {
        backend.held.at(-1).enqueue(piece);
        expect(Buffer.from((await reader.read()).value).toString()).toBe(piece);
      }
      backend.held.at(-1).close();
      expect(await outcome()).toMatchObject({ status: 200, usage: COUNTS });
      expect([picker.picks[0].firstBytes, (await outcome()).cancelled]).toEqual([1, undefined]);
    });

    test("a client that leaves in the middle of a response is a cancellation", async () => {
      const leave = new AbortController();
      await send("/held", {}, { signal: leave.signal });
      leave.abort();
      expect(await outcome()).toMatchObject({ status: 200, cancelled: true });
    });

    test("a client that leaves while it is queued leaves the queue", async () => {
      const leave = new AbortController();
      send("/", queued, { signal: leave.signal }).catch(() => {});
      await eventually(() => expect(picker.picks[0].signal.aborted).toBe(false));
      leave.abort();
      await eventually(() => expect(picker.picks[0].signal.aborted).toBe(true));
      await eventually(async () => expect(await picker.metric("epp_open_streams")).toBe(0));
    });

    test("a body that ends in trailers is routed", async () => {
      answer = () => ({});
      const socket = connect(Number(new URL(envoy.url).port), "127.0.0.1");
      socket.write(
        "POST / HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\nx-sum: 1\r\n\r\n",
      );
      const [reply] = await once(socket, "data");
      socket.destroy();
      expect([`${reply}`.split("\r")[0], picker.picks.at(-1).body]).toEqual(["HTTP/1.1 200 OK", "{}"]);
    });
  });

  test("a gateway that is sent no response bodies still keeps a request in flight until it ends", async () => {
    await using stack = new AsyncDisposableStack();
    const stopping = (part) => stack.adopt(part, ({ stop }) => stop());
    const backend = stopping(startBackend());
    const picker = stopping(await startScripted(() => ({ address: backend.address })));
    const envoy = stopping(await startEnvoy(picker.extProc, { request: "BUFFERED", response: "NONE" }));
    const reader = (await fetch(`${envoy.url}/held`, { proxy: false })).body.getReader();
    await reader.read();
    await (await post(envoy.url, {})).text();
    await eventually(() => expect(picker.picks.map(({ outcomes }) => outcomes.length)).toEqual([0, 1]));
    backend.held[0].close();
    await eventually(() => expect(picker.picks[0].outcomes).toEqual([{ status: 200 }]));
    expect(picker.picks[0].hidesFirstToken).toBe(true);
  });

  test("if it lets the picker ask, it sends whole answers, and the streams whose model must be renamed", async () => {
    await using stack = new AsyncDisposableStack();
    const stopping = (part) => stack.adopt(part, ({ stop }) => stop());
    const backend = stopping(startBackend());
    const picker = stopping(
      await startScripted(({ headers }) => ({ address: backend.address, responseModel: headers["x-alias"] })),
    );
    const adjust = (_, http) =>
      Object.assign(http.http_filters[0].typed_config, { allow_mode_override: true });
    const envoy = stopping(
      await startEnvoy(picker.extProc, { request: "BUFFERED", response: "NONE", adjust }),
    );
    const event = (model) => `data: {"model":"${model}",${USAGE}}\n\n`;
    async function stream(headers) {
      const response = await fetch(`${envoy.url}/held`, {
        method: "POST",
        body: "{}",
        headers,
        proxy: false,
      });
      backend.held.at(-1).enqueue(event("real"));
      backend.held.at(-1).close();
      return response.text();
    }

    expect(await stream({})).toEndWith(event("real"));
    expect(await stream({ "x-alias": "alias" })).toEndWith(event("alias"));
    const whole = await fetch(`${envoy.url}/whole`, { method: "POST", body: "{}", proxy: false });
    expect((await whole.json()).usage.prompt_tokens).toBe(7);
    await eventually(() =>
      expect(picker.picks.map(({ outcomes }) => outcomes.map(({ usage }) => usage))).toEqual([
        [undefined],
        [COUNTS],
        [COUNTS],
      ]),
    );
  });
});
