// What the wire costs apart from picking, in CPU time of the server's process: bun bench/wire.ts [FILTER]
import { type ClientHttp2Session, type ClientHttp2Stream, connect } from "node:http2";
import { join } from "node:path";
import { linesOf } from "../lib/core/streams.ts";
import { Deframer, frame } from "../lib/picker/server/extproc/framing.ts";
import { PROCESS_METHOD } from "../lib/picker/server/extproc/messages.ts";
import { table } from "../lib/ui/print/text.ts";
import { bodyMessage, headersMessage, REQUEST_HEADERS, responseMessages } from "./messages.ts";

interface Case {
  server: "wire" | "bare";
  tls?: boolean;
  bodyBytes: number;
  chunks: number;
  /** Requests open at once. With one, each chunk wakes the server by itself. */
  streams: number;
  requests: number;
  reconnects?: boolean;
}

const CHAT = { bodyBytes: 4096, chunks: 100 };
const ALONE = { ...CHAT, streams: 1, requests: 400 };
const BUSY = { ...CHAT, streams: 32, requests: 3000 };
const SHORT = { bodyBytes: 4096, chunks: 1, streams: 1 };
const CASES: Record<string, Case> = {
  "100 chunks, 1 stream": { server: "wire", ...ALONE },
  "100 chunks, 1 stream, TLS": { server: "wire", ...ALONE, tls: true },
  "100 chunks, 1 stream, bare HTTP/2": { server: "bare", ...ALONE },
  "100 chunks, 32 streams": { server: "wire", ...BUSY },
  "100 chunks, 32 streams, TLS": { server: "wire", ...BUSY, tls: true },
  "100 chunks, 32 streams, bare HTTP/2": { server: "bare", ...BUSY },
  "1 chunk, 32 streams": { server: "wire", ...SHORT, streams: 32, requests: 10_000 },
  "400 KB body": { server: "wire", ...SHORT, bodyBytes: 400_000, requests: 1000 },
  "new connection": { server: "wire", ...SHORT, requests: 1000, reconnects: true },
  "new connection, TLS": { server: "wire", ...SHORT, requests: 500, reconnects: true, tls: true },
  "new connection, bare HTTP/2": { server: "bare", ...SHORT, requests: 1000, reconnects: true },
};

/** What a gateway sends at each step. Each step waits for one reply to each of its messages. */
function script({ bodyBytes, chunks }: Case): { bytes: Buffer; replies: number }[] {
  const request = [headersMessage(2, REQUEST_HEADERS), bodyMessage(4, Buffer.alloc(bodyBytes, "x"), true)];
  return [
    { bytes: frame(request), replies: 1 + Math.ceil(bodyBytes / 62_000) },
    ...responseMessages(chunks).map((message) => ({ bytes: frame([message]), replies: 1 })),
  ];
}

let unsent: [ClientHttp2Stream, Buffer][] = [];

/** Writes all that is due in one turn of the loop together, as Envoy does. */
function send(stream: ClientHttp2Stream, bytes: Buffer): void {
  if (unsent.push([stream, bytes]) > 1) return;
  setImmediate(() => {
    for (const [target, message] of unsent) target.write(message);
    unsent = [];
  });
}

function play(session: ClientHttp2Session, steps: ReturnType<typeof script>): Promise<void> {
  return new Promise((resolve, reject) => {
    const stream = session.request({ ":method": "POST", ":path": PROCESS_METHOD });
    const deframer = new Deframer();
    let [next, awaited] = [0, 0];
    const advance = (): void => {
      const step = steps[next++];
      if (!step) return void stream.end();
      awaited = step.replies;
      send(stream, step.bytes);
    };
    stream.on("data", (chunk: Buffer) => {
      awaited -= deframer.push(chunk).length;
      if (awaited === 0) advance();
    });
    stream.on("error", reject);
    stream.on("close", () => (next > steps.length ? resolve() : reject(new Error("replies are missing"))));
    advance();
  });
}

async function microsecondsPerRequest(load: Case): Promise<number> {
  await using server = Bun.spawn([process.execPath, join(import.meta.dir, "wire-server.ts"), load.server], {
    stdin: "pipe",
  });
  const lines = linesOf(new Response(server.stdout));
  const read = async (): Promise<number> => Number((await lines.next()).value);
  const url = `${load.tls ? "https" : "http"}://127.0.0.1:${await read()}`;
  const dial = (): ClientHttp2Session =>
    connect(url, { rejectUnauthorized: false, settings: { initialWindowSize: 2 ** 20 } }, (session) =>
      session.setLocalWindowSize(2 ** 24),
    );
  const steps = script(load);
  const shared = dial();

  async function round(): Promise<number> {
    let left = load.requests;
    const client = async (): Promise<void> => {
      while (left-- > 0) {
        const session = load.reconnects ? dial() : shared;
        await play(session, steps);
        if (load.reconnects) session.close();
      }
    };
    await Promise.all(Array.from({ length: load.streams }, client));
    server.stdin.write("\n");
    return read();
  }
  const warm = await round();
  const spent = (await round()) - warm;
  shared.destroy();
  return spent / load.requests;
}

const rows: string[][] = [["CASE", "CPU/REQUEST"]];
for (const [name, load] of Object.entries(CASES)) {
  if (name.includes(process.argv[2] ?? ""))
    rows.push([name, `${Math.round(await microsecondsPerRequest(load))} µs`]);
}
console.log(table(rows));
