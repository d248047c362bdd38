import { afterEach, expect, test } from "bun:test";
import { selfSigned } from "../server/serve/certificate.ts";
import { MetricsConnection } from "./metrics-connection.ts";

const servers = [];
afterEach(() => {
  for (const server of servers.splice(0)) server.stop(true);
});

const connectionTo = (ip, port, tls = false) => new MetricsConnection({ ip, port, path: "/metrics", tls });
const textOf = async (connection) => String(await connection.read());

/** A server that answers each request as `answer` writes it. */
function serving(answer) {
  const seen = { connections: 0, requests: 0 };
  const server = Bun.listen({
    hostname: "127.0.0.1",
    port: 0,
    socket: { open: () => void seen.connections++, data: (socket) => void answer(socket, ++seen.requests) },
  });
  servers.push(server);
  return { seen, connection: connectionTo("127.0.0.1", server.port) };
}

const SIZED = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nup 1\n";

test.each([
  ["with a length", SIZED, false, 1],
  [
    "in chunks",
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nup\r\n3\r\n 1\n\r\n0\r\n\r\n",
    false,
    1,
  ],
  ["that ends with the connection", "HTTP/1.0 200 OK\r\n\r\nup 1\n", true, 3],
  ["from a server that hangs up unannounced", SIZED, true, 3],
])("reads a page %s, however it is cut", async (_, response, hangsUp, connections) => {
  const { seen, connection } = serving(async (socket) => {
    for (const piece of response.match(/.{1,7}/gs)) await Bun.sleep(socket.write(piece) && 0);
    if (hangsUp) socket.end();
  });
  for (let read = 0; read < 3; read++) expect(await textOf(connection)).toBe("up 1\n");
  expect(seen.connections).toBeGreaterThanOrEqual(connections);
  expect(seen.connections).toBeLessThanOrEqual(hangsUp ? 5 : 1);
});

test.each([
  ["an error status", "HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n", "HTTP 503"],
  ["something that is not HTTP", "SSH-2.0\r\n", "Parse Error"],
  ["half a page", "HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\nup", "closed"],
])("fails on %s, and recovers", async (_, response, message) => {
  const { connection } = serving((socket, count) =>
    count === 1 ? socket.end(response) : socket.write(SIZED),
  );
  await expect(connection.read()).rejects.toThrow(message);
  expect(await textOf(connection)).toBe("up 1\n");
});

test("a read that is dropped fails, and its late answer is not taken for the next", async () => {
  const asked = Promise.withResolvers();
  const { connection } = serving((socket, count) =>
    count === 1 ? asked.resolve(socket) : socket.write(SIZED),
  );
  const slow = connection.read();
  const first = await asked.promise;
  connection.drop(new Error("too slow"));
  await expect(slow).rejects.toThrow("too slow");
  first.write(SIZED.replace("1\n", "0\n"));
  expect(await textOf(connection)).toBe("up 1\n");
});

test("an endless page is refused, and so is a port with no server", async () => {
  const endless = async function* () {
    for (let mebibytes = 0; mebibytes < 20; mebibytes++) yield Buffer.alloc(2 ** 20);
  };
  const server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response(endless) });
  const connection = connectionTo("127.0.0.1", server.port);
  await expect(connection.read()).rejects.toThrow("over 16 MiB");
  await server.stop(true);
  await expect(connection.read()).rejects.toThrow("Failed to connect");
});

test("over TLS, a certificate that is not trusted passes only unverified", async () => {
  const { cert, key } = await selfSigned()();
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    tls: { cert, key },
    fetch: () => new Response("up 1\n"),
  });
  servers.push(server);
  expect(await textOf(connectionTo("127.0.0.1", server.port, { rejectUnauthorized: false }))).toBe("up 1\n");
  await expect(connectionTo("127.0.0.1", server.port, { rejectUnauthorized: true }).read()).rejects.toThrow();
});
