import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { epp, startServe } from "./harness/binary.ts";
import { startCluster } from "./harness/cluster.ts";
import { conditionsOf, f5epp, inferencePool } from "./harness/fixtures.ts";
import { checkHealth } from "./harness/grpc.ts";
import { eventually, freePorts, scratch } from "./harness/process.ts";
import { CONTROL_PLANE, suite } from "./harness/suite.ts";

const COMMANDS = [["status"], ["reconcile"], ["watch"], ["create", "--pool", "llama", "--engine", "vllm"]];
const CRD = "crd/f5-epps.inference.k8s.f5.com";

function expectOneLine({ code, stdout, stderr }, pattern) {
  expect(stderr).toMatch(/^error: .*\n$/);
  expect(stderr).toMatch(pattern);
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
}

function saved(content) {
  const file = join(scratch(), "kubeconfig");
  writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content));
  return file;
}

const pointingAt = (server) =>
  saved({
    clusters: [{ name: "c", cluster: { server } }],
    contexts: [{ name: "staging", context: { cluster: "c" } }],
    "current-context": "staging",
  });

describe("without a cluster", () => {
  const everyCommand = [...COMMANDS, ["install", "--crds-only"], ["serve", "--pool-name", "llama"]];
  test.each(everyCommand.map((args) => [args]))("%j says that none is configured", async (args) => {
    expectOneLine(await epp(args), /no cluster is configured; set KUBECONFIG/);
  });

  test("names a server that refuses the connection", async () => {
    const server = `https://127.0.0.1:${freePorts(1)[0]}`;
    expectOneLine(
      await epp(["status", "--kubeconfig", pointingAt(server)]),
      `cannot reach the cluster at ${server}`,
    );
  });

  test("gives up on a server that never answers", async () => {
    using silent = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
    const args = [
      "--kubeconfig",
      pointingAt(`https://127.0.0.1:${silent.port}`),
      "--request-timeout",
      "200ms",
    ];
    expectOneLine(await epp(["status", ...args]), /did not answer in time/);
  });

  test("waits and asks again when the server says that it is busy", async () => {
    const answers = [
      new Response(null, { status: 429, headers: { "retry-after": "1" } }),
      Response.json({ items: [], metadata: {} }),
    ];
    using busy = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => answers.shift() });
    const { code } = await epp(["status", "--kubeconfig", pointingAt(busy.url.origin)]);
    expect([code, answers]).toEqual([0, []]);
  });

  test.each([
    ["watch --controllers pods", "Use f5epp or networkfunctionreplicaset"],
    ["watch --controllers=-f5epp", "Leave at least one controller on"],
    ["watch --namespaces llm,Prod", "Use namespace names"],
    ["watch --namespaces llm -A", "cannot be used with"],
    ["watch --bind 127.0.0.1", "without --http-port"],
    ["status networkfunctionreplicasat/a", 'did you mean "networkfunctionreplicaset"'],
  ])("%s is refused", async (line, advice) => {
    expect(await epp(line.split(" "))).toMatchObject({ code: 2, stderr: expect.stringContaining(advice) });
  });

  test("suggests a context", async () => {
    const args = ["--kubeconfig", pointingAt("https://127.0.0.1:1"), "--context", "stagign"];
    expectOneLine(await epp(["status", ...args]), /did you mean "staging"/);
  });

  test("does not quote a broken kubeconfig", async () => {
    const result = await epp(["status", "--kubeconfig", saved("users:\n- user: {token: hunter2\n- [")]);
    expectOneLine(result, /cannot read the kubeconfig/);
    expect(result.stderr).not.toContain("hunter2");
  });
});

// These tests run in order, on a cluster that gains its CRDs as they go.
suite("on a cluster that is not ready for it", CONTROL_PLANE, () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster();
  });
  afterAll(() => cluster.stop());
  const withKubeconfig = (change) => {
    const config = JSON.parse(readFileSync(cluster.env.KUBECONFIG, "utf8"));
    change(config);
    return saved(config);
  };

  test.each(COMMANDS.map((args) => [args]))("%j says how to install the CRD", async (args) => {
    expectOneLine(await cluster.epp(args), /no F5EPP CRD .*run "kubectl epp install --crds-only"/);
  });

  test("names wrong credentials, and a server that cannot be trusted", async () => {
    const badToken = withKubeconfig(({ users }) => Object.assign(users[0].user, { token: "wrong" }));
    expectOneLine(await epp(["status", "--kubeconfig", badToken]), /rejected these credentials/);
    const noCa = withKubeconfig(({ clusters }) => delete clusters[0].cluster["certificate-authority"]);
    expectOneLine(await epp(["status", "--kubeconfig", noCa]), /cannot trust the cluster/);
  });

  test("install is repeatable, and mentions the pools' CRD", async () => {
    expect((await cluster.epp(["install", "--crds-only", "--dry-run=server"])).stdout).toEndWith(
      "created (server dry run)\n",
    );
    expect(await cluster.epp(["install", "--crds-only"])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/ created\n$/),
      stderr: expect.stringContaining("no InferencePool CRD"),
    });
    expect((await cluster.epp(["install", "--crds-only"])).stdout).toEndWith(" unchanged\n");
  });

  test("merges a KUBECONFIG list as kubectl does", async () => {
    const shadowed = withKubeconfig(({ users }) => Object.assign(users[0].user, { token: "wrong" }));
    const KUBECONFIG = ["/nonexistent", saved(""), cluster.env.KUBECONFIG, shadowed].join(delimiter);
    expect((await epp(["status"], { env: { KUBECONFIG } })).code).toBe(0);
  });

  test.each([...COMMANDS, ["install", "--crds-only"]].map((args) => [args]))(
    "%j names a missing permission",
    async (args) => {
      expectOneLine(
        await cluster.epp([...args, "--as", "intern"]),
        /User "intern" cannot .*ask a cluster administrator/,
      );
    },
  );

  test("create --wait says what it waits for when the time runs out", async () => {
    const { code, stderr } = await cluster.epp([
      "create",
      "--pool",
      "qwen",
      "--engine",
      "vllm",
      "--wait",
      "--timeout",
      "1ms",
    ]);
    expect(stderr).toContain("a controller has yet to see it");
    expect(code).toBe(1);
  });

  test("watch and serve carry on without the pools' CRD, and recover when it comes", async () => {
    await using stack = new AsyncDisposableStack();
    stack.defer((await cluster.startWatch([])).stop);
    const serve = await startServe(["--pool-name", "llama"], cluster.env);
    stack.defer(serve.stop);

    const { code, stderr } = await cluster.epp([
      "create",
      "chat",
      "--pool",
      "llama",
      "--engine",
      "vllm",
      "--wait",
    ]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("the cluster has no InferencePool CRD")]);
    expect(await checkHealth(serve.health, "readiness")).toBe("NOT_SERVING");
    expect(await checkHealth(serve.health, "liveness")).toBe("SERVING");

    await cluster.installInferenceCrds();
    await cluster.apply(inferencePool("default"));
    await eventually(async () =>
      expect(conditionsOf(await cluster.get("f5epp/chat"))).toContain("Programmed=True/Programmed"),
    );
    await eventually(async () => expect(await checkHealth(serve.health, "readiness")).toBe("SERVING"));
  });

  test("someone else's CRD is not replaced, and its objects are not touched", async () => {
    await cluster.kubectl(["label", CRD, "app.kubernetes.io/managed-by=Helm", "--overwrite"]);
    await cluster.apply(f5epp("default", "theirs", { poolRef: { name: "other" } }));
    const before = cluster.writes().length;
    expect((await cluster.epp(["install", "--crds-only"])).stderr).toContain("it was left alone");
    for (const command of ["reconcile", "watch"])
      expectOneLine(await cluster.epp([command]), /Pass --take-over/);
    expect(cluster.writes()).toHaveLength(before);
    await cluster.epp(["reconcile", "theirs", "--take-over"]);
    expect((await cluster.get("f5epp/theirs")).status.observedGeneration).toBe(1);
  });
});
