import { afterAll, beforeAll, expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { INFERENCE_POOL } from "../lib/cluster/api/kinds.ts";
import { startProxy, startServe } from "./harness/binary.ts";
import { post, text, user } from "./harness/chat.ts";
import { startCluster } from "./harness/cluster.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { inferencePool, modelRewrite, objective } from "./harness/fixtures.ts";
import { page } from "./harness/picker.ts";
import { eventually, scratch } from "./harness/process.ts";
import { CONTROL_PLANE, suite } from "./harness/suite.ts";

const NAMESPACE = "default";
const to = (modelRewrite, weight = undefined) => ({ modelRewrite, weight });
const matching = (value) => [{ model: { type: "Exact", value } }];

suite("a picker that follows a cluster, through Envoy", [...CONTROL_PLANE, "envoy"], () => {
  const parts = [];
  let cluster;
  let engine;
  let waiting = 0;
  let plain;

  async function startGateway(args = []) {
    const serve = await startServe(
      ["--pool-name=llama", `--pool-namespace=${NAMESPACE}`, ...args],
      cluster.env,
    );
    const envoy = await startEnvoy(serve.extProc);
    parts.push(envoy, serve);
    const ask = (body, headers = {}) => post(envoy.url, { messages: [user("hi")], ...body }, { headers });
    await eventually(async () => expect((await ask({})).status).toBe(200));
    return {
      ...serve,
      ask,
      modelFor: async (model) => (await (await ask({ model })).json()).body.model,
      as: (name) => ask({}, { "x-gateway-inference-objective": name }),
    };
  }

  async function addPod(name, podIP, labels = {}) {
    const pods = `/api/v1/namespaces/${NAMESPACE}/pods`;
    const pod = await cluster.api("POST", pods, {
      metadata: { name, labels: { app: "llama", ...labels } },
      spec: { containers: [{ name: "engine", image: "none" }] },
    });
    const status = { podIP, conditions: [{ type: "Ready", status: "True" }] };
    await cluster.api("PUT", `${pods}/${name}/status`, { ...pod, status });
  }

  /** Echoes what reached it. */
  const startEngine = (hostname, port) =>
    Bun.serve({
      hostname,
      port,
      routes: {
        "/metrics": () => new Response(page(waiting)),
        "/v1/models": new Response(null, { status: 404 }),
      },
      fetch: async (request) =>
        Response.json({ hostname, headers: request.headers, body: await request.json() }),
    });

  beforeAll(async () => {
    cluster = await startCluster();
    engine = startEngine("127.0.0.1", 0);
    await cluster.installInferenceCrds([INFERENCE_POOL]);
    const pool = inferencePool(NAMESPACE);
    pool.spec.targetPorts = [{ number: engine.port }];
    await cluster.apply(pool, { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default" } });
    await addPod("decode", "127.0.0.1");
    plain = await startGateway();
  });
  afterAll(() => Promise.all([...parts, engine, cluster].map((part) => part?.stop())));

  test("runs without the optional CRDs, and takes up a rewrite once they are installed", async () => {
    expect(await plain.modelFor("chat")).toBe("chat");
    await cluster.installInferenceCrds();
    const rules = [{ matches: matching("chat"), targets: [to("v1", 1), to("v2", 1)] }];
    await cluster.apply(modelRewrite(NAMESPACE, "split", { rules }));
    const seen = new Set();
    await eventually(async () => expect(seen.add(await plain.modelFor("chat"))).toContain("v1"));
    await eventually(async () => expect(seen.add(await plain.modelFor("chat"))).toContain("v2"));
    expect(await plain.modelFor("other")).toBe("other");

    await cluster.kubectl(["delete", "inferencemodelrewrite", "split"]);
    await eventually(async () => expect(await plain.modelFor("chat")).toBe("chat"));
  });

  test("an invalid rewrite applies none of its rules, nor does one for another pool", async () => {
    const good = (model) => ({ matches: matching(model), targets: [to("rewritten")] });
    await cluster.apply(
      modelRewrite(NAMESPACE, "mixed", { rules: [good("a"), { targets: [to("x", 1), to("y")] }] }),
      modelRewrite(NAMESPACE, "elsewhere", { poolRef: { name: "mistral" }, rules: [good("b")] }),
      modelRewrite(NAMESPACE, "last", { rules: [good("c")] }),
    );
    await eventually(async () => expect(await plain.modelFor("c")).toBe("rewritten"));
    expect([await plain.modelFor("a"), await plain.modelFor("b")]).toEqual(["a", "b"]);
    expect(plain.log().match(/InferenceModelRewrite \w+ is not applied/g)).toEqual([
      "InferenceModelRewrite mixed is not applied",
    ]);
  });

  test("a Role that lacks both optional kinds still lets it serve", async () => {
    const role = ["role", "older", "--verb=get,list,watch", "--resource=pods,inferencepools"];
    await cluster.kubectl(["create", ...role]);
    await cluster.kubectl(["create", "rolebinding", "older", "--role=older", "--user=older"]);
    const restricted = await startGateway(["--as=older"]);
    expect(await restricted.modelFor("c")).toBe("c");
    expect(restricted.log()).toContain("inferencemodelrewrites");
  });

  test("a saturated pool sheds an objective below 0, and no other", async () => {
    await cluster.apply(objective(NAMESPACE, "batch", { priority: -1 }), objective(NAMESPACE, "chat"));
    waiting = 1000;
    await eventually(async () => expect((await plain.as("batch")).status).toBe(429));
    expect((await plain.as("chat")).status).toBe(200);
    waiting = 0;
    await eventually(async () => expect((await plain.as("batch")).status).toBe(200));
  });

  test("the proxy follows the same pool, rewrites and objectives", async () => {
    await using proxy = await startProxy(["--pool-name=llama", "-n", NAMESPACE], cluster.env);
    const ask = (headers) => post(proxy.url, { model: "c", messages: [user("hi")] }, { headers });
    await eventually(async () => expect((await (await ask({})).json()).body.model).toBe("rewritten"));
    waiting = 1000;
    await eventually(async () =>
      expect((await ask({ "x-gateway-inference-objective": "batch" })).status).toBe(429),
    );
    expect((await ask({})).status).toBe(200);
    waiting = 0;
  });

  test("under flow control it waits instead, and is served when there is room", async () => {
    const file = join(scratch(), "pool.yaml");
    const detector = { type: "utilization-detector", parameters: { metricsStalenessThreshold: "1m" } };
    writeFileSync(file, JSON.stringify({ plugins: [detector], featureGates: ["flowControl"] }));
    const queueing = await startGateway([`--config-file=${file}`]);
    const metricIs = (name, value) => eventually(async () => expect(await queueing.metric(name)).toBe(value));

    waiting = 1000;
    await metricIs("inference_pool_average_queue_size", 1000);
    const response = queueing.as("batch");
    await metricIs("inference_extension_flow_control_queue_size", 1);
    waiting = 0;
    expect((await response).status).toBe(200);
  });

  test("disaggregated, the decode pod is told of the prefill pod until it holds the prompt", async () => {
    parts.push(startEngine("127.0.0.2", engine.port));
    await addPod("prefill", "127.0.0.2", { "llm-d.ai/role": "prefill" });
    const split = await startGateway(["--mode=disaggregated"]);
    const send = async () => {
      const forged = { "x-prefiller-host-port": "127.0.0.9:1" };
      const { hostname, headers } = await (
        await split.ask({ messages: [user(text("long"))] }, forged)
      ).json();
      return [hostname, headers["x-prefiller-host-port"]];
    };
    expect(await send()).toEqual(["127.0.0.1", `127.0.0.2:${engine.port}`]);
    expect(await send()).toEqual(["127.0.0.1", undefined]);
  });
});
