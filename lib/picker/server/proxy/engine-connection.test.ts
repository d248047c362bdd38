import { expect, test } from "bun:test";
import { EngineConnections } from "./engine-connection.ts";

const HEAD = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";

/** Each script answers one request, a piece at a time. `null` hangs up. Resolves to what each listener heard. */
async function converse(...scripts) {
  const left = [...scripts];
  let opened = 0;
  using server = Bun.listen({
    hostname: "127.0.0.1",
    port: 0,
    socket: {
      open: () => void opened++,
      async data(socket) {
        for (const piece of left.shift()) {
          if (piece === null) socket.end();
          else socket.write(piece);
          await Bun.sleep(2);
        }
      },
    },
  });
  const connections = new EngineConnections();
  const heard = [];
  for (const _ of scripts) {
    const { promise, resolve } = Promise.withResolvers();
    let text = "";
    connections
      .take({ address: `127.0.0.1:${server.port}`, server: { tls: false } })
      .send([Buffer.from("GET")], {
        sent() {},
        began(status) {
          text += `${status} `;
        },
        chunk(bytes) {
          text += bytes;
        },
        ended: () => resolve(text),
        failed: (_, wasIdle) => resolve(`${text}${wasIdle ? "stale" : "failed"}`),
      });
    heard.push(await promise);
  }
  connections.close();
  return { heard, opened };
}

test("a chunk's data is never taken for a chunk, wherever the reads are cut", async () => {
  const [first, second] = ["1\r\nx\r\n", "0123456789abcdef1\r\nx\r\n"];
  const body = `6\r\n${first}\r\n16\r\n${second}\r\n0\r\n\r\n`;
  const scripts = [...body].map((_, cut) => [
    HEAD,
    body.slice(0, cut),
    body.slice(cut, cut + 6),
    body.slice(cut + 6),
  ]);
  scripts.push([HEAD, `6\r\n${first}\r\n`, "1", "6\r\n", `${second}\r\n`, "0\r\n\r\n"]);
  expect(await converse(...scripts)).toEqual({
    heard: scripts.map(() => `200 ${first}${second}`),
    opened: 1,
  });
});

test.each([
  ["a response with no length", [["HTTP/1.1 200 OK\r\n\r\nab", null]], ["200 ab"]],
  ["an interim response", [["HTTP/1.1 100 Continue\r\n\r\n", `${HEAD}0\r\n\r\n`]], ["200 "]],
  ["half a response", [[HEAD, "1\r\na\r\n", null]], ["200 afailed"]],
  ["something that is not HTTP", [["SSH-2.0\r\n"]], ["failed"]],
  ["a kept connection that closes unanswered", [[`${HEAD}0\r\n\r\n`], [null]], ["200 ", "stale"]],
])("%s", async (_, scripts, heard) => expect((await converse(...scripts)).heard).toEqual(heard));
