import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { startServe } from "./harness/binary.ts";
import { post, text, user } from "./harness/chat.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { eventually } from "./harness/process.ts";
import { suite } from "./harness/suite.ts";

/** Tells the client exactly what reached it. On /held it sends one event, and the next only when told to. */
function startBackend() {
  const gate = { release: () => {} };
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    routes: {
      "/metrics": new Response("vllm:num_requests_waiting 0\n"),
      "/held": () =>
        new Response(
          async function* () {
            const { promise, resolve } = Promise.withResolvers();
            gate.release = resolve;
            yield "data: first\n\n";
            await promise;
            yield "data: second\n\n";
          },
          { headers: { "content-type": "text/event-stream" } },
        ),
    },
    fetch: async (request) =>
      new Response(await request.bytes(), {
        headers: { "x-seen": JSON.stringify(request.headers), "x-port": String(server.port) },
      }),
  });
  return {
    address: `127.0.0.1:${server.port}`,
    port: String(server.port),
    gate,
    stop: () => server.stop(true),
  };
}

suite("through Envoy", ["envoy"], () => {
  describe.each([
    ["FULL_DUPLEX_STREAMED", "FULL_DUPLEX_STREAMED"],
    ["BUFFERED", "BUFFERED"],
    ["BUFFERED", "STREAMED"],
    ["BUFFERED", "NONE"],
    ["STREAMED", "STREAMED"],
    ["NONE", "NONE"],
  ])("requests %s, responses %s", (request, response) => {
    const seesBodies = request === "FULL_DUPLEX_STREAMED" || request === "BUFFERED";
    let backends;
    let serve;
    let envoy;
    beforeAll(async () => {
      backends = [startBackend(), startBackend(), startBackend()];
      serve = await startServe(["--endpoints", backends.map(({ address }) => address).join(",")]);
      envoy = await startEnvoy(serve.extProc, { request, response });
    });
    afterAll(() => Promise.all([envoy, serve, ...backends].map((part) => part.stop())));
    const settles = () =>
      eventually(async () => expect(await serve.metric("epp_endpoint_in_flight_requests")).toBe(0));

    test("bodies pass byte for byte, whatever their size", async () => {
      for (const size of [0, 61_950, 5_000_000]) {
        const body = `{ "model" : "m",\n"n": 1.50, "prompt":"é${"x".repeat(size)}" }`;
        const reply = await post(envoy.url, body);
        expect((await reply.text()) === body).toBe(true);
        expect(reply.headers.get("x-metadata-destination")).toBe(`127.0.0.1:${reply.headers.get("x-port")}`);
      }
      await settles();
    });

    test("requests without a body are spread over the pool", async () => {
      const ports = new Set();
      for (const _ of backends) {
        ports.add((await fetch(`${envoy.url}/v1/models`, { proxy: false })).headers.get("x-port"));
        await settles();
      }
      expect(ports.size).toBe(3);
    });

    test("a client cannot choose its pod", async () => {
      const outsider = startBackend();
      const headers = {
        "x-gateway-destination-endpoint": outsider.address,
        "x-prefiller-host-port": outsider.address,
        "x-mine": "kept",
      };
      const reply = await post(envoy.url, { messages: [user("hi")] }, { headers });
      await outsider.stop();
      expect(backends.map(({ port }) => port)).toContain(reply.headers.get("x-port"));
      expect(reply.headers.get("x-seen")).not.toContain(outsider.address);
      expect(reply.headers.get("x-seen")).toContain("kept");
    });

    if (seesBodies) {
      test("a malformed body gets 400 and disturbs no other request", async () => {
        const bodies = Array.from({ length: 60 }, (_, n) =>
          n % 2 ? '{"messages": [' : JSON.stringify({ prompt: text(`p${n}`) }),
        );
        const replies = await Promise.all(bodies.map((body) => post(envoy.url, body)));
        expect(replies.map(({ status }) => status)).toEqual(bodies.map((_, n) => (n % 2 ? 400 : 200)));
        expect((await replies[1].json()).error.message).toBe("the request body is not valid JSON");
        await settles();
      });

      test("a body of 64 MiB passes, and a larger one gets 413", async () => {
        const ofSize = (size) => `{"prompt":"${"x".repeat(size - 13)}"}`;
        expect((await (await post(envoy.url, ofSize(64 * 2 ** 20))).bytes()).length).toBe(64 * 2 ** 20);
        expect((await post(envoy.url, ofSize(66 * 2 ** 20))).status).toBe(413);
      });
    }

    if (response !== "BUFFERED") {
      test("an event reaches the client before the next is written", async () => {
        const reader = (
          await fetch(`${envoy.url}/held`, { method: "POST", body: "{}", proxy: false })
        ).body.getReader();
        const next = async () => Buffer.from((await reader.read()).value).toString();
        expect(await next()).toBe("data: first\n\n");
        for (const { gate } of backends) gate.release();
        expect(await next()).toBe("data: second\n\n");
        await settles();
      });
    }

    test("one connection carries thousands of requests", async () => {
      for (let batch = 0; batch < 50; batch++) {
        const replies = await Promise.all(
          Array.from({ length: 40 }, () => post(envoy.url, { prompt: "hi" })),
        );
        expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([200]));
        await Promise.all(replies.map((reply) => reply.bytes()));
      }
      expect(await envoy.stat("cluster.picker.upstream_cx_total")).toBe(1);
      await settles();
    });
  });

  test.each(["FULL_DUPLEX_STREAMED", "BUFFERED"])("an empty pool gets 503 in %s mode", async (request) => {
    await using stack = new AsyncDisposableStack();
    const serve = stack.adopt(await startServe(["--endpoints", ""]), ({ stop }) => stop());
    const envoy = stack.adopt(await startEnvoy(serve.extProc, { request }), ({ stop }) => stop());
    for (const reply of [
      await post(envoy.url, { prompt: "hi" }),
      await fetch(`${envoy.url}/v1/models`, { proxy: false }),
    ]) {
      expect([reply.status, (await reply.json()).error.message]).toEqual([
        503,
        "the pool has no ready endpoint",
      ]);
    }
  });

  test("SIGTERM lets an open reply finish", async () => {
    await using stack = new AsyncDisposableStack();
    const backend = stack.adopt(startBackend(), ({ stop }) => stop());
    const serve = stack.adopt(await startServe(["--endpoints", backend.address]), ({ stop }) => stop());
    const envoy = stack.adopt(await startEnvoy(serve.extProc), ({ stop }) => stop());
    const reply = await fetch(`${envoy.url}/held`, { proxy: false });
    const exited = serve.stop("SIGTERM");
    await eventually(() => expect(serve.log()).toContain("draining"));
    backend.gate.release();
    expect(await reply.text()).toBe("data: first\n\ndata: second\n\n");
    expect(await exited).toBe(0);
  });
});
