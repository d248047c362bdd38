import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { CRD_NAME } from "../lib/cluster/api/crd.ts";
import { DEFAULT_PICKER_IMAGE } from "../lib/core/version.ts";
import { CHART } from "../scripts/chart.ts";
import { epp } from "./harness/binary.ts";
import { createAuthority } from "./harness/certificates.ts";
import { post, user } from "./harness/chat.ts";
import { startCluster } from "./harness/cluster.ts";
import { conditionsOf, f5epp, inferencePool, modelServers, objective } from "./harness/fixtures.ts";
import { startNode } from "./harness/node.ts";
import { eventually, run } from "./harness/process.ts";
import { CONTROL_PLANE, PODS, suite } from "./harness/suite.ts";

const IMAGE = `--image=${DEFAULT_PICKER_IMAGE}`;
const CONTROLLER = "kubectl-epp-controller";
const KINDS = "serviceaccounts,clusterroles,clusterrolebindings,roles,rolebindings,deployments";

describe("install", () => {
  test.each([
    [[], "pass --image"],
    [["--crds-only", IMAGE], "cannot be used with"],
    [["--crds-only", "--picker-shim"], "cannot be used with"],
    [["--image", "two words"], "Use an image reference"],
    [[IMAGE, "-n", "Ops"], "not a namespace name"],
    [[IMAGE, "--picker-tls-secret=llm/tls"], "with no namespace"],
    [[IMAGE, "--endpoint-picker-tls-skip-verify", "--endpoint-picker-enable-secure-verify"], "contradicts"],
  ])("refuses %j", async (args, cause) => {
    expect(await epp(["install", ...args])).toEqual({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(cause),
    });
  });

  test.each([
    [["--endpoint-picker-disable-tls"], "add --picker-shim"],
    [["--picker-shim", "--endpoint-picker-tls-skip-verify=false"], "name a Secret with --picker-tls-secret"],
    [
      ["--picker-shim", "--endpoint-picker-disable-tls", "--endpoint-picker-enable-secure-verify"],
      "no effect",
    ],
  ])("warns of %j", async (args, cause) => {
    expect(await epp(["install", IMAGE, ...args, "--dry-run"])).toMatchObject({
      code: 0,
      stderr: expect.stringContaining(cause),
    });
  });
});

suite("an installed controller", [...CONTROL_PLANE, "helm", PODS], () => {
  let cluster;
  let node;
  beforeAll(async () => {
    cluster = await startCluster();
    node = await startNode(cluster);
    await cluster.installInferenceCrds();
    await cluster.startControllers();
  });
  afterAll(() => node.stop().finally(cluster.stop));

  const kubectl = (...args) => cluster.kubectl(args);
  const helm = (...args) => run(["helm", ...args], { env: cluster.env });
  const succeeds = async (running) => {
    const { code, stdout, stderr } = await running;
    expect(code, stderr).toBe(0);
    return stdout;
  };
  const fails = async (running, cause) =>
    expect(await running).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  const installed = async () => (await cluster.get(KINDS, "-A", "-l", "kubectl-epp/installation")).items;
  const available = (namespace) =>
    kubectl("wait", "-n", namespace, "--for=condition=Available", "f5epp/chat", "--timeout=90s");

  test("neither install nor the chart writes anything beside F5's CRD", async () => {
    await cluster.installSchemalessCrd({
      apiVersion: "inference.k8s.f5.com/v1alpha1",
      kind: "F5EPP",
      plural: "f5-epps",
    });
    const before = await cluster.get("crd", CRD_NAME);
    await fails(cluster.epp(["install", IMAGE]), "--take-over");
    await fails(helm("install", "epp", CHART, "--set", "image=x"), "takeOver=true");
    expect(await installed()).toEqual([]);

    expect(
      await succeeds(helm("install", "epp", CHART, "--set", "image=x,takeOver=true", "--dry-run=server")),
    ).not.toContain("CustomResourceDefinition");
    expect((await cluster.epp(["uninstall", "--crds"])).stderr).toContain("it was left alone");
    expect((await cluster.get("crd", CRD_NAME)).metadata.resourceVersion).toBe(
      before.metadata.resourceVersion,
    );
    await kubectl("delete", "crd", CRD_NAME);
  });

  test("a CRD that another project has applied over ours is theirs", async () => {
    const install = ["install", "--crds-only", "--controllers=networkfunctionreplicaset,-f5epp"];
    await succeeds(cluster.epp(install));
    const name = "networkfunctions.core.loom.io";
    const schema = { openAPIV3Schema: { type: "object", description: "Loom's own." } };
    const versions = [{ name: "v1alpha1", served: true, storage: true, schema }];
    await kubectl("patch", "crd", name, "--type=merge", "-p", JSON.stringify({ spec: { versions } }));

    expect((await cluster.epp(install)).stderr).toContain(`${name}, so it was left alone`);
    expect(await succeeds(cluster.epp(["uninstall", "--crds"]))).toContain(
      "replicasets.scheduling.loom.io deleted",
    );
    const { metadata, spec } = await cluster.get("crd", name);
    expect([metadata.deletionTimestamp, spec.versions]).toEqual([undefined, versions]);
    await kubectl("delete", "crd", name);
  });

  test("runs as a pod with just its own rights, for named namespaces and then for the cluster", async () => {
    const [watched, other] = [await cluster.newNamespace(), await cluster.newNamespace()];
    const account = `system:serviceaccount:kubectl-epp-system:${CONTROLLER}`;
    const may = async (...args) =>
      (await cluster.tryKubectl(["auth", "can-i", `--as=${account}`, ...args])).code === 0;
    const install = (...args) => succeeds(cluster.epp(["install", IMAGE, ...args]));

    await fails(cluster.epp(["install", IMAGE, "--namespaces=absent"]), "namespace absent does not exist");
    expect(await install("--dry-run=server")).toMatch(/^(.* created.* \(server dry run\)\n){8}$/);
    expect(await installed()).toEqual([]);

    await install(`--namespaces=${watched}`);
    await kubectl(
      "label",
      "namespace",
      "kubectl-epp-system",
      "pod-security.kubernetes.io/enforce=restricted",
    );
    expect(await install(`--namespaces=${watched}`)).toMatch(/^(.* unchanged.*\n){9}$/);
    await cluster.apply(
      inferencePool(watched),
      f5epp(watched, "chat", { replicas: 2 }),
      objective(watched, "batch"),
    );
    await cluster.apply(inferencePool(other), f5epp(other, "chat"));
    await available(watched);
    await eventually(async () =>
      expect(conditionsOf(await cluster.get("-n", watched, "inferenceobjective/batch"))).toEqual([
        "Accepted=True/Accepted",
      ]),
    );
    expect((await cluster.get("-n", other, "f5epp/chat")).status).toBeUndefined();
    expect(
      await Promise.all([
        may("create", "deployments", "-n", watched),
        may("list", "deployments", "-n", other),
        may("get", "secrets", "-n", watched),
      ]),
    ).toEqual([true, false, false]);

    expect(await install("--reset")).toContain(
      `role.rbac.authorization.k8s.io/${CONTROLLER}:kubectl-epp-system deleted in ${watched}`,
    );
    await available(other);
    await kubectl("rollout", "status", "-n", "kubectl-epp-system", `deployment/${CONTROLLER}`);
    const own = cluster.requests().filter(({ user }) => user.username === account);
    expect(own.length).toBeGreaterThan(20);
    expect(
      own.filter(({ annotations }) => annotations?.["authorization.k8s.io/decision"] === "forbid"),
    ).toEqual([]);

    await fails(cluster.epp(["uninstall", "-n", other]), "pass -n kubectl-epp-system");
    await succeeds(cluster.epp(["uninstall", "--crds", "--dry-run"]));
    expect(await installed()).not.toBeEmpty();
    await succeeds(cluster.epp(["uninstall"]));
    expect(await installed()).toEqual([]);
    expect((await cluster.get("-n", other, "deployment/llama-epp")).status.readyReplicas).toBe(1);
    expect((await cluster.get("f5epp", "-A")).items).toHaveLength(2);

    await succeeds(cluster.epp(["uninstall", "--crds", "--force"]));
    await eventually(async () =>
      expect((await cluster.tryKubectl(["get", "crd", CRD_NAME])).stderr).toContain("NotFound"),
    );
    await kubectl("delete", "deployments", "-A", "--all");
  });

  test("a helm upgrade of one value changes what a running pod accepts", async () => {
    const namespace = await cluster.newNamespace();
    const release = ["epp", CHART, "-n", "helm", "--create-namespace"];
    const values = `image=${DEFAULT_PICKER_IMAGE},namespaces={${namespace}},picker.shim=true,picker.tlsSecret=tls`;
    await succeeds(helm("install", ...release, "--set", values));
    await fails(cluster.epp(["install", IMAGE, "-n", "helm"]), "helm upgrade");
    await fails(cluster.epp(["uninstall", "-n", "helm"]), "helm uninstall");

    // The picker's certificate comes from one authority, and the Secret's ca.crt is another's.
    const [issuer, stranger] = [await createAuthority(), await createAuthority()];
    const { cert, key } = await issuer.issue([`llama-epp.${namespace}.svc`]);
    const secret = (authority) => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "tls", namespace },
      stringData: { "tls.crt": cert, "tls.key": key, "ca.crt": authority.cert },
    });
    await cluster.apply(
      secret(stranger),
      inferencePool(namespace),
      modelServers(namespace, 1),
      f5epp(namespace, "chat"),
    );
    await available(namespace);
    const { clusterIP } = (await cluster.get("-n", namespace, "service/llama-epp")).spec;
    const answers = (status, expected) =>
      eventually(async () => {
        const response = await post(
          `http://${clusterIP}:54800`,
          { messages: [user("hello")] },
          { headers: { connection: "close" } },
        );
        const said = `${response.headers.get("x-gateway-destination-endpoint")} ${await response.text()}`;
        expect([response.status, said]).toEqual([status, expect.stringMatching(expected)]);
      });
    await answers(200, /^10\.244\.0\.\d+:8000/);

    await succeeds(helm("upgrade", ...release, "--reuse-values", "--set", "endpointPicker.skipVerify=false"));
    await answers(502, /certificate/i);

    await cluster.apply(secret(issuer));
    await kubectl("rollout", "restart", "-n", namespace, "deployment/llama-epp");
    await answers(200, /^10\.244\.0\.\d+:8000/);

    const plaintext = ["upgrade", ...release, "--reuse-values", "--set", "endpointPicker.disableTLS=true"];
    expect(await succeeds(helm(...plaintext, "--dry-run=server"))).toMatch(
      /kind: CustomResourceDefinition[\s\S]*warning: the verify setting has no effect/,
    );
    await succeeds(helm("uninstall", "epp", "-n", "helm"));
    expect(await installed()).toEqual([]);
    expect((await cluster.get("-n", namespace, "f5epp/chat")).metadata.deletionTimestamp).toBeUndefined();
  });
});
