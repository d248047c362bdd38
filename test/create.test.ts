import { afterAll, beforeAll, beforeEach, expect, test } from "bun:test";
import { GATEWAY, HTTP_ROUTE } from "../lib/diagnostics/snapshot/kinds.ts";
import { startCluster } from "./harness/cluster.ts";
import { f5epp, inferencePool } from "./harness/fixtures.ts";
import { eventually, succeed } from "./harness/process.ts";
import { CONTROL_PLANE, suite } from "./harness/suite.ts";

const SCRIPT = `set -e
exec vllm serve "$MODEL" \\
  --served-model-name chat --port=8200 --block_size $(BLOCK) \\
  --kv-events-config '{"enable_kv_cache_events":true}'`;

const VLLM = {
  command: ["sh", "-c", SCRIPT],
  envFrom: [{ configMapRef: { name: "settings" } }],
  env: [
    { name: "MODEL", value: "org/llama" },
    { name: "HF_TOKEN", valueFrom: { secretKeyRef: { name: "hub", key: "read" } } },
  ],
};

suite("create --from", CONTROL_PLANE, () => {
  let cluster;
  let namespace;
  const create = (...args) => cluster.epp(["-n", namespace, "create", "--from", "deployment/llama", ...args]);
  const list = async (path) =>
    (await cluster.api("GET", path.replace("NS", `namespaces/${namespace}`))).items;
  const pools = () => list("/apis/inference.networking.k8s.io/v1/NS/inferencepools");
  const pickers = () => list("/apis/inference.k8s.f5.com/v1alpha1/NS/f5-epps");
  const routes = () => list("/apis/gateway.networking.k8s.io/v1/NS/httproutes");
  const dryRun = async (...args) =>
    JSON.parse((await create("--dry-run", "-o", "json", ...args)).stdout).items;
  const addRoute = () =>
    cluster.api("POST", `/apis/gateway.networking.k8s.io/v1/namespaces/${namespace}/httproutes`, {
      apiVersion: "gateway.networking.k8s.io/v1",
      kind: "HTTPRoute",
      metadata: { name: "llama" },
    });

  const deploy = (container, name = "llama", labels = { app: name }, rest = {}) =>
    cluster.api("POST", `/apis/apps/v1/namespaces/${namespace}/deployments`, {
      metadata: { name },
      spec: {
        selector: { matchLabels: labels },
        template: {
          metadata: { labels },
          spec: { containers: [{ name: "main", image: "server", ...container }], ...rest },
        },
      },
    });

  beforeAll(async () => {
    cluster = await startCluster();
    await Promise.all([cluster.installInferenceCrds(), cluster.epp(["install", "--crds-only"])]);
  });
  afterAll(() => cluster?.stop());
  beforeEach(async () => {
    namespace = await cluster.newNamespace();
    const settings = { metadata: { name: "settings" }, data: { BLOCK: "64" } };
    await cluster.api("POST", `/api/v1/namespaces/${namespace}/configmaps`, settings);
  });

  test("creates nothing when the route's CRD is missing", async () => {
    await deploy(VLLM);
    const { code, stderr } = await create("--gateway", "edge");
    expect([code, stderr]).toEqual([
      2,
      expect.stringMatching(/no HTTPRoute CRD.*\nerror: nothing was created/),
    ]);
    expect([await pools(), await pickers()]).toEqual([[], []]);
    await Promise.all([HTTP_ROUTE, GATEWAY].map((kind) => cluster.installSchemalessCrd(kind)));
  });

  test("writes the pool, the picker and the route, and says where each value came from", async () => {
    await deploy(VLLM);
    const { code, stdout, stderr } = await create("--gateway", "infra/edge", "--hostname", "llm.example.com");
    expect([code, stdout.match(/ created$/gm).length]).toEqual([0, 3]);
    expect(stderr).toMatch(/--engine +vllm +the command "vllm serve" in container main/);
    expect(stderr).toMatch(/--block-size +64 +--block-size/);
    expect(stderr).toContain("Gateway infra/edge does not exist");
    expect((await pools())[0].spec).toMatchObject({
      selector: { matchLabels: { app: "llama" } },
      targetPorts: [{ number: 8200 }],
      endpointPickerRef: { name: "llama-epp", port: { number: 9002 } },
    });
    expect((await pickers())[0].spec).toMatchObject({
      engine: "vllm",
      blockSize: 64,
      tokenizer: { name: "org/llama", hfTokenSecret: { name: "hub", key: "read" } },
      server: { modelServerMetricsPort: 8200 },
    });
    expect((await routes())[0].spec).toEqual({
      parentRefs: [{ namespace: "infra", name: "edge" }],
      hostnames: ["llm.example.com"],
      rules: [
        {
          backendRefs: [
            { group: "inference.networking.k8s.io", kind: "InferencePool", name: "llama", port: 8200 },
          ],
          timeouts: { request: "0s" },
        },
      ],
    });
  });

  test("lets flags win, and prints manifests that kubectl takes", async () => {
    await deploy(VLLM);
    const flags = ["--pool=chat", "--block-size=32", "--tokenizer=copy/llama", "--target-port=9000"];
    const { stdout, stderr } = await create(...flags, "--dry-run", "-o", "yaml");
    expect(stderr).toMatch(/--block-size +32 +given/);
    await create("--dry-run=server");
    expect(await pools()).toEqual([]);
    await cluster.kubectl(["apply", "-f", "-"], stdout);
    expect((await pools())[0].spec.targetPorts).toEqual([{ number: 9000 }]);
    expect((await pickers())[0].spec).toMatchObject({
      poolRef: { name: "chat" },
      blockSize: 32,
      tokenizer: { name: "copy/llama" },
    });
  });

  test("takes SGLang's defaults, and warns of what it will not report", async () => {
    await deploy({ command: ["python3", "-m", "sglang.launch_server", "--model-path", "/models/q"] });
    const { stdout, stderr } = await create("--dry-run", "-o", "json");
    expect(JSON.parse(stdout).items[1].spec).toEqual({
      poolRef: { name: "llama" },
      engine: "sglang",
      blockSize: 1,
    });
    expect(stderr).toMatch(/no load metrics.*no cache events.*give --tokenizer/s);
  });

  test("what it warns of, doctor's fixes mend, and so they do a server that has changed since", async () => {
    const args = ["--model-path", "org/qwen", "--served-model-name", 'it\'s; $(a) "name"'];
    await deploy({ command: ["python3", "-m", "sglang.launch_server"], args });
    await create("--tokenizer=");
    const more = ["--port=8000", "--page-size=32"].map((value) => ({
      op: "add",
      path: "/spec/template/spec/containers/0/args/-",
      value,
    }));
    await cluster.kubectl([
      "-n",
      namespace,
      "patch",
      "deployment/llama",
      "--type=json",
      "-p",
      JSON.stringify(more),
    ]);
    const findings = async () => {
      const { stdout } = await cluster.epp(["-n", namespace, "doctor", "-o", "json"]);
      return JSON.parse(stdout).findings.filter(({ code }) => /^EPP[34]/.test(code));
    };
    const found = await findings();
    expect(found.map(({ code }) => code).sort()).toEqual([
      "EPP306",
      "EPP402",
      "EPP403",
      "EPP404",
      "EPP406",
      "EPP407",
    ]);
    await succeed(["sh", "-ec", found.map(({ fix }) => fix).join("\n")], { env: cluster.env });
    expect(await findings()).toEqual([]);
  });

  test("reads Dynamo's bus, but never copies a password", async () => {
    const worker = (url) => ({
      command: ["sh", "-c", "python -m dynamo.frontend & python -m dynamo.mocker --model-path org/m"],
      env: [
        { name: "NATS_SERVER", value: url },
        { name: "DYN_SYSTEM_PORT", value: "9091" },
      ],
    });
    await deploy(worker("nats://bus:4222"));
    expect((await dryRun())[1].spec).toMatchObject({
      natsURL: "nats://bus:4222",
      blockSize: 64,
      server: { modelServerMetricsPort: 9091 },
    });
    await deploy(worker("nats://me:hunter2@bus:4222"), "guarded");
    const { code, stderr } = await create("--from", "guarded");
    expect([code, stderr.includes("hunter2")]).toEqual([1, false]);
    expect(stderr).toContain("--nats-url (spec.natsURL): required");
  });

  test("puts prefill and decode in one pool, from either of them", async () => {
    const labels = (role) => ({ model: "llama", "llm-d.ai/role": role, version: "1" });
    const sidecar = {
      name: "proxy",
      image: "llm-d-routing-sidecar",
      args: ["--port=8000"],
      restartPolicy: "Always",
    };
    await deploy({ command: ["vllm", "serve", "m"] }, "llama", labels("prefill"));
    expect((await create()).stderr).toContain("only prefills");
    await deploy({ command: ["vllm", "serve", "m", "--port=8200"] }, "decode", labels("decode"), {
      initContainers: [sidecar],
    });
    const [pool, picker] = await dryRun();
    expect([pool.spec.selector.matchLabels, pool.spec.targetPorts]).toEqual([
      { model: "llama" },
      [{ number: 8000 }],
    ]);
    expect(picker.spec.mode).toBe("disaggregated");

    await deploy({}, "web", { model: "llama" });
    expect((await create()).stderr).toContain("model=llama would also match deployment.apps/web");
  });

  test("asks for what it cannot tell", async () => {
    expect(await create()).toMatchObject({ code: 1, stderr: expect.stringContaining("no Deployment llama") });
    await deploy({ command: ["/start"], ports: [{ containerPort: 8080 }] });
    expect(await create()).toMatchObject({ code: 1, stderr: expect.stringContaining("with --engine") });
    expect((await dryRun("--engine=vllm"))[0].spec.targetPorts).toEqual([{ number: 8080 }]);
    expect((await create("--engine=vllm", "--selector=app=other")).stderr).toContain("does not match");
    expect((await create("--from", "job/llama")).code).toBe(2);
  });

  test("keeps a pool that fits, and stops at anything else that is in the way", async () => {
    await deploy(VLLM);
    await cluster.apply(
      inferencePool(namespace),
      inferencePool(namespace, "other"),
      f5epp(namespace, "theirs", { poolRef: { name: "taken" } }),
    );
    const before = await pools();
    await addRoute();
    expect((await create("--pool=other")).stderr).toContain("selects app=other");
    expect((await create("--pool=taken")).stderr).toContain("F5EPP theirs already serves");
    expect((await create("--gateway=edge")).stderr).toMatch(/already exists.*\nerror: nothing was created/);
    expect(await pickers()).toHaveLength(1);
    expect(await create()).toMatchObject({
      code: 0,
      stdout: "f5epp.inference.k8s.f5.com/llama-epp created\n",
    });
    expect(await pools()).toEqual(before);
  });

  test("adds a route to a pool that exists, and leaves out a policy that the cluster lacks", async () => {
    const nginx = {
      apiVersion: "gateway.nginx.org/v1alpha1",
      kind: "ClientSettingsPolicy",
      plural: "clientsettingspolicies",
    };
    await cluster.installSchemalessCrd(nginx);
    await cluster.apply(inferencePool(namespace));
    const { stdout, stderr } = await cluster.epp([
      "-n",
      namespace,
      "create",
      "--pool=llama",
      "--gateway=edge",
      "--gateway-class=nginx",
    ]);
    expect(stdout.match(/^\w+/gm)).toEqual(["httproute", "clientsettingspolicy"]);
    expect(stderr).toContain("the ProxySettingsPolicy is left out");
  });

  test("takes back what it created when a later write fails", async () => {
    await deploy(VLLM);
    const rule = {
      apiGroups: ["gateway.networking.k8s.io"],
      apiVersions: ["*"],
      operations: ["CREATE"],
      resources: ["httproutes"],
    };
    const admission = {
      apiVersion: "admissionregistration.k8s.io/v1",
      metadata: { name: "rehearsals-only" },
    };
    await cluster.apply(
      {
        ...admission,
        kind: "ValidatingAdmissionPolicy",
        spec: {
          matchConstraints: { resourceRules: [rule] },
          validations: [{ expression: "request.dryRun", message: "frozen" }],
        },
      },
      {
        ...admission,
        kind: "ValidatingAdmissionPolicyBinding",
        spec: { policyName: "rehearsals-only", validationActions: ["Deny"] },
      },
    );
    await eventually(() => expect(addRoute()).rejects.toThrow("frozen"));
    const { code, stderr } = await create("--pool=chat", "--gateway=edge");
    expect([code, stderr]).toEqual([1, expect.stringMatching(/frozen\nerror: nothing was created/)]);
    expect([await pools(), await pickers()]).toEqual([[], []]);
    expect(cluster.writes().filter(({ verb }) => verb === "delete")).toHaveLength(2);
  });
});
