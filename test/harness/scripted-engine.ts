// A model server whose every answer the test decides, and that remembers what it was asked.
import { joinAddress } from "../../lib/core/address.ts";

export const sse = (data, event = "") => `${event && `event: ${event}\n`}data: ${JSON.stringify(data)}\n\n`;
export const EVENT_STREAM = { headers: { "content-type": "text/event-stream" } };

export const vllmMetrics = (model, blockSize = 16) =>
  `vllm:num_requests_running{model_name="${model}"} 0\nvllm:num_requests_waiting{model_name="${model}"} 0\n` +
  `vllm:cache_config_info{block_size="${blockSize}",num_gpu_blocks="1000"} 1\n`;

/** `pages` are its answers to GET, by path. With a `key`, it answers only those who bring it. */
export function startEngine({ models = ["simulated"], pages = {}, key, reply, ...listen } = {}) {
  const engine = {
    models,
    requests: [],
    reply: reply ?? (() => Response.json({ ok: true })),
    stop: () => server.stop(true),
    [Symbol.asyncDispose]: () => server.stop(true),
  };
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    ...listen,
    async fetch(request) {
      const { pathname, search } = new URL(request.url);
      if (key && pathname !== "/metrics" && request.headers.get("authorization") !== `Bearer ${key}`)
        return Response.json({ error: "Unauthorized" }, { status: 401 });
      if (pages[pathname]) return pages[pathname](request);
      const data = engine.models.map((model) => (typeof model === "string" ? { id: model } : model));
      if (pathname === "/v1/models") return Response.json({ data });
      if (pathname === "/metrics") return new Response(vllmMetrics(data[0].id));
      const seen = { path: pathname + search, headers: request.headers.toJSON(), body: await request.text() };
      engine.requests.push(seen);
      return engine.reply(seen, request.signal);
    },
  });
  return Object.assign(engine, { port: server.port, address: joinAddress(server.hostname, server.port) });
}

/** A response that the test writes as it goes. `left` resolves when its reader hangs up. */
export function openStream(init = EVENT_STREAM) {
  const { promise: left, resolve } = Promise.withResolvers();
  let controller;
  const body = new ReadableStream({
    start(opened) {
      controller = opened;
    },
    cancel: () => resolve(),
  });
  return {
    begin(text) {
      controller.enqueue(text);
      return new Response(body, init);
    },
    write: (text) => controller.enqueue(text),
    end: () => controller.close(),
    left,
  };
}
