import { DRAIN_SECONDS } from "../lib/api/names.ts";
import type { BodyMode } from "../lib/extproc/requests.ts";
import { createLogger, type Logger } from "../lib/log.ts";
import { listen } from "../lib/serve/listeners.ts";
import { type PickerFlags, startPicker } from "./picker.ts";
import { stopRequested } from "./signals.ts";

interface ServeFlags extends PickerFlags {
  bind?: string;
  grpcPort: number;
  grpcHealthPort: number;
  metricsPort: number;
  bodyMode: BodyMode;
  logLevel: keyof Logger;
}

export async function serve(flags: ServeFlags): Promise<void> {
  const logger = createLogger(flags.logLevel);
  const running = await startPicker(flags, logger);

  let draining = false;
  const listeners = await listen(running.picker, {
    host: flags.bind,
    ports: { extProc: flags.grpcPort, health: flags.grpcHealthPort, metrics: flags.metricsPort },
    assumedMode: flags.bodyMode,
    isReady: () => running.isReady() && !draining,
    logger,
  });
  const stopping = stopRequested();
  logger.info({ ports: listeners.ports, pool: flags.poolName }, "serving");
  await stopping;

  logger.info({}, "draining");
  draining = true;
  await listeners.close(DRAIN_SECONDS * 1000);
  running.close();
}
