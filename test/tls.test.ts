import { afterAll, beforeAll, describe, expect, setDefaultTimeout, test } from "bun:test";
import { once } from "node:events";
import { mkdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";
import { startPod } from "../lib/simulation/simulator/pod.ts";
import { epp, startServe, startShim } from "./harness/binary.ts";
import { createAuthority } from "./harness/certificates.ts";
import { post } from "./harness/chat.ts";
import { checkHealth } from "./harness/grpc.ts";
import { eventually, scratch, TIMEOUT_MS } from "./harness/process.ts";

setDefaultTimeout(TIMEOUT_MS);

const pod = startPod({ name: "a" });
afterAll(() => pod.stop());
const POD = pod.address;
const [authority, stranger] = [await createAuthority(), await createAuthority()];
const { folder } = await authority.issue();

const LISTENERS = {
  "self-signed": [],
  "self-signed, TLS required": ["--secure-serving"],
  mounted: ["--cert-path", folder, "--secure-serving=false"],
  "mounted, TLS required": ["--cert-path", folder, "--secure-serving"],
};
const CLIENTS = {
  plaintext: ["--endpoint-picker-disable-tls"],
  unverified: [],
  verified: ["--endpoint-picker-tls-skip-verify=false", "--endpoint-picker-ca-file", authority.file],
  "wrong CA": ["--endpoint-picker-ca-file", stranger.file],
  "wrong name": ["--endpoint-picker-ca-file", authority.file, "--endpoint-picker-tls-server-name", "other"],
};

describe("each way of dialling, against each mode of the listener", () => {
  const startAll = async (table, start) =>
    Object.fromEntries(
      await Promise.all(Object.entries(table).map(async ([name, args]) => [name, await start(args)])),
    );
  let pickers;
  let shims;
  beforeAll(async () => {
    pickers = await startAll(LISTENERS, (args) => startServe(["--endpoints", POD, ...args]));
    shims = await startAll(CLIENTS, startShim);
  });
  afterAll(() => Promise.all([...Object.values(pickers), ...Object.values(shims)].map(({ stop }) => stop())));

  async function outcome(shim, picker, prompt = "hi") {
    const [host, port] = picker.extProc.split(":");
    const reply = await post(shim.url, { prompt }, { headers: { "x-epp-host": host, "x-epp-port": port } });
    return `${reply.status} ${reply.headers.get("x-gateway-destination-endpoint") ?? (await reply.json()).error.message}`;
  }
  const picked = `200 ${POD}`;
  const needsTls = expect.stringMatching(/^502 .*drop --endpoint-picker-disable-tls/);
  const distrusted = expect.stringMatching(/^502 .*certificate.*--endpoint-picker-ca-file/);

  test.each([
    ["self-signed", [picked, picked, distrusted, distrusted, distrusted]],
    ["self-signed, TLS required", [needsTls, picked, distrusted, distrusted, distrusted]],
    ["mounted", [picked, picked, picked, distrusted, distrusted]],
    ["mounted, TLS required", [needsTls, picked, picked, distrusted, distrusted]],
  ])("%s", async (listener, expected) => {
    const outcomes = Object.values(shims).map((shim) => outcome(shim, pickers[listener]));
    expect(await Promise.all(outcomes)).toEqual(expected);
  });

  test("a large body crosses TLS", async () => {
    expect(await outcome(shims.verified, pickers.mounted, "x ".repeat(5_000_000))).toBe(picked);
  });

  test("a picker that requires TLS says whom it refused, and still answers the kubelet", async () => {
    const picker = pickers["mounted, TLS required"];
    await expect(checkHealth(picker.extProc, "readiness")).rejects.toThrow("UNAVAILABLE");
    expect(await checkHealth(picker.health, "readiness")).toBe("SERVING");
    expect(await picker.metric("epp_rejected_connections_total", { reason: "plaintext" })).toBeGreaterThan(0);
    expect(picker.log()).toContain("refused a plaintext connection");
  });
});

test("a mounted certificate is reloaded when the kubelet swaps it, unless the new one is broken", async () => {
  const mount = scratch();
  function project(version, { cert, key }) {
    mkdirSync(join(mount, version));
    writeFileSync(join(mount, version, "tls.crt"), cert);
    writeFileSync(join(mount, version, "tls.key"), key);
    symlinkSync(version, join(mount, "next"));
    renameSync(join(mount, "next"), join(mount, "..data"));
  }
  const [first, second] = [await authority.issue(["first"]), await authority.issue(["second"])];
  project("1", first);
  for (const name of ["tls.crt", "tls.key"]) symlinkSync(join("..data", name), join(mount, name));

  await using stack = new AsyncDisposableStack();
  const picker = stack.adopt(await startServe(["--endpoints", POD, "--cert-path", mount]), ({ stop }) =>
    stop(),
  );
  async function servedName() {
    const [host, port] = picker.extProc.split(":");
    const socket = connect({ host, port: Number(port), rejectUnauthorized: false, ALPNProtocols: ["h2"] });
    await once(socket, "secureConnect");
    const { subject } = socket.getPeerCertificate();
    socket.destroy();
    return subject.CN;
  }
  expect(await servedName()).toBe("first");

  project("2", { cert: second.cert, key: first.key });
  const seen = new Set();
  await eventually(async () => {
    seen.add(await servedName());
    expect(picker.log()).toContain("keeping the last one");
  });
  expect([...seen]).toEqual(["first"]);

  project("3", second);
  await eventually(async () => expect(await servedName()).toBe("second"));
});

test("a folder without a usable pair is refused at the start", async () => {
  const empty = scratch();
  const { code, stderr } = await epp([
    "serve",
    "--endpoints",
    POD,
    "--bind",
    "127.0.0.1",
    "--cert-path",
    empty,
  ]);
  expect(`${code} ${stderr}`).toStartWith(
    `1 error: --cert-path ${empty} must hold a PEM tls.crt and its tls.key`,
  );
});
