// What a picker does by default with clients that are large, slow or not its gateway.
import { afterAll, expect, setDefaultTimeout, spyOn, test } from "bun:test";
import { join } from "node:path";
import { API_PATHS } from "../lib/picker/report/report.ts";
import { Channel } from "../lib/picker/server/extproc/channel.ts";
import { UPLOAD_IDLE_MS } from "../lib/picker/server/limits.ts";
import { forwardToLeader } from "../lib/picker/server/serve/handover.ts";
import { ask } from "../lib/picker/server/shim/ask.ts";
import { startPod } from "../lib/simulation/simulator/pod.ts";
import { startServe } from "./harness/binary.ts";
import { createAuthority } from "./harness/certificates.ts";
import { destinationOf, extProcClient, requestBody, requestHeaders } from "./harness/grpc.ts";
import { page } from "./harness/picker.ts";
import { eventually, scratch, TIMEOUT_MS } from "./harness/process.ts";
import { startEngine } from "./harness/scripted-engine.ts";
import { startScripted } from "./harness/scripted-picker.ts";
import { imageBody, uploader } from "./harness/uploads.ts";

setDefaultTimeout(TIMEOUT_MS);

const pod = startPod({ name: "a" });
afterAll(() => pod.stop());
const MIB = 2 ** 20;
const CHAT = Buffer.from('{"prompt":"hi"}');

async function serve(...args) {
  const picker = await startServe(["--endpoints", pod.address, ...args]);
  return { ...picker, [Symbol.asyncDispose]: () => picker.stop() };
}

test("stalled uploads that fill the budget give way to chats and to an image", async () => {
  await using picker = await serve("--memory=256Mi");
  using client = uploader(picker.extProc);
  const body = imageBody(4 * MIB - 2048);
  const stalled = await Promise.all(Array.from({ length: 8 }, () => client.upload(body, { stalls: true })));
  const chats = await Promise.all(Array.from({ length: 20 }, () => client.send(CHAT)));
  expect([...chats, await client.send(imageBody(2 * MIB))]).toEqual(Array(21).fill(200));
  expect(await Promise.race(stalled.map(({ status }) => status))).toBe(503);
  expect(await client.send(imageBody(33 * MIB))).toBe(413);
});

test("a queue stays within the budget by default, and one that fills it gives way to a higher priority", async () => {
  await using engine = startEngine({ pages: { "/metrics": () => new Response(page(99)) } });
  const file = join(scratch(), "pool.yaml");
  const flowControl = { priorityBands: [{ priority: -1, maxBytes: "1Gi" }] };
  const plugins = [{ type: "utilization-detector", parameters: { metricsStalenessThreshold: "1m" } }];
  await Bun.write(file, JSON.stringify({ plugins, featureGates: ["flowControl"], flowControl }));
  const args = [
    "--endpoints",
    engine.address,
    "--config-file",
    file,
    "--memory=256Mi",
    "--priority=batch=-1",
  ];
  const picker = await startServe(args);
  await using _ = { [Symbol.asyncDispose]: () => picker.stop() };
  using client = uploader(picker.extProc);
  const state = async () => (await fetch(`http://${picker.http}${API_PATHS.state}`, { proxy: false })).json();
  const queued = (count) => eventually(async () => expect((await state()).requests.queued).toBe(count));
  await eventually(async () => expect((await state()).endpoints[0].waiting).toBe(99));

  const headers = { "x-gateway-inference-objective": "batch" };
  const batch = await Promise.all(
    Array.from({ length: 9 }, () => client.upload(imageBody(3 * MIB), { headers })),
  );
  await queued(9);
  await client.upload(imageBody(6 * MIB));
  expect(await Promise.race(batch.map(({ status }) => status))).toBe(503);
  await queued(9);
  // It would take its band past a quarter of the 32 MiB.
  expect(await client.send(imageBody(3 * MIB))).toBe(429);
});

test("an upload that stops gets 408", async () => {
  await using stack = new AsyncDisposableStack();
  const picker = stack.adopt(await startScripted(() => ({ address: pod.address })), ({ stop }) => stop());
  const client = stack.use(uploader(picker.extProc));
  const { status } = await client.upload(imageBody(MIB), { stalls: true });
  // Each reading of the clock is later than the last by more than an upload may rest.
  let now = performance.now();
  stack.use(spyOn(performance, "now")).mockImplementation(() => {
    now += 2 * UPLOAD_IDLE_MS;
    return now;
  });
  expect(await status).toBe(408);
});

test("models that no pod lists hold no label", async () => {
  await using picker = await serve();
  using client = uploader(picker.extProc);
  const send = (model) => client.send(Buffer.from(JSON.stringify({ model, prompt: "hi" })));
  const counted = (model_name) => picker.metric("inference_objective_request_total", { model_name });
  await eventually(async () => {
    await send("early");
    expect(await counted("other")).toBe(1);
  });
  for (let index = 0; index < 300; index++) await send(`junk-${index}`);
  await send("simulated");
  expect(await Promise.all(["junk-0", "other", "simulated"].map(counted))).toEqual([undefined, 301, 1]);
});

test("the standby's call is refused where there is no election", async () => {
  await using picker = await serve();
  const channel = new Channel({ address: picker.extProc, maxMessageBytes: MIB });
  const request = { headers: {}, body: CHAT, signal: new AbortController().signal };
  expect(await forwardToLeader(channel, request).finally(() => channel.reset())).toContain(
    "for the other replica",
  );
});

test("a client's cache source and model rewrite are removed, and a subset may be a string", async () => {
  await using picker = await serve();
  const client = extProcClient(picker.extProc);
  const steering = {
    "x-gateway-model-name-rewrite": "expensive",
    "x-kv-cache-source-host-port": "127.0.0.2:1",
  };
  async function reply(stringValue) {
    const fields = { "x-gateway-destination-endpoint-subset": { stringValue } };
    const metadataContext = { filterMetadata: { "envoy.lb.subset_hint": { fields } } };
    const call = client.open();
    call.send(requestHeaders(steering), {
      ...requestBody(CHAT),
      metadataContext,
    });
    return call.next().finally(call.cancel);
  }
  const routed = await reply(`127.0.0.2:1, ${pod.address}`);
  expect(destinationOf(routed)).toBe(pod.address);
  expect(routed.requestHeaders.response.headerMutation.removeHeaders).toEqual(Object.keys(steering));
  expect((await reply("127.0.0.1:1")).immediateResponse.status.code).toBe(503);
  client.close();
});

test("with --client-ca-file, only a certificate of that authority gets a pick, and so can report on it", async () => {
  const [ours, theirs] = [await createAuthority(), await createAuthority()];
  await using picker = await serve("--client-ca-file", ours.file);
  const outcome = (identity) => {
    const tls = identity && { cert: identity.cert, key: identity.key, rejectUnauthorized: false };
    const channel = new Channel({ address: picker.extProc, tls, maxMessageBytes: MIB });
    return ask(channel, { headers: [], body: CHAT, signal: new AbortController().signal }, TIMEOUT_MS)
      .then(
        () => "picked",
        ({ message }) => message,
      )
      .finally(() => channel.reset());
  };
  for (const identity of [undefined, {}, await theirs.issue()])
    expect(await outcome(identity)).toContain("requires a client certificate");
  expect(await outcome(await ours.issue())).toBe("picked");
});

test("decisions are not for a request that was relayed, and the metrics are", async () => {
  await using picker = await serve();
  const status = async (path, headers) =>
    (await fetch(`http://${picker.http}${path}`, { headers, proxy: false })).status;
  expect(await status(API_PATHS.decisions)).toBe(200);
  for (const headers of [{ "x-forwarded-for": "127.0.0.9" }, { host: "llama-epp:9090" }]) {
    const paths = [API_PATHS.decisions, `${API_PATHS.decisions}/1`, "/metrics"];
    expect(await Promise.all(paths.map((path) => status(path, headers)))).toEqual([403, 403, 200]);
  }
});

test("an https:// endpoint is verified before it is sent the key, unless the configuration says not to", async () => {
  const { cert, key } = await (await createAuthority()).issue(["127.0.0.1"]);
  const keys = [];
  const note = ({ headers }) => new Response(void keys.push(headers.get("authorization")), { status: 404 });
  await using engine = startEngine({ tls: { cert, key }, pages: { "/metrics": note, "/v1/models": note } });
  async function scrapeWith(parameters) {
    const file = join(scratch(), "pool.yaml");
    await Bun.write(file, JSON.stringify({ plugins: [{ type: "metrics-data-source", parameters }] }));
    const args = ["--endpoints", `https://${engine.address}`, "--config-file", file];
    const picker = await startServe(args, { EPP_ENGINE_API_KEY: "k" });
    await eventually(() => expect(picker.log()).toContain("cannot read metrics")).finally(() =>
      picker.stop(),
    );
  }
  await scrapeWith({});
  expect(keys).toEqual([]);
  await scrapeWith({ insecureSkipVerify: true });
  expect(keys).toContain("Bearer k");
});
