import type { EngineName } from "../lib/api/choices.ts";
import { readConfigFile } from "../lib/config/files.ts";
import { loadRouting } from "../lib/config/load.ts";
import type { PoolConfig } from "../lib/config/pool-config.ts";
import { type ProcessConfig, processConfig } from "../lib/config/process-config.ts";
import { parseDuration } from "../lib/duration.ts";
import { CannotRun } from "../lib/failure.ts";
import type { KubeClient } from "../lib/kube/client.ts";
import type { Logger } from "../lib/log.ts";
import { createPicker, type Picker } from "../lib/picker/picker.ts";
import { valid } from "../lib/schema/problem.ts";
import { validate } from "../lib/schema/validate.ts";
import type { ClusterFlags } from "./cluster.ts";

export interface PickerFlags extends ClusterFlags {
  poolName?: string;
  poolNamespace?: string;
  endpoints?: string;
  engine?: EngineName;
  configFile?: string;
  eppConfig?: string;
}

export interface RunningPicker {
  picker: Picker;
  /** Absent with fixed endpoints. */
  pool?: { client: KubeClient; namespace: string; name: string };
  /** False while the pool is unknown. */
  isReady(): boolean;
  close(): void;
}

/** The picker that the flags describe, already following its pool. */
export async function startPicker(flags: PickerFlags, logger: Logger): Promise<RunningPicker> {
  const { poolName } = flags;
  if (!poolName && flags.endpoints === undefined) {
    throw new CannotRun(
      "nothing to pick from; pass --pool-name for an InferencePool, or --endpoints IP:PORT,...",
    );
  }
  const { engine, server, config } = await readSettings(flags, logger);
  const refreshMs = parseDuration(server.refreshMetricsInterval);
  const endpoints = flags.endpoints?.split(/[\s,]+/).filter(Boolean);
  const picker = createPicker({ endpoints, engine, config, refreshMs, poolName, logger });
  if (!poolName) return { picker, isReady: () => true, close: picker.close };

  // Imported late: a picker with fixed endpoints has no use for the Kubernetes client's memory.
  const [{ clientFor }, { followPool }] = await Promise.all([
    import("./cluster.ts"),
    import("../lib/picker/follow-pool.ts"),
  ]);
  const client = clientFor(flags);
  const pool = { client, namespace: flags.poolNamespace ?? client.defaultNamespace, name: poolName };
  const stop = new AbortController();
  let ready = false;
  followPool({
    ...pool,
    metricsPort: server.modelServerMetricsPort,
    logger,
    signal: stop.signal,
    onEndpoints(current) {
      ready = current !== undefined;
      picker.setEndpoints(current ?? []);
    },
  });
  return {
    picker,
    pool,
    isReady: () => ready,
    close() {
      stop.abort();
      picker.close();
    },
  };
}

async function readSettings(
  flags: PickerFlags,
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
