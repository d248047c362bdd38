// The two faults that leave every condition True: doctor must name each, and its own fix must clear it.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { ROOT } from "./harness/binary.ts";
import { createAuthority } from "./harness/certificates.ts";
import { startCluster } from "./harness/cluster.ts";
import { conditionsOf, f5epp, inferencePool, modelServers } from "./harness/fixtures.ts";
import { startHub } from "./harness/hub.ts";
import { BRIDGE } from "./harness/network.ts";
import { startNode } from "./harness/node.ts";
import { eventually, run, scratch, succeed, TIMEOUT_MS } from "./harness/process.ts";
import { CONTROL_PLANE, PODS, suite } from "./harness/suite.ts";
import { byteTokenizer } from "./harness/tokenizers.ts";

/** A real fluent-bit is both the sidecar and the server. Without one the sidecar idles, and --probe is the one witness. */
const FLUENT_BIT = process.env.EPP_TEST_FLUENT_BIT;
const FORWARD_INPUT = [
  "port=24224",
  "tls=on",
  "tls.verify_client_cert=on",
  "tls.crt_file=/tls/tls.crt",
  "tls.key_file=/tls/tls.key",
  "tls.ca_file=/tls/ca.crt",
].flatMap((setting) => ["-p", setting]);
/** Each test rolls the picker out twice, and runs doctor many times. */
const PATIENCE_MS = 3 * TIMEOUT_MS;
const [VALID, REVOKED] = ["a", "b"].map((letter) => `hf_${letter.repeat(34)}`);

suite("doctor, where every condition is True", [...CONTROL_PLANE, PODS], () => {
  let cluster;
  let node;
  let watch;
  /** The pods' Hub, their way to it, and the Hub that the operator names. */
  let hub;
  let relay;
  let chosen;
  beforeAll(async () => {
    const files = byteTokenizer();
    const repositories = { "org/open": { files }, "org/gated": { files, gated: true, granted: true } };
    [hub, chosen] = [0, 1].map(() => startHub(repositories, { token: VALID }));
    relay = Bun.serve({
      hostname: BRIDGE.address,
      port: 0,
      async fetch({ url, method, headers }) {
        const authorization = headers.get("authorization");
        const path = new URL(url).pathname;
        return fetch(hub.url + path, {
          method,
          headers: authorization ? { authorization } : {},
          proxy: false,
        });
      },
    });
    cluster = await startCluster();
    const idle = `${scratch()}/idle`;
    writeFileSync(idle, "#!/usr/local/bin/bun\nawait Bun.sleep(600_000);\n", { mode: 0o755 });
    const images = {
      "fluent-bit": {
        files: { "/fluent-bit/bin/fluent-bit": FLUENT_BIT ?? idle, "/usr/local/bin/bun": process.execPath },
      },
      fluentd: FLUENT_BIT
        ? {
            files: { "/usr/local/bin/fluent-bit": FLUENT_BIT },
            entrypoint: ["fluent-bit", "-i", "forward", ...FORWARD_INPUT, "-o", "stdout"],
          }
        : {
            files: { "/usr/local/bin/bun": process.execPath, "/src": ROOT },
            entrypoint: ["bun", "/src/test/harness/fluentd.ts"],
          },
    };
    node = await startNode(cluster, { images });
    await Promise.all([cluster.installInferenceCrds(), cluster.epp(["install", "--crds-only"])]);
    await cluster.startControllers();
    watch = await cluster.startWatch(["-A"]);
  });
  afterAll(() =>
    Promise.all([watch.stop(), node.stop(), hub.stop(), chosen.stop(), relay.stop(true)]).finally(
      cluster.stop,
    ),
  );

  const secret = (namespace, name, stringData) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name, namespace },
    stringData,
  });

  /** `objects` exist before the picker does. */
  async function install(namespace, spec, ...objects) {
    const variables = Object.entries({ HF_ENDPOINT: relay.url.origin, EPP_SHUTDOWN_DELAY: "0s" }).map(
      ([name, value]) => ({ name, value }),
    );
    const podTemplate = {
      spec: { terminationGracePeriodSeconds: 1, containers: [{ name: "epp", env: variables }] },
    };
    await cluster.apply(
      ...objects,
      inferencePool(namespace),
      modelServers(namespace, 1),
      f5epp(namespace, "chat", { ...spec, podTemplate }),
    );
    const kubectl = (...args) => cluster.kubectl(["-n", namespace, ...args]);
    const allTrue = () =>
      eventually(async () =>
        expect(conditionsOf(await cluster.get("-n", namespace, "f5epp/chat")).join()).toMatch(
          /^(\w+=True\/\w+,?){4}$/,
        ),
      );
    await allTrue();
    await kubectl("rollout", "status", "deployment/llama");

    async function doctor(...args) {
      const { stdout, stderr, code } = await cluster.epp([
        "doctor",
        "chat",
        "-n",
        namespace,
        "-o",
        "json",
        "--hub",
        chosen.url,
        ...args,
      ]);
      expect(stdout + stderr).not.toMatch(/hf_[ab]{4}|PRIVATE KEY/);
      const report = JSON.parse(stdout);
      return {
        ...report,
        code,
        stderr,
        alarms: report.findings.filter(({ severity }) => severity !== "info"),
      };
    }
    const only = (code, ...args) =>
      eventually(async () => {
        const result = await doctor(...args);
        expect(result.alarms).toMatchObject([{ code, severity: "error" }]);
        expect(result.code).toBe(1);
        return { ...result, finding: result.alarms[0] };
      });
    const cleared = (code, ...args) =>
      eventually(async () =>
        expect(await doctor(...args)).toMatchObject({
          alarms: [],
          code: 0,
          passed: expect.arrayContaining([code]),
        }),
      );
    async function paste({ fix }, env) {
      await succeed(["sh", "-ec", fix], { env: { ...cluster.env, ...env } });
      await kubectl("rollout", "status", "deployment/llama-epp");
      await allTrue();
    }
    return { kubectl, doctor, only, cleared, paste };
  }

  test(
    "a 401 from the Hub",
    async () => {
      const namespace = await cluster.newNamespace();
      const tokenizer = { name: "org/gated", hfTokenSecret: { name: "hub" } };
      const stored = secret(namespace, "hub", { token: REVOKED, other: "kept" });
      const { kubectl, doctor, only, cleared, paste } = await install(namespace, { tokenizer }, stored);

      const { finding } = await only("EPP304");
      expect(finding).toMatchObject({
        object: { kind: "Secret", name: "hub" },
        message: expect.stringContaining("The Hub refuses the token"),
        evidence: [expect.stringContaining("401 for org/gated")],
      });

      // The token goes to the Hub that the operator names, and never to the one in the manifest.
      expect((await doctor("--probe", "--hub=")).stderr).not.toContain("asking");
      const probed = await only("EPP304", "--probe");
      expect(probed.stderr).toContain(`asking ${chosen.url} for org/gated, with the token in Secret hub`);
      expect(probed.finding.evidence[0]).toStartWith(`probed ${chosen.url}`);
      expect(chosen.requests).toMatchObject([{ method: "HEAD", authorization: `Bearer ${REVOKED}` }]);

      expect(
        (await run(["sh", "-ec", finding.fix], { env: { ...cluster.env, HF_TOKEN: "" } })).stderr,
      ).toContain("HF_TOKEN");
      await paste(finding, { HF_TOKEN: VALID });
      await cleared("EPP304");
      await cleared("EPP304", "--probe");
      expect(await kubectl("get", "secret/hub", "-o", "jsonpath={.data.other}")).toBe(btoa("kept"));
    },
    PATIENCE_MS,
  );

  test(
    "a client certificate that fluentd rejects",
    async () => {
      const namespace = await cluster.newNamespace();
      const host = `fluentd.${namespace}.svc`;
      const [trusted, stranger] = await Promise.all([
        createAuthority("logs CA"),
        createAuthority("another CA"),
      ]);
      const [server, right, wrong] = await Promise.all([
        trusted.issue([host]),
        trusted.issue(["picker"]),
        stranger.issue(["picker"]),
      ]);
      const fluentd = modelServers(namespace, 1, "fluentd");
      const container = {
        name: "main",
        image: "fluentd",
        ports: [{ name: "forward", containerPort: 24224 }],
        readinessProbe: { tcpSocket: { port: 24224 } },
        volumeMounts: [{ name: "tls", mountPath: "/tls" }],
      };
      fluentd.spec.template.spec = {
        containers: [container],
        volumes: [{ name: "tls", secret: { secretName: "server" } }],
      };
      const service = {
        apiVersion: "v1",
        kind: "Service",
        metadata: { name: "fluentd", namespace },
        spec: { selector: { app: "fluentd" }, ports: [{ port: 54321, targetPort: "forward" }] },
      };
      await cluster.apply(secret(namespace, "server", server.files), fluentd, service);
      await cluster.kubectl(["-n", namespace, "rollout", "status", "deployment/fluentd"]);

      const forward = (fields) => ({
        fluentd: { enabled: true, host, tls: { enabled: true, secretName: "client" }, ...fields },
      });
      const fluentBit = {
        enabled: true,
        image: "fluent-bit",
        fluentbit: { flushInterval: "0.2" },
        output: forward(),
      };
      const client = secret(namespace, "client", { ...wrong.files, "ca.crt": trusted.cert });
      const { kubectl, doctor, only, cleared, paste } = await install(
        namespace,
        { fluentBit, tokenizer: { name: "org/open" } },
        client,
      );

      const { finding, stderr } = await only("EPP512", "--probe");
      expect(stderr).toContain(`connecting to ${host}:54321, by port-forward to pod ${namespace}/fluentd-`);
      expect(finding).toMatchObject({
        object: { kind: "Secret", name: "client" },
        message: expect.stringContaining("fluentd rejects the client certificate"),
        cause: expect.stringContaining("issued by CN=another CA"),
      });
      if (FLUENT_BIT) expect((await only("EPP512")).finding.evidence[0]).toContain("alert unknown ca");

      await paste(finding, { TLS_CRT: `${right.folder}/tls.crt`, TLS_KEY: `${right.folder}/tls.key` });
      await cleared("EPP512", "--probe");
      if (FLUENT_BIT)
        await eventually(async () =>
          expect(await kubectl("logs", "deployment/fluentd")).toContain("serving"),
        );

      await kubectl(
        "patch",
        "f5epp/chat",
        "--type=merge",
        "-p",
        JSON.stringify({ spec: { fluentBit: { output: forward({ port: 24224 }) } } }),
      );
      expect((await doctor("--probe")).alarms).toContainEqual(
        expect.objectContaining({
          code: "EPP514",
          evidence: expect.arrayContaining([expect.stringContaining("has no port 24224, only 54321")]),
        }),
      );
    },
    PATIENCE_MS,
  );
});
