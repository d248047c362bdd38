// Where log lines go. Neither sink ever waits for a reader, and neither grows without bound.
import { closeSync, fstatSync, ftruncateSync, openSync, renameSync, writeSync } from "node:fs";
import { CannotRun } from "./failure.ts";

/** Takes a whole line, or returns false and takes none of it. */
type Sink = (line: string) => boolean;

const BACKLOG_LIMIT = 2 ** 20;
const FILE_LIMIT = 8 * 2 ** 20;

export function streamSink(stream: NodeJS.WritableStream, limit = BACKLOG_LIMIT): Sink {
  // The backlog is counted here, because Bun's stderr always reports a writableLength of 0.
  let backlog = 0;
  return (line) => {
    if (backlog > limit) return false;
    backlog += line.length;
    stream.write(line, () => {
      backlog -= line.length;
    });
    return true;
  };
}

/** A full file is renamed to `PATH.1`, over the one before it. A reader that follows it open loses nothing. */
export function rotatingFileSink(path: string, limit = FILE_LIMIT): Sink {
  let descriptor: number | undefined;
  let size = 0;

  function open(): number {
    descriptor = openSync(path, "a");
    size = fstatSync(descriptor).size;
    return descriptor;
  }

  function append(line: Buffer): boolean {
    if (descriptor !== undefined && size > 0 && size + line.length > limit) {
      closeSync(descriptor);
      descriptor = undefined;
      renameSync(path, `${path}.1`);
    }
    const target = descriptor ?? open();
    const whole = writeSync(target, line) === line.length;
    if (whole) size += line.length;
    // On a full disk, half a line would spoil the next one too.
    else ftruncateSync(target, size);
    return whole;
  }

  try {
    open();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new CannotRun(
      `cannot write the log to ${path} (${code}); name a file in a folder that can be written`,
    );
  }
  return (line) => {
    try {
      return append(Buffer.from(line));
    } catch {
      return false;
    }
  };
}

/** Says how many lines a sink refused, as soon as it takes lines again. */
export function countingDrops(sink: Sink): (line: string) => void {
  let dropped = 0;
  const notice = (): string =>
    `${JSON.stringify({ level: "warn", time: new Date(), dropped, msg: "log lines were dropped" })}\n`;
  return (line) => {
    dropped = sink(dropped > 0 ? notice() + line : line) ? 0 : dropped + 1;
  };
}
