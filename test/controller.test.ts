import { afterAll, beforeAll, beforeEach, expect, test } from "bun:test";
import { join } from "node:path";
import { DEPLOYMENT, POD } from "../lib/cluster/kube/objects.ts";
import { EPP, ROOT, epp as run, startServe } from "./harness/binary.ts";
import { startCluster } from "./harness/cluster.ts";
import { installController, objectsIn } from "./harness/controller.ts";
import { CHILDREN, conditionsOf, f5epp, inferencePool } from "./harness/fixtures.ts";
import { isIsolated } from "./harness/network.ts";
import { eventually, freePorts, start } from "./harness/process.ts";
import { CONTROL_PLANE, suite } from "./harness/suite.ts";

const PROGRAMMED = [
  "Accepted=True/Accepted",
  "ResolvedRefs=True/ResolvedRefs",
  "Programmed=True/Programmed",
  "Available=False/NoReadyPods",
];

// kube-controller-manager is not started, so nothing but the product and the test changes an object.
suite("reconcile and watch", CONTROL_PLANE, () => {
  let cluster;
  let namespace;
  let account;
  // What writes does so with only the rights that `install` grants.
  const epp = (...args) => run([...args, "-n", namespace], args[0] === "reconcile" ? account : cluster);
  const kubectl = (...args) => cluster.kubectl([...args, "-n", namespace]);
  const get = (...args) => cluster.get(...args, "-n", namespace);
  const patch = (object, change, ...args) =>
    kubectl("patch", object, "--type=merge", "-p", JSON.stringify(change), ...args);
  const children = async () => (await get(CHILDREN)).items;
  const owners = async () =>
    (await children()).flatMap(({ metadata }) => metadata.ownerReferences?.map(({ name }) => name));
  const reaches = (name, conditions) =>
    eventually(async () => expect(conditionsOf(await get(`f5epp/${name}`))).toEqual(conditions));
  const blockedAt = (index, reason) =>
    PROGRAMMED.map((line, at) => (at < index ? line : `${line.split("=")[0]}=False/${reason}`));

  async function programmed(spec = {}) {
    await cluster.apply(inferencePool(namespace), f5epp(namespace, "chat", spec));
    expect(await epp("reconcile")).toMatchObject({ code: 0, stderr: "" });
  }

  async function writesDuring(action) {
    const before = cluster.writes().length;
    await action();
    return cluster
      .writes()
      .slice(before)
      .map(({ verb, objectRef }) => `${verb} ${objectRef.resource}`);
  }

  beforeAll(async () => {
    cluster = await startCluster();
    await cluster.installInferenceCrds();
    account = await installController(cluster);
  });
  beforeEach(async () => {
    namespace = await cluster.newNamespace();
  });
  afterAll(() => cluster.stop());

  test("an F5EPP gets six applied children that it owns, and a full status", async () => {
    await programmed({ blockSize: 32, tokenizer: { name: "org/model" } });
    const { metadata, status } = await get("f5epp/chat");
    expect((await children()).map(({ kind, metadata }) => `${kind}/${metadata.name}`)).toEqual([
      "ServiceAccount/llama-epp",
      "Role/llama-epp",
      "RoleBinding/llama-epp",
      "ConfigMap/llama-epp-config",
      "Service/llama-epp",
      "Deployment/llama-epp",
    ]);
    for (const child of await children()) {
      expect(child.metadata.ownerReferences).toMatchObject([
        { kind: "F5EPP", uid: metadata.uid, controller: true },
      ]);
      expect(child.metadata.managedFields).toMatchObject([{ manager: "kubectl-epp", operation: "Apply" }]);
    }
    expect(conditionsOf({ status })).toEqual(PROGRAMMED);
    expect(status).toEqual({
      conditions: expect.anything(),
      observedGeneration: 1,
      replicas: 0,
      readyReplicas: 0,
      refs: { configMap: "llama-epp-config", deployment: "llama-epp", service: "llama-epp" },
      resolved: {
        engine: "vllm",
        mode: "aggregated",
        model: "org/model",
        modelSource: "Spec",
        configSource: "Generated",
        blockSize: 32,
      },
    });
  });

  test("a second reconcile writes nothing, even where the server normalised or dropped values", async () => {
    const { spec } = Bun.YAML.parse(await Bun.file(join(ROOT, "testdata/manifests/tuned.yaml")).text());
    const sidecar = {
      name: "proxy",
      image: "proxy",
      restartPolicy: "Always",
      ports: [{ containerPort: 81 }],
      env: [],
    };
    Object.assign(spec.podTemplate.spec, {
      hostNetwork: false,
      tolerations: [],
      affinity: {},
      initContainers: [sidecar],
    });
    expect(await writesDuring(() => programmed({ ...spec, poolRef: { name: "llama" } }))).toHaveLength(7);
    await kubectl("rollout", "restart", "deployment/llama-epp");
    expect(
      await writesDuring(async () => expect((await epp("reconcile")).stdout).toEndWith("/chat unchanged\n")),
    ).toEqual([]);
    expect((await cluster.epp(["reconcile", "-A"])).stdout).toContain(
      `${namespace}/f5epp.inference.k8s.f5.com/chat unchanged`,
    );
  });

  test("repairs only the children that were edited or deleted", async () => {
    await programmed();
    await kubectl("scale", "deployment/llama-epp", "--replicas=5");
    await kubectl(
      "patch",
      "configmap/llama-epp-config",
      "--type=json",
      "-p",
      '[{"op":"remove","path":"/data/epp.yaml"}]',
    );
    await kubectl("delete", "role/llama-epp");
    expect(await writesDuring(() => epp("reconcile"))).toEqual([
      "patch roles",
      "patch configmaps",
      "patch deployments",
    ]);
    expect((await get("deployment/llama-epp")).spec.replicas).toBe(1);
    expect((await get("configmap/llama-epp-config")).data).toHaveProperty(["epp.yaml"]);
  });

  test("a field taken out of the spec leaves the child, and a new configuration rolls the pods", async () => {
    await programmed({ podTemplate: { spec: { nodeSelector: { zone: "east" } } } });
    const before = (await get("deployment/llama-epp")).spec.template;
    await patch("f5epp/chat", { spec: { podTemplate: null, blockSize: 64 } });
    await epp("reconcile");
    const after = (await get("deployment/llama-epp")).spec.template;
    expect([before.spec.nodeSelector, after.spec.nodeSelector]).toEqual([{ zone: "east" }, undefined]);
    expect(after.metadata.annotations).not.toEqual(before.metadata.annotations);
    expect((await get("f5epp/chat")).status).toMatchObject({
      observedGeneration: 2,
      resolved: { blockSize: 64 },
    });
  });

  test("--dry-run prints the diff and changes nothing", async () => {
    await programmed();
    await patch("f5epp/chat", { spec: { replicas: 2 } });
    const before = await get(`f5epp,${CHILDREN}`);
    const { stdout, code } = await epp("reconcile", "chat", "--dry-run");
    expect(code).toBe(0);
    expect(stdout).toContain("+++ planned/deployment.apps/llama-epp");
    expect(stdout).toContain("\n-  replicas: 1\n+  replicas: 2\n");
    expect(stdout).not.toContain("configmap/");
    expect(await get(`f5epp,${CHILDREN}`)).toEqual(before);
  });

  test("a supplied ConfigMap replaces the generated one, unless it is that one", async () => {
    await programmed();
    await patch("f5epp/chat", { spec: { eppConfig: { configMapRef: { name: "llama-epp-config" } } } });
    expect((await epp("reconcile")).stdout).not.toContain("configmap/");
    await patch("f5epp/chat", { spec: { eppConfig: { configMapRef: { name: "mine" } } } });
    expect((await epp("reconcile")).stderr).toContain("there is no ConfigMap mine");
    await kubectl(
      "create",
      "configmap",
      "mine",
      "--from-literal=pool.yaml=plugins: [{type: queue-scorer}]",
      "--from-literal=epp.yaml={}",
    );
    expect((await epp("reconcile")).stdout).not.toContain("deleted");
    expect((await epp("reconcile")).stdout).toContain("configmap/llama-epp-config deleted");
    expect((await get("f5epp/chat")).status).toMatchObject({
      refs: { configMap: "mine" },
      resolved: { configSource: "OperatorSupplied" },
    });
  });

  test("a spec that turns invalid, or a pool that goes, leaves the children alone", async () => {
    await programmed();
    const before = await children();
    await patch("f5epp/chat", { spec: { eppConfig: { config: { plugins: [{ type: "nonsense" }] } } } });
    expect((await epp("reconcile")).code).toBe(1);
    await reaches("chat", blockedAt(0, "InvalidSpec"));
    await patch("f5epp/chat", { spec: { eppConfig: null, blockSize: 64 } });
    await kubectl("delete", "inferencepool/llama");
    expect((await epp("reconcile")).stderr).toContain("has no InferencePool llama");
    await reaches("chat", blockedAt(1, "PoolNotFound"));
    expect(await children()).toEqual(before);
    expect((await get("f5epp/chat")).status.resolved.blockSize).toBe(16);
  });

  test("a pod template that the server refuses is reported on Programmed", async () => {
    await cluster.apply(
      inferencePool(namespace),
      f5epp(namespace, "chat", { podTemplate: { spec: { nodeSelecter: {} } } }),
    );
    expect(await epp("reconcile")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("nodeSelecter"),
    });
    await reaches("chat", blockedAt(2, "ApplyFailed"));
  });

  test("leaves an F5EPP whose status another manager writes, unless told to take over", async () => {
    await cluster.apply(inferencePool(namespace), f5epp(namespace, "chat"));
    await patch("f5epp/chat", { status: { replicas: 1 } }, "--subresource=status", "--field-manager=theirs");
    const pass = async () => expect((await epp("reconcile")).stderr).toContain('"theirs" writes its status');
    expect(await writesDuring(pass)).toEqual([]);
    await epp("reconcile", "--take-over");
    await reaches("chat", PROGRAMMED);
  });

  test("watch follows a late pool, a name conflict that clears, a deleted child and a handover", async () => {
    await kubectl("create", "service", "clusterip", "llama-epp", "--tcp=80");
    const stranger = await get("service/llama-epp");
    await using stack = new AsyncDisposableStack();
    const watch = await cluster.startWatch(["-n", namespace], EPP, account);
    stack.defer(watch.stop);

    await cluster.apply(f5epp(namespace, "older"));
    await reaches("older", blockedAt(1, "PoolNotFound"));
    await cluster.apply(inferencePool(namespace));
    await reaches("older", blockedAt(2, "NameConflict"));
    expect(await children()).toEqual([stranger]);
    await kubectl("delete", "service/llama-epp");
    await reaches("older", PROGRAMMED);

    await kubectl("delete", "deployment/llama-epp");
    await eventually(async () => expect(await owners()).toEqual(Array(6).fill("older")));

    await cluster.apply(f5epp(namespace, "newer"));
    await reaches("newer", blockedAt(1, "PoolAlreadyBound"));
    await kubectl("delete", "f5epp/older");
    await reaches("newer", PROGRAMMED);
    expect(await owners()).toEqual(Array(6).fill("newer"));
    expect(await watch.stop("SIGTERM")).toBe(0);
  });

  test("status prints tables and objects, and streams with -w", async () => {
    await cluster.apply(f5epp(namespace, "chat"));
    expect((await epp("status")).stdout).toMatch(
      /^NAME +POOL +ENGINE +READY +STATUS +AGE\nchat +llama +vllm +0\/1 +NotReconciled +\d+s\n$/,
    );
    await using stack = new AsyncDisposableStack();
    const following = start([...EPP, "status", "-w", "-n", namespace], cluster.env);
    stack.defer(following.stop);
    await following.until(() => expect(following.log()).toContain("NotReconciled"));
    await epp("reconcile");
    await following.until(() => expect(following.log()).toContain("PoolNotFound"));

    expect(await epp("status")).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("has no InferencePool llama"),
    });
    expect((await cluster.epp(["status", "-A", "-o", "wide"])).stdout).toMatch(
      new RegExp(`${namespace} +chat .* aggregated`),
    );
    expect(JSON.parse((await epp("status", "-ojson")).stdout).items).toMatchObject([
      { metadata: { name: "chat" } },
    ]);
    expect(JSON.parse((await epp("status", "chat", "-o=json")).stdout).status.observedGeneration).toBe(1);
    expect(await epp("status", "-l", "team=none", "-o", "name")).toMatchObject({ code: 0, stdout: "" });
    expect(await epp("status", "chta")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('did you mean "chat"?'),
    });
    await patch("f5epp/chat", { spec: { blockSize: 8 } });
    expect((await epp("status")).stdout).toContain("Stale");
  });

  // The API server will not proxy to loopback, so this needs the tests' own network.
  test.skipIf(!isIsolated)(
    "status -o wide shows a real picker's trouble while every condition is True",
    async () => {
      await programmed();
      const objects = objectsIn(cluster, namespace);
      await objects.patch(DEPLOYMENT, "llama-epp", { status: { replicas: 1, readyReplicas: 1 } }, "status");
      await epp("reconcile");
      const wide = async () => (await epp("status", "-o", "wide")).stdout;
      expect(await wide()).toMatch(/ Available .* Unknown +cannot ask the picker: /);

      await using stack = new AsyncDisposableStack();
      const serve = await startServe(["--bind", cluster.host, "--endpoints", `127.0.0.1:${freePorts(1)[0]}`]);
      stack.defer(serve.stop);
      const metadata = { name: "llama-epp" };
      await objects.create(POD, {
        metadata,
        spec: { containers: [{ name: "epp", image: "epp" }], serviceAccountName: "llama-epp" },
      });
      await objects.patch(POD, "llama-epp", { status: { podIP: cluster.host } }, "status");
      const addresses = [{ ip: cluster.host, targetRef: { kind: "Pod", namespace, ...metadata } }];
      const ports = [{ name: "http-metrics", port: Number(serve.log().match(/"metrics":(\d+)/)[1]) }];
      await objects.create(
        { apiVersion: "v1", plural: "endpoints" },
        { metadata, subsets: [{ addresses, ports }] },
      );
      await eventually(async () =>
        expect(await wide()).toMatch(/ Available .* Degraded +no metrics from 1 of 1 endpoints/),
      );

      const before = cluster.requests().length;
      expect(await epp("status")).toMatchObject({ stdout: expect.stringContaining("Available"), stderr: "" });
      expect(cluster.requests()).toHaveLength(before + 1);
    },
  );

  test("create checks on the server without storing, never overwrites, and warns of a pool that looks elsewhere", async () => {
    const create = (...args) => epp("create", "--pool", "llama", "--engine", "vllm", ...args);
    expect(JSON.parse((await create("--dry-run=server", "-o", "json")).stdout).spec.blockSize).toBe(16);
    expect((await get("f5epp")).items).toEqual([]);
    await cluster.apply(inferencePool(namespace));
    await patch("inferencepool/llama", { spec: { endpointPickerRef: { name: "chat" } } });
    expect(await create()).toMatchObject({
      code: 0,
      stdout: "f5epp.inference.k8s.f5.com/llama-epp created\n",
      stderr: expect.stringContaining("gateways will not ask this picker"),
    });
    expect(await create("--block-size", "64")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("already exists"),
    });
  });
});
