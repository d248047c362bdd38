import { afterAll, beforeAll, expect, test } from "bun:test";
import { join } from "node:path";
import { epp } from "./harness/binary.ts";
import { alarms } from "./harness/cases.ts";
import { startCluster } from "./harness/cluster.ts";
import { f5epp, inferencePool } from "./harness/fixtures.ts";
import { addFleet, installGateway, installLooseCrd, startStandIn } from "./harness/fleet.ts";
import { eventually, scratch, succeed } from "./harness/process.ts";
import { CONTROL_PLANE, PODS, suite } from "./harness/suite.ts";

const TOKEN = `hf_${"Zq7".repeat(11)}`;

suite("doctor on a real API server", [...CONTROL_PLANE, PODS], () => {
  let cluster;
  let standIn;
  beforeAll(async () => {
    cluster = await startCluster();
    standIn = startStandIn();
  });
  afterAll(async () => {
    standIn[Symbol.dispose]();
    await cluster.stop();
  });

  async function doctor(...args) {
    const { stdout, stderr, code } = await cluster.epp(["doctor", "-o", "json", ...args]);
    if (!stdout) throw new Error(stderr);
    const report = JSON.parse(stdout);
    return { ...report, exit: code, codes: alarms(report).map(({ code }) => code) };
  }
  const paste = (fix, cwd) => succeed(["sh", "-ec", fix], { env: cluster.env, cwd });
  const patch = (namespace, name, change) =>
    cluster.kubectl(["-n", namespace, "patch", name, "--type=merge", "-p", JSON.stringify(change)]);

  /** Each fault is the only alarm, and pasting its fix leaves none. */
  async function mends(namespace, code) {
    const before = await doctor("-n", namespace);
    expect(before.codes).toEqual([code]);
    await paste(alarms(before)[0].fix);
    expect((await doctor("-n", namespace)).codes).toEqual([]);
  }

  test("an empty cluster is told which CRDs it lacks", async () => {
    const report = await doctor("chat");
    expect(report).toMatchObject({ exit: 1, codes: ["EPP101", "EPP102"] });
    await paste(report.findings[0].fix);
    await Promise.all([cluster.installInferenceCrds(), installGateway(cluster)]);
    expect(await doctor()).toMatchObject({ exit: 1, codes: ["EPP100"] });
  });

  test("a healthy picker raises no alarm, nothing is written, and lists do not grow with the pickers", async () => {
    async function requestsOf(...args) {
      const before = cluster.requests().length;
      const report = await doctor(...args);
      expect(report).toMatchObject({ exit: 0, codes: [] });
      expect(report.passed).toEqual(expect.arrayContaining(["EPP204", "EPP210", "EPP221", "EPP250"]));
      const verbs = cluster
        .requests()
        .slice(before)
        .map(({ verb }) => verb);
      expect(new Set(verbs)).toEqual(new Set(["get", "list"]));
      return { pickers: report.pickers.length, lists: verbs.filter((verb) => verb === "list").length };
    }
    await addFleet(cluster, 1);
    const few = await requestsOf("-A");
    await Promise.all([addFleet(cluster, 6), addFleet(cluster, 5)]);
    expect(await requestsOf("-A")).toEqual({ pickers: few.pickers + 11, lists: few.lists });
  });

  test("pasting a fix clears its finding", async () => {
    const namespace = await addFleet(cluster, 1);
    const pool = "inferencepool/pool-0";
    const faults = [
      ["EPP210", pool, { spec: { endpointPickerRef: { name: "it's-$(wrong)" } } }],
      ["EPP220", pool, { spec: { selector: { matchLabels: { app: "pool0" } } } }],
      ["EPP202", "httproute/pool-0", { spec: { rules: [{ backendRefs: [{ name: "pool-0" }] }] } }],
      ["EPP212", "service/pool-0-epp", { spec: { selector: { version: "old" } } }],
      ["EPP107", "f5epp/pool-0", { spec: { server: { refreshMetricsInterval: "1s" } } }],
    ];
    for (const [code, name, change] of faults) {
      await patch(namespace, name, change);
      await mends(namespace, code);
    }

    const spec = { podSelector: { matchLabels: { app: "pool-0-epp" } }, policyTypes: ["Ingress"] };
    await cluster.apply({
      apiVersion: "networking.k8s.io/v1",
      kind: "NetworkPolicy",
      metadata: { name: "deny", namespace },
      spec,
    });
    await mends(namespace, "EPP240");

    await cluster.kubectl([
      "-n",
      namespace,
      "create",
      "configmap",
      "mine",
      "--from-literal=pool.yaml=plugins: []",
    ]);
    await patch(namespace, "f5epp/pool-0", { spec: { eppConfig: { configMapRef: { name: "mine" } } } });
    await cluster.epp(["reconcile", "-n", namespace]);
    const cwd = scratch();
    await Bun.write(join(cwd, "epp.yaml"), "engine: vllm\n");
    await paste((await doctor("-n", namespace)).findings.find(({ code }) => code === "EPP604").fix, cwd);
    // Nothing runs the picker's pods here, which is reported once they are late.
    expect((await doctor("-n", namespace, "--ignore=EPP138")).codes).toEqual(["EPP605"]);
  });

  test("a user who may only view one namespace gets the faults, and is told what was not checked", async () => {
    const namespace = await addFleet(cluster, 1);
    await cluster.kubectl([
      "-n",
      namespace,
      "create",
      "secret",
      "generic",
      "hf",
      `--from-literal=token=${TOKEN}`,
    ]);
    await patch(namespace, "f5epp/pool-0", { spec: { tokenizer: { hfTokenSecret: { name: "hf" } } } });
    await cluster.epp(["reconcile", "-n", namespace]);
    await patch(namespace, "inferencepool/pool-0", {
      spec: { endpointPickerRef: { port: { number: 9003 } } },
    });
    const viewed =
      "f5-epps,inferencepools,httproutes,pods,pods/log,services,configmaps,events,deployments.apps";
    await cluster.kubectl([
      "-n",
      namespace,
      "create",
      "role",
      "viewer",
      "--verb=get,list",
      `--resource=${viewed}`,
    ]);
    await cluster.kubectl([
      "-n",
      namespace,
      "create",
      "rolebinding",
      "viewer",
      "--role=viewer",
      "--user=viewer",
    ]);

    const whole = await doctor("-n", namespace);
    const partial = await eventually(() => doctor("-n", namespace, "--as", "viewer"));
    expect(alarms(partial).map(({ code, fix }) => [code, fix])).toEqual(
      alarms(whole).map(({ code, fix }) => [code, fix]),
    );
    expect(partial.codes).toContain("EPP211");
    const reasons = new Set(partial.notChecked.map(({ reason }) => reason));
    for (const right of ["get secrets", "get pods/proxy", "list networkpolicies"])
      expect(reasons).toContain(`no permission to ${right}`);
    const secretChecks = partial.notChecked
      .filter(({ reason }) => reason.includes("secrets"))
      .map(({ code }) => code);
    expect(whole.passed).toContainAnyValues(secretChecks);
    expect(partial.passed).not.toContainAnyValues(secretChecks);

    const bundle = join(scratch(), "bundle.json");
    const saved = await cluster.epp(["doctor", "pool-0", "-n", namespace, "-v", "--bundle", bundle]);
    const everything = (await Bun.file(bundle).text()) + saved.stdout + saved.stderr;
    for (const value of [TOKEN, btoa(TOKEN)]) expect(everything).not.toContain(value);
    expect(await epp(["doctor", "-v", "-f", bundle])).toMatchObject({ code: 1, stdout: saved.stdout });
    expect((await epp(["doctor", "-v", "-f", "-"], { input: Bun.file(bundle) })).stdout).toBe(saved.stdout);
  });

  test("a NetworkFunctionReplicaSet is told why its replicas are missing, and then why they are unready", async () => {
    const controllers = ["--controllers", "networkfunctionreplicaset"];
    await cluster.kubectl(["epp", "install", "--crds-only", ...controllers]);
    const labels = { app: "firewall" };
    const template = { metadata: { labels }, spec: { p4File: "https://example.org/firewall.p4" } };
    await cluster.apply({
      apiVersion: "scheduling.loom.io/v1alpha1",
      kind: "NetworkFunctionReplicaSet",
      metadata: { name: "firewall" },
      spec: { replicas: 2, selector: { matchLabels: labels }, template },
    });
    expect(await doctor("networkfunctionreplicaset/firewall")).toMatchObject({ exit: 1, codes: ["EPP904"] });
    await cluster.kubectl(["epp", "reconcile", ...controllers]);
    expect(await doctor("networkfunctionreplicaset/firewall")).toMatchObject({ exit: 0, codes: ["EPP906"] });
  });

  // Last, because a CNEInstance rules every namespace.
  test("the fix for eppNamespaces keeps the existing entries", async () => {
    await installLooseCrd(cluster, "k8s.f5.com/v1", "CNEInstance", "cneinstances");
    await cluster.apply({
      apiVersion: "k8s.f5.com/v1",
      kind: "CNEInstance",
      metadata: { name: "bnk" },
      spec: { eppNamespaces: ["kept"] },
    });
    const namespace = await cluster.newNamespace();
    await cluster.apply(inferencePool(namespace), f5epp(namespace, "chat"));
    const { findings, codes } = await doctor("-n", namespace);
    expect(codes.filter((code) => code.startsWith("EPP1"))).toEqual(["EPP104"]);
    await paste(findings[0].fix);
    expect((await cluster.get("cneinstance/bnk")).spec.eppNamespaces).toEqual(["kept", namespace]);
    expect((await doctor("-n", namespace)).codes).toContain("EPP106");
  });
});
