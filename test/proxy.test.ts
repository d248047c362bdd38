// The compiled proxy, before simulated and scripted engines. test/proxy-engines.test.ts has real ones.
import { describe, expect, setDefaultTimeout, test } from "bun:test";
import { connect } from "node:net";
import { join } from "node:path";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { startPod } from "../lib/simulation/simulator/pod.ts";
import { epp, startProxy } from "./harness/binary.ts";
import { createAuthority } from "./harness/certificates.ts";
import { post, text, user } from "./harness/chat.ts";
import { eventually, freePorts, scratch, TIMEOUT_MS } from "./harness/process.ts";
import { EVENT_STREAM, openStream, sse, startEngine, vllmMetrics } from "./harness/scripted-engine.ts";

setDefaultTimeout(TIMEOUT_MS);

const before = (engines, args = [], env = {}) =>
  startProxy(["--text-only", "--endpoints", engines.map(({ address }) => address).join(), ...args], env);
const get = (url, init = {}) => fetch(url, { proxy: false, ...init });
const json = async (url) => (await get(url)).json();
const hi = { messages: [user("hi")] };

const isIdle = (proxy) =>
  eventually(async () => {
    const { pools } = await json(`${proxy.url}/api/v1/pools`);
    const counts = pools.flatMap(({ requests, endpoints }) =>
      [requests, ...endpoints].map((each) => each.inFlight),
    );
    expect(new Set([...counts, await proxy.metric("epp_proxy_open_requests")])).toEqual(new Set([0]));
  });

function rawRequest({ ports }) {
  const socket = connect(ports.http, "127.0.0.1").on("error", () => {});
  socket.write("POST /v1/completions HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\n{}");
  return socket;
}

function startPods(stack, count) {
  const pods = Array.from({ length: count }, (_, index) => startPod({ name: `pod-${index}` }));
  for (const pod of pods) stack.defer(pod.stop);
  return pods;
}

describe("official clients", () => {
  test("openai chats, streams, lists models and reads errors", async () => {
    await using stack = new AsyncDisposableStack();
    const proxy = stack.use(await before(startPods(stack, 2)));
    const client = new OpenAI({ baseURL: `${proxy.url}/v1`, apiKey: "none", maxRetries: 0 });
    const chat = { model: "simulated", messages: [user(text("a"))], max_tokens: 5 };

    const whole = await client.chat.completions.create(chat);
    const chunks = await Array.fromAsync(await client.chat.completions.create({ ...chat, stream: true }));
    expect(
      chunks
        .map(({ choices }) => choices[0]?.delta.content)
        .join("")
        .trim(),
    ).toBe(whole.choices[0].message.content);
    expect(chunks.at(-1).usage.prompt_tokens_details.cached_tokens).toBeGreaterThan(150);
    expect((await client.models.retrieve("simulated")).id).toBe("simulated");
    const error = await client.chat.completions.create({ ...chat, model: "gpt" }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(OpenAI.NotFoundError);
    expect(error.message).toBe('404 there is no model "gpt"; the models are simulated');
    await isIdle(proxy);
  });

  test("anthropic does too, and its key reaches the engine as a bearer token", async () => {
    const usage = { input_tokens: 3, output_tokens: 1 };
    const message = { id: "m", type: "message", role: "assistant", content: [], usage };
    const block = { type: "text", text: "hello" };
    const events = [
      { type: "message_start", message },
      { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
      { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "hello" } },
      { type: "content_block_stop", index: 0 },
      { type: "message_stop" },
    ];
    await using engine = startEngine({
      key: "k",
      reply: ({ body }) =>
        JSON.parse(body).stream
          ? new Response(events.map((event) => sse(event, event.type)).join(""), EVENT_STREAM)
          : Response.json({ ...message, content: [block] }),
    });
    await using proxy = await before([engine], [], { EPP_ENGINE_API_KEY: "k" });
    const client = new Anthropic({ baseURL: proxy.url, apiKey: "k", authToken: null, maxRetries: 0 });
    const chat = { model: "simulated", ...hi, max_tokens: 5 };

    expect((await client.messages.create(chat)).content).toEqual([block]);
    expect(await client.messages.stream(chat).finalText()).toBe("hello");
    expect((await Array.fromAsync(client.models.list())).map(({ id }) => id)).toEqual(["simulated"]);
    const error = await client.messages.create({ ...chat, model: "claude" }).catch((thrown) => thrown);
    expect(error.error).toMatchObject({ type: "error", error: { type: "not_found_error" } });
    // The proxy's own key lets no client in.
    expect((await post(proxy.url, hi)).status).toBe(401);
    expect(proxy.log()).not.toContain("cannot read");
  });
});

describe("one request", () => {
  test("passes unchanged, each chunk before the next exists, and a client that leaves ends it", async () => {
    const stream = openStream();
    await using engine = startEngine({ reply: () => stream.begin(sse(1)) });
    await using proxy = await before([engine]);
    const body =
      '{ "model":"simulated", "seed": 9007199254740993,"messages":[{"role":"user","content":"é\\u00e9"}]}';
    const steering = {
      "x-prefiller-host-port": "127.0.0.1:1",
      "x-data-parallel-rank": "1",
      "x-gateway-model-name-rewrite": "big",
    };
    const leave = new AbortController();
    const response = await post(proxy.url, body, {
      headers: { ...steering, "x-mine": "1" },
      signal: leave.signal,
    });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    expect((await reader.read()).value).toBe(sse(1));
    stream.write(sse(2));
    expect((await reader.read()).value).toBe(sse(2));

    const [seen] = engine.requests;
    expect(seen).toMatchObject({ body, headers: { "x-mine": "1" } });
    expect(seen.headers).not.toContainAnyKeys(Object.keys(steering));
    leave.abort();
    await stream.left;
    await isIdle(proxy);
    const decision = await json(`${proxy.url}/api/v1/decisions/${response.headers.get("x-request-id")}`);
    expect(decision.outcome.result).toBe("cancelled");

    const cancelled = Promise.withResolvers();
    const early = new AbortController();
    engine.reply = (_, signal) => {
      signal.onabort = cancelled.resolve;
      early.abort();
      return new Promise(() => {});
    };
    await post(proxy.url, hi, { signal: early.signal }).catch(() => {});
    await cancelled.promise;
    await isIdle(proxy);
  });

  test("a client that does not read holds the engine back", async () => {
    let sent = 0;
    const chunk = Buffer.alloc(2 ** 16, "a");
    const pull = (stream) => (++sent > 4096 ? stream.close() : stream.enqueue(chunk));
    await using engine = startEngine({ reply: () => new Response(new ReadableStream({ pull })) });
    await using proxy = await before([engine]);
    const socket = rawRequest(proxy).pause();
    for (let last = 0; sent === 0 || sent > last; await Bun.sleep(300)) last = sent;
    expect(sent).toBeLessThan(1024);
    socket.destroy();
    await isIdle(proxy);
  });

  test("does not wait for 300 others to end", async () => {
    await using engine = startEngine({ reply: () => openStream().begin(sse(1)) });
    await using proxy = await before([engine]);
    const sockets = Array.from({ length: 300 }, () => rawRequest(proxy).resume());
    await eventually(() => expect(engine.requests).toHaveLength(300));
    for (const socket of sockets) socket.destroy();
    await isIdle(proxy);
  });

  test("reaches no route but inference, steers by no field, and has a size limit", async () => {
    await using engine = startEngine();
    await using proxy = await before([engine], ["--metrics-port", "0"]);
    const paths = [
      "/sleep",
      "/reset_prefix_cache",
      "/v1/load_lora_adapter",
      "/invocations",
      "/v1/completions/../../sleep",
      "/v1/responses/..%2f..%2fsleep%3f/cancel",
    ];
    for (const path of paths)
      expect([path, (await get(proxy.url + path, { method: "POST", body: "{}" })).status]).toEqual([
        path,
        404,
      ]);
    expect((await post(proxy.url, { ...hi, data_parallel_rank: 1 })).status).toBe(400);
    expect((await (await post(proxy.url, "{")).json()).error.message).toContain("not valid JSON");
    expect((await post(proxy.url, " ".repeat(65 * 2 ** 20))).status).toBe(413);
    expect(engine.requests).toEqual([]);

    expect(proxy.url).toStartWith("http://127.0.0.1:");
    for (const headers of [{ "x-forwarded-for": "192.0.2.1" }, { host: "example.com" }])
      expect((await get(`${proxy.url}/api/v1/decisions`, { headers })).status).toBe(403);
    expect((await get(`http://127.0.0.1:${proxy.ports.metrics}/metrics`)).status).toBe(200);
  });

  test("that is with an engine goes on when others need its memory", async () => {
    const answer = Promise.withResolvers();
    await using engine = startEngine({ reply: () => answer.promise.then(() => Response.json({})) });
    await using proxy = await before([engine], ["--memory", "256Mi"]);
    const responses = [];
    for (let sent = 1; sent <= 40; sent++) {
      responses.push(post(proxy.url, { messages: [user(`${sent}`.padEnd(2 ** 20))] }));
      await eventually(() => expect(engine.requests).toHaveLength(sent));
    }
    expect(await proxy.metric("epp_proxy_held_bytes")).toBeLessThanOrEqual(32 * 2 ** 20);
    answer.resolve();
    expect((await Promise.all(responses)).map(({ status }) => status)).toEqual(Array(40).fill(200));
    expect(engine.requests.filter(({ body }) => body.length < 2 ** 20)).toEqual([]);
    expect(await proxy.metric("epp_proxy_held_bytes")).toBe(0);
  });

  test("ends before the proxy does", async () => {
    const stream = openStream();
    await using engine = startEngine({ reply: () => stream.begin(sse(1)) });
    await using proxy = await before([engine]);
    const response = await post(proxy.url, hi);
    const exited = proxy.stop("SIGTERM");
    await eventually(() => expect(proxy.log()).toContain("draining"));
    stream.write(sse(2));
    stream.end();
    expect(await response.text()).toBe(sse(1) + sse(2));
    expect(await exited).toBe(0);
  });

  test("of low priority is shed while the pool is full", async () => {
    const full = () => new Response('vllm:num_requests_waiting{model_name="simulated"} 99\n');
    await using engine = startEngine({ pages: { "/metrics": full } });
    await using proxy = await before([engine], ["--priority", "batch=-1"]);
    expect(
      (await post(proxy.url, hi, { headers: { "x-gateway-inference-objective": "batch" } })).status,
    ).toBe(429);
    expect((await post(proxy.url, hi)).status).toBe(200);
  });
});

describe("several models", () => {
  test("each has a pool with its engine, block size and load, and a new adapter is found at once", async () => {
    await using a = startEngine({
      models: ["a", "alias"],
      pages: { "/metrics": () => new Response(vllmMetrics("a", 64)) },
    });
    await using b = startEngine({
      models: ["org/b"],
      pages: {
        "/metrics": () => new Response('sglang:num_running_reqs{model_name="org/b"} 3\nsglang:page_size 1\n'),
      },
    });
    await using c = startEngine({
      models: [{ id: "c.gguf", owned_by: "llamacpp" }],
      pages: {
        "/metrics": () => new Response(null, { status: 501 }),
        "/slots": () => Response.json([{ is_processing: true }, { is_processing: false }]),
      },
    });
    await using proxy = await before([a, b, c]);
    expect((await json(`${proxy.url}/v1/models`)).data.map(({ id }) => id)).toEqual([
      "a",
      "alias",
      "org/b",
      "c.gguf",
    ]);
    expect((await json(`${proxy.url}/api/v1/pools`)).pools).toMatchObject([
      { engine: "vllm", blockSize: 64 },
      { engine: "sglang", blockSize: 1, endpoints: [{ running: 3 }] },
      { engine: "llamacpp", endpoints: [{ running: 1 }] },
    ]);

    b.models.push({ id: "tuned", parent: "org/b" });
    await Bun.sleep(1000);
    for (const model of ["alias", "org/b", "tuned", "c.gguf"])
      expect((await post(proxy.url, { ...hi, model })).status).toBe(200);
    const form = new FormData();
    form.set("model", "c.gguf");
    await get(`${proxy.url}/v1/audio/transcriptions`, { method: "POST", body: form });
    expect([a, b, c].map(({ requests }) => requests.length)).toEqual([1, 2, 2]);
    expect(await proxy.metric("inference_objective_request_total", { pool: "org/b" })).toBe(2);
    const types = (await (await get(`${proxy.url}/metrics`)).text()).match(/^# TYPE .*/gm);
    expect(new Set(types).size).toBe(types.length);

    a.reply = c.reply = () => new Response("{}", { status: 404 });
    expect((await get(`${proxy.url}/v1/responses/resp_1`)).status).toBe(200);
    await isIdle(proxy);
  });
});

describe("endpoints", () => {
  test("a file is followed, a server may start late, and a broken file changes nothing", async () => {
    const [port] = freePorts(1);
    const file = join(scratch(), "servers.txt");
    await Bun.write(file, `\ufeff# the first\r\nhttp://localhost:${port}/v1\r\n`);
    await using proxy = await startProxy(["--text-only", "--endpoints-file", file]);
    const models = async () => (await json(`${proxy.url}/v1/models`)).data.map(({ id }) => id);
    expect([(await get(`${proxy.url}/health`)).status, (await post(proxy.url, hi)).status]).toEqual([
      503, 503,
    ]);

    await using first = startEngine({ port });
    await eventually(async () => expect((await post(proxy.url, hi)).status).toBe(200));
    expect(first.requests[0].headers.host).toBe(`localhost:${port}`);
    await Bun.write(file, "localhost\n");
    await eventually(() => expect(proxy.log()).toContain("the last list stays"));
    expect(await models()).toEqual(["simulated"]);

    await using second = startEngine({ models: ["other"] });
    await Bun.write(file, second.address);
    await eventually(async () => expect(await models()).toEqual(["other"]));
  });

  test("HTTPS is verified, by the name that was given", async () => {
    const authority = await createAuthority();
    const issue = async (name) => {
      const { cert, key } = await authority.issue([name]);
      return { cert, key };
    };
    await using right = startEngine({ tls: await issue("localhost") });
    await using wrong = startEngine({ models: ["wrong"], tls: await issue("other.test") });
    const engines = [right, wrong].map(({ port }) => ({ address: `https://localhost:${port}` }));
    engines.push({ address: `https://127.0.0.1:${wrong.port}` });
    await using proxy = await before(engines, [], { NODE_EXTRA_CA_CERTS: authority.file });
    expect((await post(proxy.url, hi)).status).toBe(200);
    const { pools, unidentified } = await json(`${proxy.url}/api/v1/pools`);
    expect(pools).toMatchObject([{ models: ["simulated"], endpoints: [{ running: 0 }] }]);
    expect(unidentified).toHaveLength(2);
    await using untrusting = await before(engines);
    expect((await post(untrusting.url, hi)).status).toBe(503);
  });

  test("an engine with a key serves the clients that have it, even if the proxy has none", async () => {
    await using engine = startEngine({ key: "k" });
    await using proxy = await before([engine]);
    const keyed = { headers: { authorization: "Bearer k" } };
    expect((await post(proxy.url, { ...hi, model: "an-alias" }, keyed)).status).toBe(200);
  });

  test("a password is refused and not repeated", async () => {
    const { code, stderr } = await epp(["proxy", "--endpoints", "http://me:hunter2@127.0.0.1:1"]);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.not.stringContaining("hunter2") });
  });
});

describe("failures", () => {
  test.each([
    ["answers 500", (pod) => Object.assign(pod.faults, { status: 500 })],
    ["is killed", (pod) => pod.stop()],
    ["falls asleep", (pod) => Object.assign(pod.faults, { asleep: true })],
  ])("no request fails when one pod of four %s", async (_, breakIt) => {
    await using stack = new AsyncDisposableStack();
    const pods = startPods(stack, 4);
    const proxy = stack.use(await before(pods));
    const statuses = [];
    async function send(id) {
      const response = await post(proxy.url, { messages: [user(text(`${id}`, 40))] });
      await response.text();
      statuses[id] = response.status;
    }
    // Traffic goes on until the first 160 have ended, because a hang shows only beside peers that answer.
    const sent = [];
    for (let id = 0; statuses.slice(0, 160).filter(Boolean).length < 160; id++) {
      if (id === 40) void breakIt(pods[0]);
      sent.push(send(id));
      await Bun.sleep(id < 160 ? 5 : 50);
    }
    expect(new Set(statuses.filter(Boolean))).toEqual(new Set([200]));
    await Promise.all([...sent, pods[0].stop()]);
    expect(await proxy.metric("epp_proxy_retries_total", { result: "retried" })).toBeGreaterThan(0);
    await isIdle(proxy);
  });

  test("an error event is hidden before the first byte, and a broken stream is an error after it", async () => {
    let asked = 0;
    const stream = openStream();
    const reply = () =>
      asked++ === 0
        ? new Response(sse({ error: { message: "dead", code: 500 } }), EVENT_STREAM)
        : stream.begin(sse({ choices: [] }));
    await using a = startEngine({ reply });
    await using b = startEngine({ reply });
    await using proxy = await before([a, b]);
    const client = new OpenAI({ baseURL: `${proxy.url}/v1`, apiKey: "none", maxRetries: 0 });
    const chunks = (await client.chat.completions.create({ model: "simulated", ...hi, stream: true }))[
      Symbol.asyncIterator
    ]();
    expect((await chunks.next()).value).toEqual({ choices: [] });
    await Promise.all([a.stop(), b.stop()]);
    await expect(chunks.next()).rejects.toThrow("the model server broke off its answer");
    expect([a.requests.length, b.requests.length]).toEqual([1, 1]);
    await isIdle(proxy);
  });

  test("half a JSON answer does not pass for a whole one", async () => {
    const stream = openStream({});
    await using engine = startEngine({ reply: () => stream.begin('{"a":') });
    await using proxy = await before([engine]);
    const response = await post(proxy.url, hi);
    await engine.stop();
    await expect(response.text()).rejects.toThrow();
    for (const line of proxy.log().trim().split("\n")) expect(line).toStartWith("{");
  });

  test("a pool that fails everything gets a bounded number of retries, and its own errors reach the client", async () => {
    await using stack = new AsyncDisposableStack();
    const reply = () => new Response("the engine's words", { status: 500 });
    const engines = [1, 2, 3].map(() => stack.use(startEngine({ reply })));
    const proxy = stack.use(await before(engines));
    for (let sent = 0; sent < 200; sent++)
      expect(await (await post(proxy.url, hi)).text()).toBe("the engine's words");
    expect(engines.flatMap(({ requests }) => requests).length).toBeWithin(220, 400);
    await isIdle(proxy);
  });
});
