import { describe, expect, test } from "bun:test";
import { createAuthority } from "../../../test/harness/certificates.ts";
import { freePorts } from "../../../test/harness/process.ts";
import { handshake } from "./handshake.ts";

const [authority, stranger] = await Promise.all([createAuthority(), createAuthority()]);
const server = await authority.issue(["fluentd.logs"]);
const good = { ...(await authority.issue(["picker"])), ca: authority.cert };
const at = (port, name = "fluentd.logs") => ({ address: "127.0.0.1", port, name });
const credentials = ({ cert, key }, ca = authority.cert) => ({ cert, key, ca });

/** OpenSSL is what fluentd uses. It answers the one client with whatever is on its input. */
async function withOpenSsl(version, use) {
  const [port] = freePorts(1);
  const files = [
    "-cert",
    `${server.folder}/tls.crt`,
    "-key",
    `${server.folder}/tls.key`,
    "-CAfile",
    authority.file,
  ];
  const flags = [version, "-Verify", "2", "-verify_return_error", "-naccept", "1"];
  await using child = Bun.spawn(["openssl", "s_server", "-accept", `127.0.0.1:${port}`, ...files, ...flags], {
    stdin: "pipe",
    stderr: "ignore",
  });
  child.stdin.write("ack\n");
  await child.stdin.flush();
  let output = "";
  for await (const chunk of child.stdout.values({ preventCancel: true })) {
    output += Buffer.from(chunk);
    if (output.includes("ACCEPT")) break;
  }
  return await use(port);
}

describe.if(Bun.which("openssl") !== null).each(["-tls1_2", "-tls1_3"])("against OpenSSL %s", (version) => {
  const shake = (client, name) => withOpenSsl(version, (port) => handshake(at(port, name), client, 60_000));

  test("a good certificate is accepted", async () => {
    expect(await shake(credentials(good))).toMatchObject({
      state: "accepted",
      server: { distrust: undefined, namesHost: true, certificate: { subject: "CN=fluentd.logs" } },
    });
  });

  test("a stranger's and an expired one are refused, also when the handshake has ended", async () => {
    const past = { notBeforeDate: new Date("2020-01-01"), notAfterDate: new Date("2020-02-01") };
    const [unknown, expired] = [await stranger.issue(["picker"]), await authority.issue(["picker"], past)];
    expect(await shake(credentials(unknown))).toMatchObject({
      state: "refused",
      detail: expect.stringContaining("unknown ca"),
    });
    expect(await shake(credentials(expired))).toMatchObject({
      state: "refused",
      detail: expect.stringContaining("expired"),
    });
  });

  test("the server is judged too", async () => {
    expect(await shake(credentials(good, stranger.cert), "another.name")).toMatchObject({
      state: "accepted",
      server: { distrust: expect.stringContaining("CERT"), namesHost: false },
    });
  });
});

test.each([
  ["answers in plain text", (socket) => socket.write("HTTP/1.1 400 Bad Request\r\n\r\n"), "not-tls"],
  ["hangs up", (socket) => socket.end(), "closed"],
])("a server that %s", async (_, data, state) => {
  using plain = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data } });
  expect(await handshake(at(plain.port), credentials(good), 60_000)).toMatchObject({ state });
});

test("a closed port proves nothing", async () => {
  await expect(handshake(at(freePorts(1)[0]), credentials(good))).rejects.toThrow();
});
