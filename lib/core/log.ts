import pino from "pino";
import { countingDrops, rotatingFileSink, streamSink } from "./log-sinks.ts";

/** The part of pino that the product uses, so that an embedder can pass any logger of this shape. */
export type Logger = Record<"debug" | "info" | "warn" | "error", (fields: object, message: string) => void>;

const ignore = (): void => {};

export const SILENT: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

/** One JSON object per line, on stderr and, if one is named, in a file. */
export function createLogger(level: keyof Logger, file?: string): Logger {
  const sinks = [streamSink(process.stderr), ...(file ? [rotatingFileSink(file)] : [])].map(countingDrops);
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    {
      write(line: string): void {
        for (const sink of sinks) sink(line);
      },
    },
  );
}
