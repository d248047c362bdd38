import { connect } from "node:net";
import { runZmtpSession } from "./link.ts";

/** The engine serves replays between batches, and says nothing when its send buffer overflows. */
const IDLE_MS = 3000;
export const END_OF_REPLAY = Buffer.alloc(8, 0xff);

export interface Batch {
  sequence: number;
  payload: Buffer;
}

/** Hands over each kept batch from `start` on, while `take` returns true. Resolves to whether it saw the end. */
export type Replay = (start: number, take: (batch: Batch) => boolean) => Promise<boolean>;

export function sequenceFrame(sequence: number): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64BE(BigInt(sequence));
  return bytes;
}

/** Live or replayed, a batch is the last two frames. What comes before them differs between versions. */
export function batchOf(frames: readonly Buffer[]): Batch | undefined {
  const [sequence, payload] = frames.slice(-2);
  return payload && sequence?.length === 8
    ? { sequence: Number(sequence.readBigUInt64BE()), payload }
    : undefined;
}

/** Asks the first of the ports that has a replay socket. */
export function replayFrom(host: string, ports: readonly number[], signal: AbortSignal): Replay {
  return async (start, take) => {
    for (const port of ports) {
      const result = signal.aborted ? "cut short" : await replayAt({ host, port }, signal, start, take);
      if (result !== "absent") return result === "ended";
    }
    return false;
  };
}

async function replayAt(
  address: { host: string; port: number },
  signal: AbortSignal,
  ...[start, take]: Parameters<Replay>
): Promise<"absent" | "cut short" | "ended"> {
  const socket = connect(address).unref();
  const hangUp = (): void => void socket.destroy();
  const idle = setTimeout(hangUp, IDLE_MS).unref();
  signal.addEventListener("abort", hangUp);
  let [isReady, ended] = [false, false];
  await runZmtpSession(socket, "DEALER", {
    ready(send) {
      isReady = true;
      send([Buffer.alloc(0), sequenceFrame(start)]);
    },
    message(frames) {
      idle.refresh();
      const batch = batchOf(frames);
      ended = frames.at(-2)?.equals(END_OF_REPLAY) ?? false;
      if (ended || !batch || !take(batch)) hangUp();
    },
  });
  clearTimeout(idle);
  signal.removeEventListener("abort", hangUp);
  if (!isReady) return "absent";
  return ended ? "ended" : "cut short";
}
