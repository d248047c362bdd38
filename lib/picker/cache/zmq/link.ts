import type { Socket } from "node:net";
import {
  encodeCommand,
  encodeMessage,
  greeting,
  ready,
  type SocketType,
  socketTypeOf,
  ZmtpError,
  ZmtpReader,
} from "./zmtp.ts";

const HANDSHAKE_MS = 5000;
const KEEPALIVE_MS = 15_000;

const PEERS: Record<SocketType, readonly string[]> = {
  SUB: ["PUB", "XPUB"],
  PUB: ["SUB", "XSUB"],
  DEALER: ["ROUTER"],
  ROUTER: ["DEALER", "REQ"],
};

export type Send = (frames: readonly Uint8Array[]) => void;

interface Handlers {
  ready?(send: Send): void;
  message(frames: Buffer[], send: Send): void;
}

/** Speaks ZeroMQ on a socket, dialed or accepted. Resolves when it closes, with the cause if there is one. */
export function runZmtpSession(
  socket: Socket,
  type: SocketType,
  handlers: Handlers,
): Promise<Error | undefined> {
  const { promise, resolve } = Promise.withResolvers<Error | undefined>();
  const reader = new ZmtpReader();
  const send: Send = (frames) => void socket.write(encodeMessage(frames));
  let isReady = false;
  let cause: Error | undefined;
  const fail = (error: Error): void => {
    cause ??= error;
    socket.destroy();
  };
  const deadline = setTimeout(() => fail(new Error("it did not answer in time")), HANDSHAKE_MS).unref();

  function onCommand(command: string, body: Buffer): void {
    // A peer that pings and never reads must not fill our memory with answers.
    if (command === "PING" && !socket.writableNeedDrain)
      socket.write(encodeCommand("PONG", body.subarray(2, 18)));
    if (command !== "READY" || isReady) return;
    if (!PEERS[type].includes(socketTypeOf(body) ?? "")) {
      throw new ZmtpError("wrong-socket", `it is not a ${PEERS[type][0]} socket`);
    }
    clearTimeout(deadline);
    isReady = true;
    handlers.ready?.(send);
  }

  socket.on("data", (chunk: Buffer) => {
    try {
      for (const incoming of reader.read(chunk)) {
        if (socket.destroyed) return;
        if ("command" in incoming) onCommand(incoming.command, incoming.body);
        else if (isReady) handlers.message(incoming.frames, send);
      }
    } catch (error) {
      fail(error as Error);
    }
  });
  socket.on("error", fail);
  socket.on("close", () => {
    clearTimeout(deadline);
    resolve(cause);
  });
  socket.setNoDelay().setKeepAlive(true, KEEPALIVE_MS).resume();
  socket.write(Buffer.concat([greeting(), ready(type)]));
  return promise;
}
