import { DRAIN_SECONDS } from "../lib/cluster/api/names.ts";
import { isLoopback } from "../lib/core/address.ts";
import { createLogger, type Logger } from "../lib/core/log.ts";
import type { PickerOptions } from "../lib/picker/router/picker.ts";
import { SHUTDOWN_DELAY_MS } from "../lib/picker/server/limits.ts";
import { processBudget } from "../lib/picker/server/process-memory.ts";
import { listenProxy } from "../lib/picker/server/proxy/listener.ts";
import { ModelPools } from "../lib/picker/server/proxy/model-pools.ts";
import { startTelemetry } from "../lib/picker/telemetry/start.ts";
import { followEndpoints, type PickerFlags, pinnedBy, readSettings } from "./picker.ts";
import { stopRequested } from "./signals.ts";

interface ProxyFlags extends PickerFlags {
  bind: string;
  port: number;
  metricsPort?: number;
  textOnly?: boolean;
  shutdownDelay?: number;
  logLevel: keyof Logger;
  logFile?: string;
}

export async function proxy(flags: ProxyFlags): Promise<void> {
  const logger = createLogger(flags.logLevel, flags.logFile);
  const { options, metricsPort } = await readSettings({
    ...flags,
    tokenizer: undefined,
    tokenizerPath: undefined,
  });
  const { telemetry, close: flush } = await startTelemetry(flags, logger);
  const pools = new ModelPools({
    ...options,
    // What neither a flag nor a file gives is discovered.
    ...(!flags.eppConfig && { engine: flags.engine, blockSize: flags.blockSize }),
    tokenizerFor: flags.textOnly
      ? undefined
      : (names) => ({ ...options.tokenizer, ...tokenizerFor(names, flags) }),
    telemetry,
    logger,
  });
  const source = await followEndpoints(pools, flags, metricsPort, logger);
  await pools.refresh();

  let draining = false;
  const running = await listenProxy(pools, {
    host: flags.bind,
    port: flags.port,
    metricsPort: flags.metricsPort,
    budget: processBudget(flags.memory),
    isReady: () => source.isReady() && !draining,
    telemetry,
    logger,
  });
  const stopping = stopRequested();
  const { url, ports } = running;
  logger.info({ url, ports, models: pools.models.map(({ id }) => id) }, "serving");
  if (source.pool && isLoopback(flags.bind))
    logger.info({}, "only this machine can reach the proxy; in a pod, pass --bind 0.0.0.0");
  await stopping;

  logger.info({}, "draining");
  draining = true;
  const delayMs = flags.shutdownDelay ?? (source.pool ? SHUTDOWN_DELAY_MS : 0);
  await Bun.sleep(delayMs);
  await running.close(Math.max(0, DRAIN_SECONDS * 1000 - delayMs));
  source.close();
  pools.close();
  await flush();
}

/** Each flag takes `VALUE` for every model, or `MODEL=VALUE,...`. */
function tokenizerFor(names: readonly string[], flags: ProxyFlags): PickerOptions["tokenizer"] {
  const valueIn = (list: string | undefined): string | undefined => {
    if (!list?.includes("=")) return list;
    const pairs = list.split(",").map((pair) => /^\s*(.*?)\s*=\s*(.*?)\s*$/.exec(pair) ?? []);
    return pairs.find(([, model]) => model && names.includes(model))?.[2];
  };
  return pinnedBy({ tokenizer: valueIn(flags.tokenizer), tokenizerPath: valueIn(flags.tokenizerPath) });
}
