import { expect, test } from "bun:test";
import { epp } from "./harness/binary.ts";
import { deployment, object } from "./harness/scene.ts";
import { suite } from "./harness/suite.ts";
import {
  disaggregatedSet,
  dynamoGraph,
  inferenceService,
  leaderWorkerSet,
  rayCluster,
  sglang,
  vllm,
  vllmRuntime,
} from "./harness/workloads.ts";

const listOf = (items) => JSON.stringify({ apiVersion: "v1", kind: "List", items });
const gateway = (gatewayClassName) =>
  object("gateway.networking.k8s.io/v1", "Gateway", "edge", { spec: { gatewayClassName } });

async function create(objects, ...args) {
  const run = await epp(["create", "-f", "-", "--dry-run", "-o", "json", ...args], {
    input: listOf(objects),
  });
  return { ...run, items: run.stdout && JSON.parse(run.stdout).items };
}

async function errorsIn(objects) {
  const { stdout } = await epp(["doctor", "-f", "-", "-o", "json"], { input: listOf(objects) });
  return JSON.parse(stdout).findings.filter(({ severity }) => severity === "error");
}

suite("create -f", [], () => {
  const tokenizerOf = ({ items }) => items.find(({ kind }) => kind === "F5EPP").spec.tokenizer;

  test("takes the engine's template from its ConfigMap, with its arguments and revision", async () => {
    const args = [
      "--chat-template=/etc/chat.jinja",
      "--default-chat-template-kwargs.enable_thinking",
      "false",
    ];
    const volumeMounts = [{ name: "chat", mountPath: "/etc/chat.jinja", subPath: "t" }];
    const workload = deployment("llama", { ...vllm(8000, ...args, "--revision=v2"), volumeMounts });
    workload.spec.template.spec.volumes = [{ name: "chat", configMap: { name: "templates" } }];
    const objects = [workload, object("v1", "ConfigMap", "templates", { data: { t: "{{ messages }}" } })];
    const created = await create(objects);
    expect(tokenizerOf(created)).toMatchObject({
      chatTemplate: "{{ messages }}",
      chatTemplateKwargs: { enable_thinking: false },
      revision: "v2",
    });
    const { stdout } = await epp(["doctor", "-f", "-", "-o", "json"], {
      input: listOf([...objects, ...created.items]),
    });
    expect(JSON.parse(stdout).findings.filter(({ code }) => code.startsWith("EPP36"))).toEqual([]);
  });

  test("asks the pods to render what it cannot read, and warns if they will not", async () => {
    const using = (...args) =>
      create([deployment("llama", vllm(8000, "--chat-template=/app/t.jinja", ...args))]);
    expect(tokenizerOf(await using("--enable-scale-out")).renderer).toBe("pods");
    const closed = await using();
    expect(tokenizerOf(closed).renderer).toBeUndefined();
    expect(closed.stderr).toContain("--chat-template is /app/t.jinja, which cannot be read");
  });

  test.each([
    ["LeaderWorkerSet", leaderWorkerSet(), { "leaderworkerset.sigs.k8s.io/worker-index": "0" }, undefined],
    [
      "DisaggregatedSet",
      disaggregatedSet().set,
      { "disaggregatedset.x-k8s.io/name": "llama" },
      "disaggregated",
    ],
    [
      "DynamoGraphDeployment",
      dynamoGraph("v1alpha1").graph,
      { "nvidia.com/dynamo-component-type": "worker" },
      undefined,
    ],
    [
      "LLMInferenceService",
      inferenceService({ prefill: {} }),
      { "kserve.io/component": "workload" },
      "disaggregated",
    ],
    ["RayClusterFleet", rayCluster("RayClusterFleet"), { "ray.io/node-type": "head" }, undefined],
    ["VLLMRuntime", vllmRuntime(), { app: "llama" }, undefined],
  ])("writes for a %s what doctor accepts", async (kind, workload, labels, mode) => {
    const nats = kind.startsWith("Dynamo") ? ["--nats-url=nats://bus:4222"] : [];
    const { items, stderr } = await create([workload], "--gateway=edge", ...nats);
    expect(stderr).not.toContain("error");
    expect(items[0].spec).toMatchObject({
      selector: { matchLabels: labels },
      targetPorts: [{ number: 8000 }],
    });
    expect(items[1].spec.mode).toBe(mode);
    expect(await errorsIn([workload, ...items])).toEqual([]);
  });

  test("refuses prefill pods with no role label, and gives the command that adds it", async () => {
    const half = (role) =>
      deployment(role, sglang(8000, `--disaggregation-mode=${role}`), "llm", { app: "llama", part: role });
    const { code, stderr } = await create([half("prefill"), half("decode")]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/EPP432.*patch deployment.apps\/prefill/s)]);
  });

  test("refuses a role that only its name shows, since the picker does not read that", async () => {
    const { set } = disaggregatedSet();
    for (const { spec } of set.spec.roles)
      delete spec.leaderWorkerTemplate.workerTemplate.metadata.labels["llm-d.ai/role"];
    expect((await create([set])).stderr).toMatch(/EPP432.*labels\/llm-d.ai~1role","value":"prefill"/s);
  });

  test("refuses a pool that doctor would reject, unless forced", async () => {
    const { set, prefill } = disaggregatedSet();
    Object.assign(prefill, { args: [...prefill.args, "--port=8100"], readinessProbe: { exec: {} } });
    const refused = await create([set]);
    expect([refused.code, refused.stdout, refused.stderr]).toEqual([
      1,
      "",
      expect.stringContaining("EPP402"),
    ]);
    const forced = await create([set], "--force");
    expect([forced.items.length, forced.stderr]).toEqual([2, expect.stringMatching(/warning.*EPP402/)]);
  });

  test("tells the picker of an engine's TLS, and of its port for events", async () => {
    const events = '--kv-events-config={"enable_kv_cache_events":true,"endpoint":"tcp://*:6001"}';
    const engine = vllm(8000, events, "--ssl-certfile=/tls.crt");
    engine.readinessProbe.httpGet.scheme = "HTTPS";
    const workload = deployment("llama", engine);
    const { items } = await create([workload]);
    expect(items[1].spec.eppConfig.config.plugins.map(({ parameters }) => parameters)).toEqual([
      { port: 6001 },
      { scheme: "https" },
    ]);
    expect(await errorsIn([workload, ...items])).toEqual([]);
  });

  test("gives each further model on a Gateway a prefix", async () => {
    const objects = [gateway("istio"), ...["a", "b", "c"].map((name) => deployment(name, vllm()))];
    expect((await create(objects)).stderr).toContain("choose one with --from");
    for (const name of ["a", "b", "c"])
      objects.push(...(await create(objects, "--from", name, "--gateway=edge")).items);
    const routes = objects.filter(({ kind }) => kind === "HTTPRoute");
    expect(routes.map(({ spec }) => spec.rules[0].matches?.[0].path.value)).toEqual([undefined, "/b", "/c"]);
    expect(await errorsIn(objects)).toEqual([]);
    const clash = await create(objects, "--from=a", "--pool=d", "--gateway=edge", "--path-prefix=/b/");
    expect([clash.code, clash.stderr]).toEqual([1, expect.stringContaining("llm/b already takes /b")]);
  });

  test.each([
    ["gke-l7-rilb", ["HealthCheckPolicy", "GCPBackendPolicy"]],
    ["nginx", ["ProxySettingsPolicy", "ClientSettingsPolicy"]],
  ])("writes policies, and no timeouts, for the class %s", async (className, kinds) => {
    const objects = [gateway(className), deployment("llama", vllm())];
    const { items } = await create(objects, "--gateway=edge");
    expect(items.slice(3).map(({ kind }) => kind)).toEqual(kinds);
    expect(items[2].spec.rules[0]).not.toContainKey("timeouts");
    expect(await errorsIn([...objects, ...items])).toEqual([]);
  });
});
