// The wire alone, for bench/wire.ts: the real listener around a pick that costs nothing. With "bare", the
// same HTTP/2 server echoes without gRPC and without the look at the first byte. It stops when stdin closes.
import { once } from "node:events";
import { createServer, type ServerHttp2Stream } from "node:http2";
import type { AddressInfo } from "node:net";
import { SILENT } from "../lib/core/log.ts";
import { Budget } from "../lib/picker/server/budget.ts";
import { Exchange, type ExchangeOptions } from "../lib/picker/server/extproc/exchange.ts";
import { listenGrpc } from "../lib/picker/server/extproc/grpc.ts";
import { PROCESS_METHOD } from "../lib/picker/server/extproc/messages.ts";
import { budgetFor, DEFAULT_MEMORY_BYTES, MAX_MESSAGE_BYTES } from "../lib/picker/server/limits.ts";
import { selfSigned } from "../lib/picker/server/serve/certificate.ts";

function ignore(): void {}

async function listenBare(): Promise<number> {
  const server = createServer().on("stream", (stream: ServerHttp2Stream) => {
    stream.respond({ ":status": 200 });
    stream.on("data", (chunk) => stream.write(chunk)).on("end", () => stream.end());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

async function listenWire(): Promise<number> {
  const shared = { budget: new Budget(budgetFor(DEFAULT_MEMORY_BYTES)), logger: SILENT };
  const changes = { fallbacks: [], headers: {}, responseHeaders: {} };
  const exchange: ExchangeOptions = {
    ...shared,
    pick: async () => ({ ok: true, address: "127.0.0.1:8000", ...changes, firstByte: ignore, done: ignore }),
    assumedMode: "FULL_DUPLEX_STREAMED",
    priorityOf: () => 0,
    onOverflow: ignore,
  };
  const { port } = await listenGrpc({
    ...shared,
    host: "127.0.0.1",
    port: 0,
    keyPair: selfSigned(),
    requireTls: false,
    onRejected: ignore,
    maxMessageBytes: MAX_MESSAGE_BYTES,
    methods: { [PROCESS_METHOD]: (call) => new Exchange(call, exchange) },
  });
  return port;
}

console.log(String(await (process.argv[2] === "bare" ? listenBare() : listenWire())));
// Each line asks for the CPU time so far, in microseconds.
for await (const _ of console) {
  const { user, system } = process.cpuUsage();
  console.log(String(user + system));
}
process.exit(0);
