import { expect, setDefaultTimeout, test } from "bun:test";
import { once } from "node:events";
import { connect, createServer } from "node:http2";
import { startServe } from "./harness/binary.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { eventually } from "./harness/process.ts";
import { suite } from "./harness/suite.ts";

/** 100,000 take over a minute. */
const COUNT = Number(process.env.EPP_TEST_CANCELLATIONS ?? 4000);
const MEGABYTE = 1e6;
const POST = { ":method": "POST", ":path": "/v1/completions" };
const UNLIMITED = 2 ** 31 - 1;

/** Starts every answer and finishes none. It speaks HTTP/2, so a cancellation costs no connection. */
async function startEndlessPod() {
  const server = createServer({ streamResetBurst: UNLIMITED, streamResetRate: UNLIMITED });
  server.on("stream", (stream) => {
    stream.on("error", () => {}).resume();
    if (stream.closed) return;
    stream.respond({ ":status": 200, "content-type": "text/event-stream" });
    stream.write("data: {}\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { address: `127.0.0.1:${server.address().port}`, stop: () => void server.close() };
}

suite("cancellations through Envoy", ["envoy"], () => {
  setDefaultTimeout(100 * COUNT);
  test(`${COUNT} leave the connection up, nothing in flight, and memory flat`, async () => {
    await using stack = new AsyncDisposableStack();
    const stopping = (part) => stack.adopt(part, ({ stop }) => stop());
    const pod = stopping(await startEndlessPod());
    const serve = stopping(await startServe(["--endpoints", pod.address]));
    const envoy = stopping(await startEnvoy(serve.extProc, { http2Pods: true }));

    const BODY = JSON.stringify({ model: "m", prompt: "hi", user: "x".repeat(50_000) });
    /** Half of the requests leave in the middle of their upload, and half in the middle of their response. */
    async function cancel(count) {
      for (let sent = 0; sent < count; sent += 200) {
        // Envoy hangs up on a client that cancels too much, so each batch is a new one.
        const client = connect(envoy.url);
        const leave = new AbortController();
        const open = () => client.request(POST, { signal: leave.signal }).on("error", () => {});
        const uploading = Array.from({ length: 100 }, open);
        for (const stream of uploading) stream.write(BODY);
        const reading = Array.from({ length: 100 }, () => open().end(BODY));
        await Promise.all(reading.map((stream) => once(stream, "data")));
        leave.abort();
        client.close();
      }
      await eventually(async () => {
        expect(await serve.metric("epp_open_streams")).toBe(0);
        expect(await serve.metric("epp_endpoint_in_flight_requests")).toBe(0);
      });
      return (await serve.metric("process_resident_memory_bytes")) / MEGABYTE;
    }

    const warm = await cancel(0.2 * COUNT);
    const after = await cancel(0.8 * COUNT);
    // Keeping each stream's body would take 160 MB or more.
    expect(after - warm).toBeLessThan(60);
    expect(await envoy.stat("cluster.picker.upstream_rq_total")).toBe(COUNT);
    expect(await envoy.stat("cluster.picker.upstream_cx_total")).toBe(1);
    expect(await serve.metric("epp_endpoint_picks_total")).toBe(COUNT / 2);
  });
});
