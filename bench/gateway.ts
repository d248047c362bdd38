// Plays a gateway's side of ext_proc, cheaply enough to leave the picker a core of its own.
import { type ClientHttp2Session, connect } from "node:http2";
import { PROCESS_METHOD } from "../lib/extproc/exchange.ts";
import { Deframer, frame } from "../lib/extproc/framing.ts";
import { delimited, nest, varint, writer } from "../lib/extproc/protobuf.ts";
import { seeded, words } from "../lib/simulator/text.ts";

const SERIAL = "##########";
const HEADERS: Record<string, string> = {
  ":authority": "llm.example",
  ":path": "/v1/chat/completions",
  ":method": "POST",
  ":scheme": "http",
  "content-type": "application/json",
  accept: "*/*",
  "user-agent": "bench",
  "x-forwarded-proto": "http",
  "x-request-id": "00000000-0000-4000-8000-000000000000",
};

function headersMessage(field: number, headers: Record<string, string>): Uint8Array {
  const out = writer();
  return nest(out, [field, 1], () => {
    for (const [name, value] of Object.entries(headers)) {
      nest(out, [1], () => out.uint32(delimited(1)).string(name).uint32(delimited(3)).string(value));
    }
  }).finish();
}

function lastBodyMessage(field: number, body: string): Uint8Array {
  const out = writer();
  return nest(out, [field], () =>
    out.uint32(delimited(1)).string(body).uint32(varint(2)).bool(true),
  ).finish();
}

/** A quarter of the prompt is shared. A serial number makes the rest new, so the index always has to evict. */
function chatBody(promptBytes: number): string {
  const text = (bytes: number): string => words(seeded(String(bytes)), bytes / 4).join(" ");
  const messages = [
    { role: "system", content: text(promptBytes / 4) },
    { role: "user", content: SERIAL + text((3 * promptBytes) / 4) },
  ];
  return JSON.stringify({ model: "simulated", messages });
}

export class Gateway {
  readonly #session: ClientHttp2Session;
  readonly #endpoints: readonly string[];
  readonly #request: Buffer;
  readonly #response = frame([
    headersMessage(3, { ":status": "200", "content-type": "application/json" }),
    lastBodyMessage(5, '{"choices":[{"message":{"role":"assistant","content":"ok"}}]}'),
  ]);
  readonly #serialAt: number;
  #sent = 0;

  constructor(port: number, endpoints: readonly string[], promptBytes: number) {
    this.#session = connect(`http://127.0.0.1:${port}`);
    this.#session.once("connect", () => this.#session.setLocalWindowSize(2 ** 24));
    this.#endpoints = endpoints;
    this.#request = frame([headersMessage(2, HEADERS), lastBodyMessage(4, chatBody(promptBytes))]);
    this.#serialAt = this.#request.indexOf(SERIAL);
  }

  /** One request and its response. Resolves to when the request could have left for its pod; rejects on a wrong answer. */
  exchange(): Promise<number> {
    const serial = String(this.#sent++).padStart(SERIAL.length, "0");
    const request = Buffer.from(this.#request);
    request.write(serial, this.#serialAt);

    return new Promise((resolve, reject) => {
      const stream = this.#session.request({
        ":method": "POST",
        ":path": PROCESS_METHOD,
        "content-type": "application/grpc",
      });
      const deframer = new Deframer();
      const replies: Buffer[] = [];
      let routedAt = 0;
      stream.on("data", (chunk: Buffer) => {
        replies.push(...deframer.push(chunk));
        if (routedAt || replies.length < 2) return;
        routedAt = performance.now();
        stream.end(this.#response);
      });
      stream.on("error", reject).on("close", () => {
        const [destination, echo] = replies;
        const routed = this.#endpoints.some((address) => destination?.includes(address));
        if (routed && echo?.includes(serial) && replies.length === 4) resolve(routedAt);
        else reject(new Error(`wrong answer to request ${serial}`));
      });
      stream.write(request);
    });
  }

  close(): void {
    this.#session.close();
  }
}
