import { afterAll, beforeAll, expect, test } from "bun:test";
import { once } from "node:events";
import { createServer } from "node:tls";
import { decodeMultiStream, encode } from "@msgpack/msgpack";
import { rotatingFileSink } from "../lib/core/log-sinks.ts";
import { createAuthority } from "./harness/certificates.ts";
import { startCluster } from "./harness/cluster.ts";
import { f5epp, inferencePool } from "./harness/fixtures.ts";
import { BRIDGE } from "./harness/network.ts";
import { startNode } from "./harness/node.ts";
import { eventually } from "./harness/process.ts";
import { CONTROL_PLANE, PODS, suite } from "./harness/suite.ts";

/** Neither Debian nor conda-forge has fluent-bit. This names one with the tail, stdout, null and forward plugins. */
const FLUENT_BIT = process.env.EPP_TEST_FLUENT_BIT;

/** Stands in for fluentd's forward input, with client certificates required. */
async function startCollector(authority, names = [BRIDGE.address]) {
  const { cert, key } = await authority.issue(names);
  const collector = { events: [], clients: new Set() };
  const server = createServer({ cert, key, ca: authority.cert, requestCert: true, rejectUnauthorized: true });
  server.on("secureConnection", async (socket) => {
    const { subjectaltname } = socket.getPeerCertificate();
    try {
      for await (const [, entries, { chunk }] of decodeMultiStream(socket)) {
        collector.clients.add(subjectaltname);
        collector.events.push(...entries.map(([time, record]) => ({ time, record })));
        socket.write(encode({ ack: chunk }));
      }
    } catch {
      socket.destroy();
    }
  });
  await once(server.listen(0, BRIDGE.address), "listening");
  return Object.assign(collector, { port: server.address().port, [Symbol.dispose]: () => server.close() });
}

suite("the log sidecar", [...CONTROL_PLANE, PODS], () => {
  let cluster;
  let node;
  let authority;
  let client;
  beforeAll(async () => {
    cluster = await startCluster();
    const images = FLUENT_BIT
      ? { "fluent-bit": { files: { "/fluent-bit/bin/fluent-bit": FLUENT_BIT } } }
      : {};
    node = await startNode(cluster, { images });
    await cluster.installInferenceCrds();
    await cluster.epp(["install", "--crds-only"]);
    await cluster.startControllers();
    authority = await createAuthority();
    client = await authority.issue(["picker"]);
  });
  afterAll(() => node.stop().finally(cluster.stop));

  async function deploy(secret, fluentd, { stdout = true, ...fields } = {}) {
    const namespace = await cluster.newNamespace();
    const kubectl = (...args) => cluster.kubectl([...args, "-n", namespace]);
    await kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted");
    const output = {
      stdout,
      fluentd: { enabled: true, host: BRIDGE.address, tls: { enabled: true }, ...fluentd },
    };
    const fluentBit = { enabled: true, fluentbit: { flushInterval: "0.2" }, output, ...fields };
    await cluster.apply(
      inferencePool(namespace),
      f5epp(namespace, "chat", { fluentBit }),
      ...(secret
        ? [{ apiVersion: "v1", kind: "Secret", metadata: { name: "client", namespace }, stringData: secret }]
        : []),
    );
    const platform = ["--fluent-bit-image=fluent-bit", "--fluent-bit-tls-secret=client"];
    await kubectl("epp", "reconcile", ...platform);
    const pod = await eventually(async () => {
      const [found] = (await cluster.get("pods", "-n", namespace)).items;
      expect(found.status.initContainerStatuses[0].state.terminated.exitCode).toBe(0);
      return found;
    });
    return {
      process: (container) => node.process(pod, container),
      logs: (container) => kubectl("logs", pod.metadata.name, "-c", container),
      ready: () => kubectl("wait", "--for=condition=Ready", `pod/${pod.metadata.name}`, "--timeout=60s"),
      status: async () => (await cluster.get("-n", namespace, `pod/${pod.metadata.name}`)).status,
      remove: () => kubectl("delete", "f5epp/chat"),
    };
  }

  const jsonLines = (log) => log.match(/^\{.*$/gm).map((line) => JSON.parse(line));

  test("a certificate that fluent-bit could not load turns forwarding off, and the cause is logged", async () => {
    const other = await authority.issue(["other"]);
    const causes = [
      [undefined, "the Secret does not exist"],
      [{ ...client.files, "tls.key": other.key }, "tls.key is not the key of tls.crt"],
      [{ ...client.files, "ca.crt": "hunter2" }, "ca.crt is not in unencrypted PEM form"],
    ];
    await Promise.all(
      causes.map(async ([secret, cause]) => {
        const pod = await deploy(secret, {});
        expect(jsonLines(await pod.logs("fluentd-check"))).toMatchObject([
          { level: "warn", cause: expect.stringContaining(cause) },
        ]);
        if (FLUENT_BIT) {
          await pod.ready();
          await eventually(async () => expect(await pod.logs("fluent-bit")).toContain('"msg":"serving"'));
        }
        await pod.remove();
      }),
    );
  });

  test.if(!!FLUENT_BIT)(
    "every line reaches stdout and fluentd once, across a restart and the drain",
    async () => {
      using fluentd = await startCollector(authority);
      const pod = await deploy(client.files, { port: fluentd.port });
      await pod.ready();
      const picker = pod.process("epp");
      const received = () => fluentd.events.map(({ record }) => record);
      await eventually(() => expect(received().map(({ msg }) => msg)).toContain("serving"));
      await eventually(async () =>
        expect(jsonLines(await pod.logs("fluent-bit"))).toEqual(jsonLines(picker.log())),
      );
      expect([...fluentd.clients]).toEqual(["DNS:picker"]);
      const [{ time, record }] = fluentd.events;
      expect(time).toBe(Math.floor(Date.parse(record.time) / 1000));

      await pod.process("fluent-bit").stop();
      await eventually(async () =>
        expect((await pod.status()).initContainerStatuses[1]).toMatchObject({ restartCount: 1, ready: true }),
      );
      await eventually(async () => expect(await pod.logs("fluent-bit")).toContain("inotify_fs_add"));

      const sidecar = pod.process("fluent-bit");
      await pod.remove();
      expect(await sidecar.exited).toBe(0);
      expect(picker.log()).toContain("draining");
      expect(received()).toEqual(jsonLines(picker.log()));
    },
  );

  test.if(!!FLUENT_BIT)("a collector with another name gets nothing, unless verify is off", async () => {
    using fluentd = await startCollector(authority, ["someone-else"]);
    const strict = await deploy(client.files, { port: fluentd.port });
    await strict.ready();
    await eventually(async () => expect(await strict.logs("fluent-bit")).toContain("failed to flush chunk"));
    expect(fluentd.events).toEqual([]);

    const lax = await deploy(
      client.files,
      { port: fluentd.port, tls: { enabled: true, verify: false } },
      { stdout: false },
    );
    await eventually(() => expect(fluentd.events.map(({ record }) => record.msg)).toContain("serving"));
    expect(await lax.logs("fluent-bit")).not.toContain("serving");
  });

  test.if(!!FLUENT_BIT)("lines far longer than the buffer arrive whole, across a rotation", async () => {
    using fluentd = await startCollector(authority);
    const pod = await deploy(client.files, { port: fluentd.port });
    await eventually(() => expect(fluentd.events).not.toBeEmpty());
    // A second writer, with a small file, stands in for a picker that logs a lot.
    const write = rotatingFileSink(`/proc/${pod.process("epp").pid}/root/var/log/epp/epp.log`, 300_000);
    const lines = Array.from({ length: 6 }, (_, n) => ({ n, text: "é".repeat(40_000) }));
    for (const line of lines) write(`${JSON.stringify(line)}\n`);
    const received = () => fluentd.events.map(({ record }) => record).filter(({ text }) => text);
    await eventually(() => expect(received().length).toBe(6));
    expect(received().sort((a, b) => a.n - b.n)).toEqual(lines);
  });
});
