import { once } from "node:events";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";

/** Listens on loopback, and joins each client that `greet` accepts to the one target. */
async function relay({ host, port }, greet) {
  const asked = [];
  const sockets = new Set();
  const server = createServer(async (client) => {
    sockets.add(client.on("error", () => {}));
    const next = async () => (await once(client, "data"))[0];
    asked.push(await greet(client, next).catch(() => undefined));
    pipeline(client, connect(port, host), client, () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    address: `127.0.0.1:${server.address().port}`,
    /** The `host:port` that each client asked for. */
    asked,
    [Symbol.dispose]() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

export const startHttpProxy = (target) =>
  relay(target, async (client, next) => {
    const [, destination] = (await next()).toString().split(" ");
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    return destination;
  });

/** SOCKS 5 without authentication, for destinations given by name. */
export const startSocksProxy = (target) =>
  relay(target, async (client, next) => {
    await next();
    client.write(Buffer.of(5, 0));
    const request = await next();
    client.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    return `${request.subarray(5, -2)}:${request.readUInt16BE(request.length - 2)}`;
  });
