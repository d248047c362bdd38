import type { EngineName } from "../lib/api/choices.ts";
import { DRAIN_SECONDS } from "../lib/api/names.ts";
import { readConfigFile } from "../lib/config/files.ts";
import { loadRouting } from "../lib/config/load.ts";
import type { PoolConfig } from "../lib/config/pool-config.ts";
import { type ProcessConfig, processConfig } from "../lib/config/process-config.ts";
import { parseDuration } from "../lib/duration.ts";
import type { BodyMode } from "../lib/extproc/requests.ts";
import { CannotRun } from "../lib/failure.ts";
import { createLogger, type Logger } from "../lib/log.ts";
import { listen } from "../lib/picker/listeners.ts";
import { createPicker } from "../lib/picker/picker.ts";
import { valid } from "../lib/schema/problem.ts";
import { validate } from "../lib/schema/validate.ts";
import type { ClusterFlags } from "./cluster.ts";
import { stopRequested } from "./signals.ts";

interface ServeFlags extends ClusterFlags {
  poolName?: string;
  poolNamespace?: string;
  endpoints?: string;
  engine?: EngineName;
  configFile?: string;
  eppConfig?: string;
  bind?: string;
  grpcPort: number;
  grpcHealthPort: number;
  metricsPort: number;
  bodyMode: BodyMode;
  logLevel: keyof Logger;
}

export async function serve(flags: ServeFlags): Promise<void> {
  const { poolName } = flags;
  if (!poolName && flags.endpoints === undefined) {
    throw new CannotRun(
      "nothing to pick from; pass --pool-name for an InferencePool, or --endpoints IP:PORT,...",
    );
  }
  const logger = createLogger(flags.logLevel);
  const { engine, server, config } = await readSettings(flags, logger);
  const refreshMs = parseDuration(server.refreshMetricsInterval);
  const endpoints = flags.endpoints?.split(/[\s,]+/).filter(Boolean);
  const picker = createPicker({ endpoints, engine, config, refreshMs, poolName, logger });

  const stop = new AbortController();
  let ready = !poolName;
  if (poolName) {
    // Imported late: a picker with fixed endpoints has no use for the Kubernetes client's memory.
    const [{ clientFor }, { followPool }] = await Promise.all([
      import("./cluster.ts"),
      import("../lib/picker/follow-pool.ts"),
    ]);
    const client = clientFor(flags);
    followPool({
      client,
      namespace: flags.poolNamespace ?? client.defaultNamespace,
      name: poolName,
      metricsPort: server.modelServerMetricsPort,
      logger,
      signal: stop.signal,
      onEndpoints(current) {
        ready = current !== undefined;
        picker.setEndpoints(current ?? []);
      },
    });
  }

  let draining = false;
  const listeners = await listen(picker, {
    host: flags.bind,
    ports: { extProc: flags.grpcPort, health: flags.grpcHealthPort, metrics: flags.metricsPort },
    assumedMode: flags.bodyMode,
    isReady: () => ready && !draining,
    logger,
  });
  const stopping = stopRequested();
  logger.info({ ports: listeners.ports, pool: poolName, engine }, "serving");
  await stopping;

  logger.info({}, "draining");
  draining = true;
  await listeners.close(DRAIN_SECONDS * 1000);
  stop.abort();
  picker.close();
}

async function readSettings(
  flags: ServeFlags,
  logger: Logger,
): Promise<ProcessConfig & { config?: PoolConfig }> {
  const settings = flags.eppConfig
    ? await readConfigFile(flags.eppConfig, (value) => validate(processConfig, value))
    : processConfig.parse({});
  const engine = flags.engine ?? settings.engine;
  if (!flags.configFile) return { ...settings, engine };

  // The picker checks it too, but only here can a problem be given its line.
  const config = await readConfigFile(flags.configFile, (value) => {
    const loaded = loadRouting(value, { engine });
    return loaded.ok ? valid(value as PoolConfig) : loaded;
  });
  if (config.flowControl || config.featureGates?.includes("flowControl")) {
    logger.warn({ file: flags.configFile }, "in this version flowControl queues nothing");
  }
  return { ...settings, engine, config };
}
