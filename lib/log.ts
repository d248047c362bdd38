import pino from "pino";

/** The part of pino that the product uses, so that an embedder can pass any logger of this shape. */
export type Logger = Record<"debug" | "info" | "warn" | "error", (fields: object, message: string) => void>;

const ignore = (): void => {};

export const SILENT: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

/** One JSON object per line, on stderr. */
export function createLogger(level: keyof Logger): Logger {
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    process.stderr,
  );
}
