// Plays a gateway's side of ext_proc in FULL_DUPLEX_STREAMED mode, and checks every answer.
import { type ClientHttp2Session, type ClientHttp2Stream, connect } from "node:http2";
import { Deframer, frame } from "../../lib/picker/server/extproc/framing.ts";
import { PROCESS_METHOD } from "../../lib/picker/server/extproc/messages.ts";
import { fieldsOf, readMessage } from "../../lib/picker/server/extproc/protobuf.ts";
import { bodyMessage, headersMessage, REQUEST_HEADERS, responseMessages } from "../messages.ts";

/** How Envoy cuts a large body that arrives faster than it is read. */
const BODY_PIECE = 64 * 1024;
const [HEADERS_REPLY, BODY_REPLY, CHUNK_REPLY, REFUSAL] = [1, 3, 4, 7];
const METADATA = 8;

export interface Call {
  body: Buffer;
  /** Text that only this body has, and that must come back. */
  marker: string;
  /** Of the response. */
  chunks: number;
}

export interface Routed {
  address: string;
  /** From the first byte sent until the request could leave for its pod. */
  addedMs: number;
}

export class Gateway implements Disposable {
  readonly #session: ClientHttp2Session;
  readonly #addresses: readonly string[];
  readonly #chunkGapMs: number;
  readonly #headers = headersMessage(2, REQUEST_HEADERS);
  readonly #responses = new Map<number, Buffer[]>();
  #unsent: [ClientHttp2Stream, Buffer][] = [];

  /** Each chunk of a response follows the echo of the one before, after the gap. */
  constructor(port: number, addresses: readonly string[], chunkGapMs = 0) {
    const options = { settings: { initialWindowSize: 2 ** 22 }, maxSessionMemory: 1024 };
    this.#session = connect(`http://127.0.0.1:${port}`, options, (session) =>
      session.setLocalWindowSize(2 ** 26),
    );
    this.#addresses = addresses;
    this.#chunkGapMs = chunkGapMs;
  }

  /** One request and its response. It rejects on a wrong answer. */
  exchange({ body, marker, chunks }: Call): Promise<Routed> {
    const { promise, resolve, reject } = Promise.withResolvers<Routed>();
    const response = this.#responses.getOrInsertComputed(chunks, () =>
      responseMessages(chunks).map((each) => frame([each])),
    );
    const pieces = Array.from({ length: Math.ceil(body.length / BODY_PIECE) }, (_, piece) => {
      const end = (piece + 1) * BODY_PIECE;
      return bodyMessage(4, body.subarray(end - BODY_PIECE, end), end >= body.length);
    });
    const request = frame([this.#headers, ...pieces]);

    const startedAt = performance.now();
    const stream = this.#session.request({
      ":method": "POST",
      ":path": PROCESS_METHOD,
      "content-type": "application/grpc",
      te: "trailers",
    });
    const deframer = new Deframer();
    const echoed: Uint8Array[] = [];
    const routed = { address: "", addedMs: 0 };
    let [sent, chunksBack] = [0, 0];
    const sendNext = (): void => {
      const message = response[sent++];
      if (message) this.#send(stream, message);
      else stream.end();
    };

    stream.on("data", (data: Buffer) => {
      for (const reply of deframer.push(data)) {
        const kind = kindOf(reply);
        if (kind === HEADERS_REPLY) {
          routed.address = this.#addresses.find((address) => reply.includes(address)) ?? "";
        } else if (kind === BODY_REPLY) {
          const [piece = reply] = fieldsOf(reply, 3, 1, 3, 3);
          echoed.push(...fieldsOf(piece, 1));
          // The only field after the bytes is end_of_stream, and no JSON ends in its value.
          if (piece.at(-1) !== 1) continue;
          routed.addedMs = performance.now() - startedAt;
          sendNext();
        } else if (kind === REFUSAL) {
          reject(new Error(`request ${marker} was refused: ${reply}`));
        } else {
          if (kind === CHUNK_REPLY && reply.includes("data: ")) chunksBack++;
          if (this.#chunkGapMs > 0) setTimeout(sendNext, this.#chunkGapMs);
          else sendNext();
        }
      }
    });
    stream.on("error", reject).on("close", () => {
      const back = Buffer.concat(echoed);
      const isWhole = back.length >= body.length && back.includes(marker) && chunksBack === chunks;
      if (routed.address && isWhole) resolve(routed);
      else
        reject(
          new Error(
            `wrong answer to request ${marker}: to "${routed.address}", ${back.length} of ${body.length} bytes, ${chunksBack} of ${chunks} chunks`,
          ),
        );
    });
    stream.write(request);
    return promise;
  }

  [Symbol.dispose](): void {
    this.#session.destroy();
  }

  /** Writes all that is due in one turn of the loop together, as Envoy does. */
  #send(stream: ClientHttp2Stream, message: Buffer): void {
    if (this.#unsent.push([stream, message]) > 1) return;
    setImmediate(() => {
      for (const [target, bytes] of this.#unsent.splice(0)) target.write(bytes);
    });
  }
}

/** The field that says what a reply answers. Go writes its metadata first. */
function kindOf(reply: Uint8Array): number {
  let kind = 0;
  readMessage(reply, (tag) => {
    if (tag >> 3 !== METADATA) kind = tag >> 3;
  });
  return kind;
}
