import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { encode } from "@msgpack/msgpack";
import type { CacheEvent } from "../../picker/cache/events.ts";
import { runZmtpSession, type Send } from "../../picker/cache/zmq/link.ts";
import { END_OF_REPLAY, sequenceFrame } from "../../picker/cache/zmq/replay.ts";

const KEPT_BATCHES = 1000;
const PORT_ATTEMPTS = 20;
const EMPTY = Buffer.alloc(0);

/** Publishes an engine's events as vLLM does, and replays recent ones on the next port. */
export class Publisher {
  readonly #sockets = new Set<Socket>();
  readonly #subscribers = new Map<Socket, Send>();
  readonly #history: { sequence: number; frames: Uint8Array[] }[] = [];
  #sequence = 0;

  readonly #events = createServer((socket) =>
    this.#serve(socket, "PUB", (_, send) => this.#subscribers.set(socket, send)),
  );

  readonly #replays = createServer((socket) =>
    this.#serve(socket, "ROUTER", (request, send) => {
      const start = Number(request.at(-1)?.readBigUInt64BE());
      for (const { sequence, frames } of this.#history) if (sequence >= start) send(frames);
      send([EMPTY, END_OF_REPLAY, EMPTY]);
    }),
  );

  /** With port 0, it looks for a free pair. */
  async listen(host: string, port: number): Promise<number> {
    for (let attempt = 1; ; attempt++) {
      try {
        await once(this.#events.listen(port, host), "listening");
        const chosen = (this.#events.address() as AddressInfo).port;
        await once(this.#replays.listen(chosen + 1, host), "listening");
        return chosen;
      } catch (error) {
        await new Promise((resolve) => this.#events.close(resolve));
        if (port !== 0 || attempt === PORT_ATTEMPTS) throw error;
      }
    }
  }

  send(events: readonly CacheEvent[]): void {
    const sequence = this.#sequence++;
    const frames = [EMPTY, sequenceFrame(sequence), encodeBatch(events)];
    if (this.#history.push({ sequence, frames }) > KEPT_BATCHES) this.#history.shift();
    // Like ZeroMQ, it drops what a slow subscriber has no room for.
    for (const [socket, send] of this.#subscribers) if (socket.writableLength < 2 ** 24) send(frames);
  }

  skip(): void {
    this.#sequence++;
  }

  close(): void {
    this.#events.close();
    this.#replays.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  async #serve(
    socket: Socket,
    type: "PUB" | "ROUTER",
    message: (frames: Buffer[], send: Send) => void,
  ): Promise<void> {
    this.#sockets.add(socket);
    await runZmtpSession(socket, type, { message });
    this.#sockets.delete(socket);
    this.#subscribers.delete(socket);
  }
}

/** In vLLM's array encoding. */
function encodeBatch(events: readonly CacheEvent[]): Uint8Array {
  const encoded = events.map((event) => {
    if (event.type === "removed") return ["BlockRemoved", event.handles.map(BigInt), "GPU"];
    if (event.type !== "stored") return ["AllBlocksCleared"];
    const { handles, parent, tokens = [], blockSize } = event;
    const parentHash = parent === undefined ? null : BigInt(parent);
    return ["BlockStored", handles.map(BigInt), parentHash, [...tokens], blockSize, null, "GPU"];
  });
  return encode([Date.now() / 1000, encoded, 0], { useBigInt64: true });
}
