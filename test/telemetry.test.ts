import { expect, setDefaultTimeout, test } from "bun:test";
import { join } from "node:path";
import { startPod } from "../lib/simulation/simulator/pod.ts";
import { startProxy, startServe } from "./harness/binary.ts";
import { post, user } from "./harness/chat.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { eventually, scratch, TIMEOUT_MS } from "./harness/process.ts";
import { startEngine } from "./harness/scripted-engine.ts";
import { suite } from "./harness/suite.ts";

setDefaultTimeout(TIMEOUT_MS);

const [TRACE, CALLER] = ["0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"];
const PROMPT = "a private prompt";
const headers = { traceparent: `00-${TRACE}-${CALLER}-01`, "x-gateway-inference-fairness-id": "acme" };
const chat = { messages: [user(PROMPT)] };

const otel = (collector, protocol = "http/json") => ({
  OTEL_EXPORTER_OTLP_ENDPOINT: `http://${collector.address}`,
  OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
  OTEL_SERVICE_NAME: "mine",
});
const spansOf = ({ requests }) =>
  requests.flatMap(({ body }) => JSON.parse(body).resourceSpans[0].scopeSpans[0].spans);
const linesIn = async (file) => Bun.JSONL.parse(await Bun.file(file).text());

test("the proxy logs a retried request once, counts its tokens, and puts a span between caller and engine", async () => {
  let asked = 0;
  const usage = { prompt_tokens: 7, completion_tokens: 2, prompt_tokens_details: { cached_tokens: 4 } };
  const reply = () => (asked++ === 0 ? new Response(null, { status: 503 }) : Response.json({ usage }));
  await using a = startEngine({ reply });
  await using b = startEngine({ reply });
  await using collector = startEngine();
  const file = join(scratch(), "access.log");
  const args = ["--text-only", "--endpoints", `${a.address},${b.address}`, "--access-log", file];
  await using proxy = await startProxy(args, otel(collector));
  await post(proxy.url, chat, { headers });
  await post(proxy.url, { ...chat, model: "unknown" });
  expect(await proxy.metric("epp_tenant_tokens_total", { tenant: "acme", type: "input" })).toBe(7);
  await proxy.stop("SIGTERM");

  expect(await linesIn(file)).toMatchObject([
    {
      tenant: "acme",
      model: "simulated",
      status: 200,
      attempts: 2,
      inputTokens: 7,
      cachedTokens: 4,
      outputTokens: 2,
    },
    { model: "unknown", status: 404, result: "model_not_found" },
  ]);
  const spans = spansOf(collector).filter(({ traceId }) => traceId === TRACE);
  expect(spans).toMatchObject([{ parentSpanId: CALLER, status: { code: 2 } }, { parentSpanId: CALLER }]);
  expect([a, b].map(({ requests }) => requests[0].headers.traceparent).sort()).toEqual(
    spans.map(({ spanId }) => `00-${TRACE}-${spanId}-01`).sort(),
  );
  expect(collector.requests[0].body).toContain('"mine"');
  expect(collector.requests[0].body + (await Bun.file(file).text()) + proxy.log()).not.toContain(PROMPT);
});

test("spans are protobuf by default, and a collector that refuses them is logged", async () => {
  await using engine = startEngine();
  await using collector = startEngine({ reply: () => new Response(null, { status: 400 }) });
  await using proxy = await startProxy(["--text-only", "--endpoints", engine.address], otel(collector, ""));
  await post(proxy.url, chat);
  expect(await proxy.stop("SIGTERM")).toBe(0);
  expect(collector.requests).toMatchObject([
    { path: "/v1/traces", headers: { "content-type": "application/x-protobuf" } },
  ]);
  expect(proxy.log()).toContain("cannot send spans");
});

suite("behind Envoy", ["envoy"], () => {
  test("serve has the same log and spans, and takes an endpoint by name", async () => {
    await using stack = new AsyncDisposableStack();
    const collector = stack.use(startEngine());
    const pod = startPod({ name: "pod" });
    stack.defer(pod.stop);
    const file = join(scratch(), "access.log");
    const name = pod.address.replace("127.0.0.1", "localhost");
    const picker = await startServe(["--endpoints", `http://${name}`, "--access-log", file], otel(collector));
    stack.defer(picker.stop);
    const envoy = await startEnvoy(picker.extProc);
    stack.defer(envoy.stop);
    await (await post(envoy.url, { ...chat, stream: true }, { headers })).text();
    const line = {
      tenant: "acme",
      pod: `${name}/127.0.0.1`,
      status: 200,
      outputTokens: 2,
      ttftMs: expect.any(Number),
    };
    await eventually(async () => expect((await linesIn(file)).at(-1)).toMatchObject(line));
    await picker.stop("SIGTERM");
    expect(spansOf(collector).at(-1)).toMatchObject({ traceId: TRACE, parentSpanId: CALLER });
  });
});
