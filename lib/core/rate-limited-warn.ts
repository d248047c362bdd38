import type { Logger } from "./log.ts";

const QUIET_MS = 10_000;

/** A `warn` for what a client can cause with every request. Each message is logged once in ten seconds. */
export function rateLimitedWarn(logger: Logger): Logger["warn"] {
  const loggedAt = new Map<string, number>();
  return (fields, message) => {
    if (performance.now() - (loggedAt.get(message) ?? -QUIET_MS) < QUIET_MS) return;
    loggedAt.set(message, performance.now());
    logger.warn(fields, message);
  };
}
