import type { ConnectionOptions } from "node:tls";
import { isLoopback } from "../lib/core/address.ts";
import { CannotRun } from "../lib/core/failure.ts";
import { createLogger, type Logger } from "../lib/core/log.ts";
import { MAX_MESSAGE_BYTES, SHUTDOWN_DELAY_MS } from "../lib/picker/server/limits.ts";
import { processBudget } from "../lib/picker/server/process-memory.ts";
import { readAuthority } from "../lib/picker/server/serve/certificate.ts";
import { listenOrFail } from "../lib/picker/server/serve/listeners.ts";
import {
  CONNECTION_FLAGS,
  connectionFrom,
  type PickerConnectionFlags,
} from "../lib/picker/server/shim/connection.ts";
import { Shim } from "../lib/picker/server/shim/shim.ts";
import { targetOf } from "../lib/picker/server/shim/target.ts";
import { stopRequested } from "./signals.ts";

interface ShimFlags extends PickerConnectionFlags {
  bind: string;
  port: number;
  target?: string;
  endpointPickerCaFile?: string;
  endpointPickerTlsServerName?: string;
  timeout: number;
  memory: number;
  shutdownDelay?: number;
  logLevel: keyof Logger;
}

export async function shim(flags: ShimFlags): Promise<void> {
  const logger = createLogger(flags.logLevel);
  const target = fixedTarget(flags);
  const tls = await tlsSettings(flags, (message) => logger.warn({}, message));
  if (flags.timeout === 0) throw new CannotRun("--timeout must be above 0");
  const bridge = new Shim({
    target,
    tls,
    timeoutMs: flags.timeout,
    budget: processBudget(flags.memory),
    logger,
  });

  const server = await listenOrFail(flags.port, "--port", async (port) =>
    Bun.serve({
      hostname: flags.bind,
      port,
      maxRequestBodySize: MAX_MESSAGE_BYTES,
      fetch: (request, server) => bridge.answer(request, () => server.timeout(request, 0)),
    }),
  );
  const stopping = stopRequested();
  const security = tls ? (tls.rejectUnauthorized ? "verified" : "unverified") : "off";
  logger.info({ port: server.port, target, tls: security }, "serving");
  await stopping;

  logger.info({}, "draining");
  await Bun.sleep(flags.shutdownDelay ?? SHUTDOWN_DELAY_MS);
  await Promise.race([server.stop(), Bun.sleep(flags.timeout)]);
}

function fixedTarget({ target, bind }: ShimFlags): string | undefined {
  if (target === undefined) {
    if (isLoopback(bind)) return undefined;
    throw new CannotRun(
      `on ${bind}, anyone could make the shim dial any address; pass --target HOST:PORT, or bind to loopback`,
    );
  }
  const [, host = "", port = ""] = /^(.*):(\d+)$/.exec(target) ?? [];
  const address = targetOf(host, port);
  if (!address) throw new CannotRun("--target must be HOST:PORT, such as llama-epp.llm:9002");
  return address;
}

async function tlsSettings(
  flags: ShimFlags,
  warn: (message: string) => void,
): Promise<ConnectionOptions | undefined> {
  const { endpointPickerCaFile: caFile, endpointPickerTlsServerName: servername } = flags;
  const { disableTLS, skipVerify } = connectionFrom(flags, warn);
  const chosen = flags.endpointPickerTlsSkipVerify ?? flags.endpointPickerEnableSecureVerify;
  // Someone who names a CA expects it to be used.
  const verifies = !disableTLS && (chosen === undefined ? caFile !== undefined : !skipVerify);
  if (caFile !== undefined && !verifies) {
    const cause = disableTLS ? CONNECTION_FLAGS.disableTLS : CONNECTION_FLAGS.skipVerify;
    warn(`--endpoint-picker-ca-file has no effect with ${cause}`);
  }
  if (disableTLS) return undefined;
  const ca =
    verifies && caFile !== undefined ? await readAuthority(caFile, "--endpoint-picker-ca-file") : undefined;
  return { rejectUnauthorized: verifies, ca, ...(servername && { servername }) };
}
