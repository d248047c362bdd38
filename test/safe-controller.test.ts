// Mistakes in an F5EPP must not stop a picker that serves.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { networkPolicyFor } from "../lib/diagnostics/doctor/checks/wiring/picker-policy.ts";
import { API_PATHS } from "../lib/picker/report/report.ts";
import { f5epp, inferencePool, modelServers } from "./harness/fixtures.ts";
import { eventually } from "./harness/process.ts";
import { startServing } from "./harness/serving.ts";
import { CONTROL_PLANE, PODS, suite } from "./harness/suite.ts";

suite("a serving picker", [...CONTROL_PLANE, "envoy", PODS], () => {
  const stack = new AsyncDisposableStack();
  let cluster;
  let serving;
  beforeAll(async () => {
    serving = await startServing(stack, { replicas: 2 });
    ({ cluster } = serving);
  });
  afterAll(() => stack.disposeAsync());

  const kubectl = (...args) => cluster.kubectl([...args, "-n", "llm"]);
  const get = (...args) => cluster.get(...args, "-n", "llm");
  const respec = (spec) => kubectl("patch", "f5epp/chat", "--type=merge", "-p", JSON.stringify({ spec }));
  const says = (text) =>
    eventually(async () =>
      expect((await cluster.epp(["status", "-n", "llm", "-o", "wide"])).stdout).toContain(text),
    );

  test("shows its decisions through Kubernetes, and not to another pod's address", async () => {
    await serving.send("seen");
    const page = await fetch(`http://${serving.pickers[0].status.podIP}:9090${API_PATHS.decisions}`, {
      proxy: false,
      headers: { host: "localhost" },
    });
    expect(page.status).toBe(403);
    expect((await cluster.epp(["explain", "chat", "-n", "llm", "--requests"])).stdout).toContain("seen");
  });

  test("is left alone by a mistyped ConfigMap and by a privileged template", async () => {
    const { generation } = (await get("deployment/llama-epp")).metadata;
    await respec({ eppConfig: { configMapRef: { name: "typo" } } });
    await says("ConfigMapNotFound");
    await respec({ eppConfig: null, podTemplate: { spec: { hostPID: true } } });
    await says("spec.hostPID");
    expect((await get("deployment/llama-epp")).metadata.generation).toBe(generation);
    await get("configmap/llama-epp-config");
  });

  test("keeps its ConfigMap while the pod that would replace it does not start", async () => {
    const { data } = await get("configmap/llama-epp-config");
    await cluster.apply({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { namespace: "llm", name: "mine" },
      data,
    });
    const podTemplate = { spec: { hostPID: null, containers: [{ name: "extra", image: "nonesuch:1" }] } };
    await respec({ eppConfig: { configMapRef: { name: "mine" } }, podTemplate });
    await says("RollingOut");
    await get("configmap/llama-epp-config");
    await serving.send("still");
  });

  test("is not deleted by uninstall --crds", async () => {
    const { code, stderr } = await cluster.epp(["uninstall", "--crds"]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("F5EPP llm/chat would be deleted")]);
  });

  test("takes its Lease with it", async () => {
    await get("lease/llama-epp");
    await kubectl("delete", "f5epp/chat");
    await eventually(async () => expect((await get("leases")).items).toEqual([]));
  });

  test("create writes a NetworkPolicy once it sees the Gateway's pods", async () => {
    const proxies = modelServers("llm", 1);
    const labels = { "gateway.networking.k8s.io/gateway-name": "edge" };
    await cluster.apply({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { namespace: "llm", name: "edge", labels },
      spec: proxies.spec.template.spec,
    });
    const args = [
      "create",
      "--from=deployment/llama",
      "--pool=other",
      "--engine=vllm",
      "-n",
      "llm",
      "--dry-run",
      "-o",
      "json",
    ];
    const { stdout, stderr } = await cluster.epp([...args, "--gateway=edge"]);
    const expected = networkPolicyFor({ namespace: "llm", name: "other" }, { name: "edge" });
    expect(JSON.parse(stdout).items, stderr).toContainEqual(expected);
    expect((await cluster.epp([...args, "--gateway=unseen"])).stderr).toContain("no NetworkPolicy");
  });

  test("install and reconcile keep what install was given before, until --reset", async () => {
    const install = (...args) => cluster.epp(["install", "-n", "ops", ...args]);
    await install(
      "--image=old:1",
      "--replicas=2",
      "--picker-tls-secret=tls",
      "--namespaces=ops",
      "--picker-shim",
    );
    const changes = async (...args) =>
      (await install(...args)).stderr.split("\n").filter((line) => line.includes(" -> "));
    expect(await changes("--image=new:2")).toEqual(["--image: old:1 -> new:2"]);
    const { spec } = await cluster.get("deployment/kubectl-epp-controller", "-n", "ops");
    expect(spec.replicas).toBe(2);
    expect(spec.template.spec.containers[0].args).toEqual(
      expect.arrayContaining(["--picker-tls-secret=tls", "--picker-image=new:2", "--namespaces=ops"]),
    );

    await cluster.apply(inferencePool("ops"), f5epp("ops", "chat"));
    await cluster.epp(["reconcile", "-n", "ops", "--picker-shim=false"]);
    const picker = (await cluster.get("deployment/llama-epp", "-n", "ops")).spec.template.spec;
    expect(picker.containers.map(({ image }) => image)).toEqual(["new:2"]);
    expect(picker.volumes.map(({ secret }) => secret?.secretName)).toContain("tls");

    expect(await changes("--image=new:2", "--reset")).toContain("--picker-tls-secret: tls -> (default)");
  });

  test("on a cluster with OpenShift's API, a picker names no user", async () => {
    await serving.watch.stop();
    await cluster.installSchemalessCrd({
      apiVersion: "security.openshift.io/v1",
      kind: "SecurityContextConstraints",
      plural: "securitycontextconstraints",
    });
    await cluster.apply(f5epp("llm", "again"));
    await cluster.epp(["reconcile", "-n", "llm"]);
    const { securityContext } = (await get("deployment/llama-epp")).spec.template.spec;
    expect(securityContext).toEqual({ runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } });
  });
});
