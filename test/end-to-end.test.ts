import { afterAll, beforeAll, expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { API_PATHS } from "../lib/picker/report/report.ts";
import { POD_HEADER } from "../lib/simulation/simulator/pod.ts";
import { readMetric } from "./harness/binary.ts";
import { chat, overload, post, text, user } from "./harness/chat.ts";
import { startCluster } from "./harness/cluster.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { CHILDREN, conditionsOf, f5epp, inferencePool, modelServers } from "./harness/fixtures.ts";
import { startHub } from "./harness/hub.ts";
import { BRIDGE } from "./harness/network.ts";
import { startNode } from "./harness/node.ts";
import { eventually } from "./harness/process.ts";
import { CONTROL_PLANE, PODS, suite } from "./harness/suite.ts";
import { byteTokenizer } from "./harness/tokenizers.ts";

suite("from an F5EPP to the right pod", [...CONTROL_PLANE, "envoy", PODS], () => {
  let cluster;
  let node;
  beforeAll(async () => {
    cluster = await startCluster();
    node = await startNode(cluster);
    await cluster.installInferenceCrds();
  });
  afterAll(async () => {
    await node.stop().finally(cluster.stop);
  });

  /** Every step goes through real kubectl, which finds the compiled plugin on PATH. */
  async function setUp(stack, watchArgs = []) {
    const namespace = await cluster.newNamespace();
    await cluster.kubectl(["epp", "install", "--crds-only"]);
    await cluster.startControllers();
    const watch = await cluster.startWatch(["-n", namespace, ...watchArgs], ["kubectl", "epp"]);
    stack.defer(watch.stop);
    const kubectl = (...args) => cluster.kubectl([...args, "-n", namespace]);
    const get = (...args) => cluster.get(...args, "-n", namespace);
    const pods = async (app) => (await get("pods", "-l", `app=${app}`)).items;
    return { namespace, kubectl, get, pods };
  }

  test("a request reaches the right pod through Envoy, and deleting the F5EPP removes its children", async () => {
    await using stack = new AsyncDisposableStack();
    const { namespace, kubectl, get, pods } = await setUp(stack);
    await cluster.apply(inferencePool(namespace), modelServers(namespace, 2));
    await kubectl("rollout", "status", "deployment/llama");
    await kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted");

    await kubectl("epp", "create", "chat", "--pool", "llama", "--engine", "vllm", "--wait");
    await kubectl("wait", "--for=condition=Available", "f5epp/chat", "--timeout=30s");
    const created = await get("f5epp/chat");
    expect(conditionsOf(created)).toEqual([
      "Accepted=True/Accepted",
      "ResolvedRefs=True/ResolvedRefs",
      "Programmed=True/Programmed",
      "Available=True/Available",
    ]);
    expect(created.status).toMatchObject({ observedGeneration: 1, replicas: 1, readyReplicas: 1 });
    expect(await kubectl("epp", "status")).toMatch(/chat +llama +vllm +1\/1 +Available/);
    expect(await kubectl("get", "f5epp")).toMatch(/chat +llama +vllm +1 +True +Available/);

    // The pod runs as its own ServiceAccount, without root, on a root that it cannot write.
    const [picker] = await pods("llama-epp");
    const { pid } = node.process(picker, "epp");
    expect(readFileSync(`/proc/${pid}/uid_map`, "utf8")).toMatch(/^ *65532 /);
    expect(() => writeFileSync(`/proc/${pid}/root/file`, "")).toThrow("EROFS");
    const ownRequests = cluster
      .requests()
      .filter((request) => request.user.username === `system:serviceaccount:${namespace}:llama-epp`)
      .map(({ verb, objectRef }) => `${verb} ${objectRef.resource}`);
    const { rules } = await get("role/llama-epp");
    const granted = rules.flatMap(({ verbs, resources }) =>
      resources.flatMap((resource) => verbs.map((verb) => `${verb} ${resource}`)),
    );
    expect(new Set(ownRequests)).toEqual(new Set(granted));

    // The gateway finds the picker as a real one does: through the Service that the pool names.
    const { name, port } = (await get("inferencepool/llama")).spec.endpointPickerRef;
    const portName = (await get(`service/${name}`)).spec.ports.find(
      (candidate) => candidate.port === port.number,
    ).name;
    const address = await eventually(async () => {
      const [{ endpoints, ports }] = (await get("endpointslices", "-l", `kubernetes.io/service-name=${name}`))
        .items;
      const [ip] = endpoints.find(({ conditions }) => conditions.ready).addresses;
      return `${ip}:${ports.find((candidate) => candidate.name === portName).port}`;
    });
    const envoy = await startEnvoy(address);
    stack.defer(envoy.stop);
    const metric = (series, labels = {}) => readMetric(`${picker.status.podIP}:9090`, series, labels);
    const servers = await pods("llama");
    const viaProxy = `/api/v1/namespaces/${namespace}/services/${name}:9090/proxy/metrics`;
    await eventually(async () => expect(await cluster.api("GET", viaProxy)).toContain("epp_build_info"));

    // Later turns return to their conversation's pod, and find their history in its cache.
    const conversations = [];
    for (const seed of ["a", "b", "c", "d", "e", "f"]) {
      const opening = user(text(seed));
      const { pod, message } = await chat(envoy.url, [opening]);
      conversations.push({ pod, messages: [opening, message] });
    }
    expect(new Set(conversations.map(({ pod }) => pod))).toEqual(
      new Set(servers.map(({ metadata }) => metadata.name)),
    );
    for (const turn of [2, 3, 4]) {
      for (const { pod, messages } of conversations.toReversed().slice(turn % 2)) {
        messages.push(user(text(`turn ${turn}`, 20)));
        const answer = await chat(envoy.url, messages);
        expect(answer.pod).toBe(pod);
        expect(answer.usage.prompt_tokens_details.cached_tokens).toBeGreaterThanOrEqual(192);
        messages.push(answer.message);
      }
    }

    // Tokens arrive while the pod is still generating: this reply would take minutes to finish.
    const hangUp = new AbortController();
    const stream = await post(
      envoy.url,
      { messages: [user("go")], max_tokens: 30_000, stream: true },
      { signal: hangUp.signal },
    );
    const reader = stream.body.getReader();
    for (let chunk = 0; chunk < 5; chunk++)
      expect(Buffer.from((await reader.read()).value).toString()).toStartWith("data: {");
    const streaming = { model_server_pod: stream.headers.get(POD_HEADER) };
    expect(await metric("epp_endpoint_in_flight_requests", streaming)).toBe(1);
    hangUp.abort();
    await eventually(async () => expect(await metric("epp_endpoint_in_flight_requests")).toBe(0));

    // A swamped pod gets nothing, not even the conversations that it holds.
    const [busy, idle] = servers;
    const relieve = overload(`${busy.status.podIP}:8000`);
    stack.defer(relieve);
    await eventually(async () => {
      const labels = { model_server_pod: busy.metadata.name };
      expect(await metric("inference_pool_per_pod_queue_size", labels)).toBe(40);
      expect(await metric("epp_endpoint_kv_cache_utilization", labels)).toBeWithin(0.8, 1);
    });
    const prompts = [
      ...conversations.map(({ messages }) => messages),
      ...["w", "x", "y", "z"].map((seed) => [user(text(seed))]),
    ];
    const answers = await Promise.all(prompts.map((messages) => chat(envoy.url, messages)));
    expect(answers.map(({ pod }) => pod)).toEqual(Array(10).fill(idle.metadata.name));
    relieve();

    // The picker follows the pool down to nothing.
    await kubectl("scale", "deployment/llama", "--replicas=0");
    await eventually(async () => expect(await metric("inference_pool_ready_pods")).toBe(0));
    expect((await post(envoy.url, { messages: [user("anyone?")] })).status).toBe(503);

    const children = () =>
      kubectl("get", CHILDREN, "-l", "app.kubernetes.io/managed-by=kubectl-epp", "-o", "name");
    expect((await children()).trim().split("\n")).toHaveLength(6);
    const pickerProcess = node.process(picker, "epp");
    await kubectl("delete", "f5epp/chat");
    await eventually(async () => expect(await children()).toBe(""));
    expect(await pickerProcess.exited).toBe(0);
  });

  test("create --wait names an image that cannot be pulled", async () => {
    await using stack = new AsyncDisposableStack();
    const { namespace } = await setUp(stack, ["--picker-image", "absent:1"]);
    await cluster.apply(inferencePool(namespace));
    const { code, stderr } = await cluster.epp([
      "create",
      "--pool",
      "llama",
      "--engine",
      "vllm",
      "--wait",
      "-n",
      namespace,
    ]);
    expect(stderr).toContain("the image absent:1 cannot be pulled; build it from deploy/Dockerfile");
    expect(code).toBe(1);
  });

  test("a supplied ConfigMap and a podTemplate's Secret reach the running picker", async () => {
    await using stack = new AsyncDisposableStack();
    const { namespace, kubectl, pods } = await setUp(stack);
    const routing = JSON.stringify({ plugins: [{ name: "my-queue", type: "queue-scorer" }] });
    await kubectl(
      "create",
      "configmap",
      "mine",
      `--from-literal=pool.yaml=${routing}`,
      "--from-literal=epp.yaml=engine: vllm",
    );
    await kubectl("create", "secret", "generic", "logging", "--from-literal=level=debug");
    const env = [{ name: "EPP_LOG_LEVEL", valueFrom: { secretKeyRef: { name: "logging", key: "level" } } }];
    const volumes = [{ name: "logging", secret: { secretName: "logging" } }];
    const volumeMounts = [{ name: "logging", mountPath: "/logging" }];
    const spec = {
      eppConfig: { configMapRef: { name: "mine" } },
      podTemplate: { spec: { containers: [{ name: "epp", env, volumeMounts }], volumes } },
    };
    await cluster.apply(inferencePool(namespace), modelServers(namespace, 1), f5epp(namespace, "chat", spec));
    await kubectl("wait", "--for=condition=Available", "f5epp/chat", "--timeout=60s");

    const [picker] = await pods("llama-epp");
    const envoy = await startEnvoy(`${picker.status.podIP}:9002`);
    stack.defer(envoy.stop);
    await eventually(() => chat(envoy.url, [user("a private question")]));
    const { log, pid } = node.process(picker, "epp");
    expect(readFileSync(`/proc/${pid}/root/logging/level`, "utf8")).toBe("debug");
    await eventually(() => expect(log()).toContain('"scorer":"my-queue"'));
    expect(log()).not.toContain("private");
  });

  test("a gated tokenizer waits for its Secret without blocking the pod, and then outlives the Hub in its claim", async () => {
    await using stack = new AsyncDisposableStack();
    const { namespace, kubectl, pods } = await setUp(stack);
    // A normalizer takes it to the native library, which must load under a read-only root.
    const files = byteTokenizer({ normalizer: { type: "Lowercase" } });
    const hub = startHub(
      { "org/gated": { files, gated: true, granted: true } },
      { hostname: BRIDGE.address },
    );
    stack.defer(hub.stop);
    const env = Object.entries({ HF_ENDPOINT: hub.url, EPP_SHUTDOWN_DELAY: "0s" }).map(([name, value]) => ({
      name,
      value,
    }));
    const claim = {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: "cache", namespace },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    };
    const spec = {
      tokenizer: { name: "org/gated", cacheClaim: "cache", hfTokenSecret: { name: "hf" } },
      podTemplate: { spec: { containers: [{ name: "epp", env }] } },
    };
    await cluster.apply(claim, inferencePool(namespace), f5epp(namespace, "chat", spec));
    const tokenizerIs = (state) =>
      eventually(async () => {
        const [{ status }] = (await pods("llama-epp")).filter(({ metadata }) => !metadata.deletionTimestamp);
        const response = await fetch(`http://${status.podIP}:9090${API_PATHS.state}`, { proxy: false });
        expect((await response.json()).tokenizer).toMatchObject({ state });
      });
    await kubectl("wait", "--for=condition=Available", "f5epp/chat", "--timeout=60s");
    await tokenizerIs("failed");

    await kubectl("create", "secret", "generic", "hf", `--from-literal=token=${hub.token}`);
    await kubectl("delete", "pods", "-l", "app=llama-epp");
    await tokenizerIs("ready");

    hub.answer = { status: 503 };
    await kubectl("delete", "pods", "-l", "app=llama-epp");
    await tokenizerIs("ready");
    await kubectl("delete", "f5epp/chat", "--cascade=foreground");
    expect((await cluster.get("pvc/cache", "-n", namespace)).metadata.deletionTimestamp).toBeUndefined();
  });
});
