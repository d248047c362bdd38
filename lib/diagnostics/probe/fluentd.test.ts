import { expect, test } from "bun:test";
import { createAuthority } from "../../../test/harness/certificates.ts";
import { freePorts } from "../../../test/harness/process.ts";
import { probeFluentd } from "./fluentd.ts";

const { cert, key } = await (await createAuthority()).issue(["picker"]);
const files = new Map(Object.entries({ "tls.crt": cert, "tls.key": key }));

const SERVICE = {
  metadata: { namespace: "logs", name: "fluentd" },
  spec: {
    clusterIP: "127.0.0.2",
    selector: { app: "fluentd" },
    ports: [{ port: 54321, targetPort: "forward" }],
  },
};
const POD = {
  metadata: { namespace: "logs", name: "fluentd-0" },
  spec: { containers: [{ ports: [{ name: "forward", containerPort: 24224 }] }] },
  status: { podIP: "127.0.0.3", phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
};

async function probe(host, port, portForward) {
  const client = {
    portForward,
    async list({ kind }, { fieldSelector }) {
      if (kind === "Pod") return { items: [POD] };
      return { items: fieldSelector === `spec.clusterIP=${SERVICE.spec.clusterIP}` ? [SERVICE] : [] };
    },
  };
  const announced = [];
  const result = await probeFluentd(client, { namespace: "llm", host, port, files }, (via) =>
    announced.push(via),
  );
  return { result, announced };
}

test("a cluster IP is reached through a pod of its Service", async () => {
  const data = (socket) => socket.write("HTTP/1.1 400 Bad Request\r\n\r\n");
  using plain = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data } });
  const forwarded = [];
  const { result, announced } = await probe("127.0.0.2", 54321, async ({ name }, port) => {
    forwarded.push([name, port]);
    return { port: plain.port, [Symbol.dispose]() {} };
  });
  expect(forwarded).toEqual([["fluentd-0", 24224]]);
  expect(announced).toEqual(["127.0.0.2:54321, by port-forward to pod logs/fluentd-0"]);
  expect(result.state).toBe("not-tls");
});

test("a port that the Service lacks is a fault, and nothing is sent", async () => {
  expect(await probe("127.0.0.2", 24224)).toMatchObject({
    result: { state: "no-listener", detail: "Service logs/fluentd has no port 24224, only 54321" },
    announced: [],
  });
});

test("a port-forward that is refused leaves it not checked", async () => {
  const { result } = await probe("127.0.0.2", 54321, () => Promise.reject(new Error("forbidden")));
  expect(result).toEqual({
    state: "not-checked",
    reason: "cannot reach 127.0.0.2:54321 from here: forbidden",
  });
});

test("a host that this machine cannot reach is not checked", async () => {
  const [port] = freePorts(1);
  expect(await probe("127.0.0.1", port)).toMatchObject({
    result: { state: "not-checked", reason: expect.stringContaining("cannot reach") },
    announced: [`127.0.0.1:${port}, from this machine`],
  });
});
