import { expect, test } from "bun:test";
import { join } from "node:path";
import { LLM_D_ATTACHMENT_KINDS } from "../lib/cluster/api/objectives.ts";
import { HTTP_ROUTE } from "../lib/diagnostics/snapshot/kinds.ts";
import { EPP, epp } from "./harness/binary.ts";
import { post, text, user } from "./harness/chat.ts";
import { startCluster } from "./harness/cluster.ts";
import { conditionsOf, inferencePool, modelServers } from "./harness/fixtures.ts";
import { startNode } from "./harness/node.ts";
import { eventually, scratch, succeed, TIMEOUT_MS } from "./harness/process.ts";
import { startRouteGateway } from "./harness/route-gateway.ts";
import { CONTROL_PLANE, PODS, suite } from "./harness/suite.ts";

const NAMESPACE = "llm";
const CONFIG = `apiVersion: llm-d.ai/v1alpha1
kind: EndpointPickerConfig
plugins:
  - type: approx-prefix-cache-producer
  - type: inflight-load-producer
  - type: prefix-cache-affinity-filter # This comment is kept.
  - type: token-load-scorer
schedulingProfiles:
  - name: default
    plugins: [{ pluginRef: prefix-cache-affinity-filter }, { pluginRef: token-load-scorer }]
`;

/** The old picker is llm-d's own if its path is given. Otherwise this project's stands in, under the same flags. */
const { EPP_TEST_LLM_D_EPP: PEER } = process.env;
const OLD_IMAGE = {
  files: { "/usr/local/bin/epp": PEER ?? EPP[0] },
  entrypoint: PEER
    ? ["epp", "--secure-serving=false", "--metrics-endpoint-auth=false", "--tracing=false"]
    : ["epp", "serve"],
};

const object = (apiVersion, kind, name, fields) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: NAMESPACE },
  ...fields,
});
const backend = (name, weight) => ({
  group: "inference.networking.k8s.io",
  kind: "InferencePool",
  name,
  weight,
});
const route = (...backendRefs) =>
  object(HTTP_ROUTE.apiVersion, "HTTPRoute", "chat", { spec: { rules: [{ backendRefs }] } });

function oldInstallation() {
  const labels = { app: "llama-epp" };
  const container = {
    name: "epp",
    image: "llm-d-epp",
    args: ["--pool-name", "llama", `--pool-namespace=${NAMESPACE}`, "--config-file", "/config/plugins.yaml"],
    readinessProbe: { grpc: { port: 9003, service: PEER ? "inference-extension" : "readiness" } },
    volumeMounts: [{ name: "config", mountPath: "/config" }],
  };
  const rbac = "rbac.authorization.k8s.io";
  const spec = {
    serviceAccountName: "llama-epp",
    containers: [container],
    volumes: [{ name: "config", configMap: { name: "llama-epp" } }],
  };
  return [
    inferencePool(NAMESPACE),
    object("v1", "ServiceAccount", "llama-epp"),
    object(`${rbac}/v1`, "Role", "llama-epp", {
      rules: [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list", "watch"] }],
    }),
    object(`${rbac}/v1`, "RoleBinding", "llama-epp", {
      roleRef: { apiGroup: rbac, kind: "Role", name: "llama-epp" },
      subjects: [{ kind: "ServiceAccount", name: "llama-epp" }],
    }),
    object("v1", "ConfigMap", "llama-epp", { data: { "plugins.yaml": CONFIG } }),
    object("v1", "Service", "llama-epp", {
      spec: { selector: labels, ports: [{ name: "grpc", port: 9002 }] },
    }),
    object("apps/v1", "Deployment", "llama-epp", {
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    }),
    object("llm-d.ai/v1alpha2", "InferenceObjective", "gold", {
      spec: {
        priority: 7,
        poolRef: { name: "llama", group: "inference.networking.k8s.io", kind: "InferencePool" },
      },
    }),
  ];
}

async function migrateFiles(documents, ...args) {
  const files = [];
  for (const document of documents) {
    files.push(join(scratch(), "file.yaml"));
    await Bun.write(files.at(-1), JSON.stringify(document));
  }
  const result = await epp(["migrate", ...files.flatMap((file) => ["-f", file]), "-o", "json", ...args]);
  return result.code === 0 ? JSON.parse(result.stdout) : result;
}

test("from manifests, other backends keep their share, also when a canary has begun", async () => {
  const other = { name: "other", weight: 1 };
  for (const backends of [
    [backend("llama", 3), other],
    [backend("llama", 270), { ...other, weight: 100 }, backend("llama-f5", 30)],
  ]) {
    const { objects, steps } = await migrateFiles([...oldInstallation(), route(...backends)], "--canary=20");
    expect(objects[1].data["pool.yaml"]).toBe(CONFIG);
    const [, { value }] = JSON.parse(steps.find(({ id }) => id === "canary").commands[0].split("'")[1]);
    expect(value.map(({ name, weight }) => `${name}=${weight}`)).toEqual([
      "llama=240",
      "other=100",
      "llama-f5=60",
    ]);
  }
});

test("from Helm values, later files win, and what has no equivalent is named without its value", async () => {
  const base = { router: { epp: { replicas: 1, flags: { v: 2, "cert-path": "/private" } } } };
  const own = {
    router: { epp: { replicas: 3 }, modelServers: { type: "sglang", matchLabels: { app: "llama" } } },
  };
  const plan = await migrateFiles([base, own], "llama");
  expect(plan.objects.at(-1).spec).toMatchObject({
    poolRef: { name: "llama-f5" },
    engine: "sglang",
    replicas: 2,
  });
  expect(plan.noEquivalent).toEqual(["the flags --cert-path"]);
  expect((await migrateFiles([base, own])).stderr).toContain("migrate RELEASE");
  expect((await migrateFiles([base], "llama")).stderr).toContain("router.modelServers: required");
});

test("the old picker's Hugging Face token carries over to a configuration that tokenizes", async () => {
  const secretKeyRef = { name: "hf", key: "HF_TOKEN" };
  const epp = {
    env: [{ name: "HF_TOKEN", valueFrom: { secretKeyRef } }],
    pluginsConfigFile: "own",
    pluginsCustomConfig: { own: "plugins: [{type: token-producer}]" },
  };
  const { objects } = await migrateFiles(
    [{ router: { epp, modelServers: { matchLabels: { app: "llama" } } } }],
    "llama",
  );
  expect(objects.at(-1).spec.tokenizer).toEqual({ hfTokenSecret: secretKeyRef });
});

test("the old picker is not stopped while clients may still call it", async () => {
  const retire = async (objects) =>
    (await migrateFiles(objects)).steps.find(({ id }) => id === "retire").commands;
  const standalone = oldInstallation();
  standalone
    .find(({ kind }) => kind === "Deployment")
    .spec.template.spec.containers.push({ name: "envoy-proxy" });
  for (const objects of [oldInstallation(), [...standalone, route(backend("llama"))]])
    expect(await retire(objects)).toEqual([
      expect.stringMatching(/^# /),
      expect.stringMatching(/^# .* --replicas=0/),
    ]);
});

test("a queue keeps its memory, a pod its nodes, and a coordinator its KV transfers", async () => {
  const tolerations = [{ key: "dedicated", operator: "Exists" }];
  const epp = {
    tolerations,
    resources: { requests: { cpu: 4, memory: "8Gi" } },
    pluginsConfigFile: "own",
    pluginsCustomConfig: { own: `${CONFIG}featureGates: [flowControl]` },
  };
  const modelServers = { matchLabels: { "llm-d.ai/role": "prefill" } };
  const { objects } = await migrateFiles([{ router: { epp, modelServers } }], "llama");
  const env = [{ name: "EPP_TRUST", value: "kv-transfer" }];
  expect(objects.at(-1).spec.podTemplate).toEqual({
    spec: { tolerations, containers: [{ name: "epp", env, resources: { requests: { memory: "8Gi" } } }] },
  });
});

test("the engine is the one that the chart was given", async () => {
  const objects = oldInstallation();
  objects.find(({ kind }) => kind === "ConfigMap").data["default-plugins.yaml"] = '  defaultEngine: "sglang"';
  expect((await migrateFiles(objects)).objects.at(-1).spec.engine).toBe("sglang");
});

test("a configuration that would route wrongly is refused with its lines, unless the generated one is asked for", async () => {
  const inferenceExtension = {
    pluginsConfigFile: "own",
    pluginsCustomConfig: { own: "plugins:\n- type: topology-extractor\n" },
  };
  const values = [{ inferenceExtension, inferencePool: { modelServers: { matchLabels: { app: "llama" } } } }];
  expect(await migrateFiles(values, "llama")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("pluginsCustomConfig[own]:2:3"),
  });
  const { objects } = await migrateFiles(values, "llama", "--routing=generated");
  expect(objects.map(({ kind }) => kind)).toEqual(["InferencePool", "F5EPP"]);
});

suite("a migration under load", [...CONTROL_PLANE, "envoy", PODS], () => {
  // Six steps each wait for traffic to move, which on a busy machine takes longer than one test is given.
  test(
    "follows the printed steps there and back, and no request fails",
    async () => {
      await using stack = new AsyncDisposableStack();
      const cluster = await startCluster();
      stack.defer(cluster.stop);
      await Promise.all([
        cluster.installInferenceCrds(),
        cluster.epp(["install", "--crds-only"]),
        cluster.installSchemalessCrd(HTTP_ROUTE),
        ...LLM_D_ATTACHMENT_KINDS.map((kind) => cluster.installSchemalessCrd(kind, { hasStatus: true })),
      ]);
      await cluster.startControllers();
      stack.defer((await startNode(cluster, { images: { "llm-d-epp": OLD_IMAGE } })).stop);
      const kubectl = (...args) => cluster.kubectl([...args, "-n", NAMESPACE]);
      await cluster.kubectl(["create", "namespace", NAMESPACE]);
      stack.defer((await cluster.startWatch(["-n", NAMESPACE])).stop);
      await cluster.apply(...oldInstallation(), modelServers(NAMESPACE, 2), route(backend("llama")));
      for (const name of ["llama", "llama-epp"]) await kubectl("rollout", "status", `deployment/${name}`);
      const gateway = await startRouteGateway(cluster, NAMESPACE, "chat");
      stack.defer(gateway.stop);

      let sent = 0;
      async function send() {
        const headers = { "x-llm-d-inference-objective": "gold", "x-request-id": `request-${++sent}` };
        const response = await post(
          gateway.url,
          { messages: [user(text(`${sent % 7}`, 50))], stream: true, max_tokens: 20 },
          { headers },
        );
        const body = await response.text();
        if (!body.includes("[DONE]")) throw new Error(`${response.status} ${body}`);
        return response.headers.get("x-pool");
      }
      await eventually(send);
      const [pools, failures] = [[], []];
      let isLoading = true;
      const clients = Array.from({ length: 4 }, async () => {
        for (; isLoading; await Bun.sleep(50))
          await send().then(
            (pool) => pools.push(pool),
            (error) => failures.push(error.message),
          );
      });
      const stopLoad = () => {
        isLoading = false;
        return Promise.all(clients);
      };
      stack.defer(stopLoad);

      const migrate = async (...args) =>
        JSON.parse(await kubectl("epp", "migrate", "-o", "json", "--canary=50", ...args));
      const { steps, carriedOver } = await migrate();
      expect(carriedOver.join()).toContain("InferenceObjective gold");
      expect((await cluster.get("f5epp", "-n", NAMESPACE)).items).toEqual([]);
      await migrate("--apply");

      /** Runs a step, and waits until the latest answers come from exactly these pools. */
      async function follow(id, ...expected) {
        // doctor would miss the Gateway, which this cluster lacks.
        const commands = steps
          .find((step) => step.id === id)
          .commands.filter((command) => !command.includes(" doctor "));
        await succeed(["sh", "-ec", commands.join("\n")], { env: cluster.env });
        await gateway.sync();
        const from = pools.length;
        await eventually(() => {
          expect(pools.length).toBeGreaterThan(from + 30);
          expect(new Set(pools.slice(-30))).toEqual(new Set(expected));
        });
        expect(failures).toEqual([]);
      }
      await follow("start", "llama");
      await follow("attach", "llama");
      await follow("canary", "llama", "llama-f5");
      await follow("cutover", "llama-f5");

      const { findings } = JSON.parse(
        await kubectl("epp", "doctor", "llama-f5-epp", "-o", "json", "--fail-on=never"),
      );
      // The route names no Gateway, and nothing else is wrong.
      expect(findings.filter(({ severity }) => severity !== "info").map(({ code }) => code)).toEqual([
        "EPP204",
      ]);

      // The objective still names the old pool. It applies to the new one, and its status is left alone until it moves.
      const { priority } = JSON.parse(
        await kubectl("epp", "explain", "llama-f5-epp", "--request", `request-${sent - 8}`, "-o", "json"),
      );
      expect(priority).toBe(7);
      const objective = "inferenceobjectives.llm-d.ai/gold";
      const status = async () => conditionsOf(await cluster.get(objective, "-n", NAMESPACE));
      expect(await status()).toBeUndefined();

      await follow("retire", "llama-f5");
      await kubectl("wait", "--for=delete", "pods", "-l", "app=llama-epp");
      await follow("back", "llama");
      await stopLoad();
      expect(failures).toEqual([]);

      await kubectl("patch", objective, "--type=merge", "-p", '{"spec":{"poolRef":{"name":"llama-f5"}}}');
      await eventually(async () => expect(await status()).toEqual(["Accepted=True/Accepted"]));
    },
    3 * TIMEOUT_MS,
  );
});
