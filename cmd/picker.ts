import type { EngineName } from "../lib/cluster/api/choices.ts";
import type { KubeClient } from "../lib/cluster/kube/client.ts";
import { parseDuration } from "../lib/core/duration.ts";
import { CannotRun } from "../lib/core/failure.ts";
import type { Logger } from "../lib/core/log.ts";
import { valid } from "../lib/core/schema/problem.ts";
import { validate } from "../lib/core/schema/validate.ts";
import { readConfigFile } from "../lib/picker/config/files.ts";
import { loadRouting } from "../lib/picker/config/load.ts";
import type { PoolConfig } from "../lib/picker/config/pool-config.ts";
import { type ProcessConfig, processConfig } from "../lib/picker/config/process-config.ts";
import type { Picker } from "../lib/picker/router/picker.ts";
import { createPicker } from "../lib/picker/router/picker.ts";
import type { ClusterFlags } from "./cluster.ts";

export interface PickerFlags extends ClusterFlags {
  poolName?: string;
  poolNamespace?: string;
  endpoints?: string;
  engine?: EngineName;
  mode?: ProcessConfig["mode"];
  blockSize?: number;
  natsUrl?: string;
  tokenizer?: string;
  tokenizerPath?: string;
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
  const { server, ...settings } = await readSettings(flags);
  const refreshMs = parseDuration(server.refreshMetricsInterval);
  const endpoints = flags.endpoints?.split(/[\s,]+/).filter(Boolean);
  const picker = createPicker({ ...settings, endpoints, refreshMs, poolName, logger });
  if (!poolName) return { picker, isReady: () => true, close: picker.close };

  // Imported late: a picker with fixed endpoints has no use for the Kubernetes client's memory.
  const [{ clientFor }, { followPool }, { followPolicies }] = await Promise.all([
    import("./cluster.ts"),
    import("../lib/picker/pool/follow-pool.ts"),
    import("../lib/picker/router/follow-policies.ts"),
  ]);
  const client = await clientFor(flags);
  const pool = { client, namespace: flags.poolNamespace ?? client.defaultNamespace, name: poolName };
  const stop = new AbortController();
  let ready = false;
  const access = { ...pool, logger, signal: stop.signal };
  const knowsPolicies = followPolicies(picker, access);
  followPool({
    ...access,
    metricsPort: server.modelServerMetricsPort,
    onEndpoints(current) {
      ready = current !== undefined;
      picker.setEndpoints(current ?? []);
    },
  });
  return {
    picker,
    pool,
    isReady: () => ready && knowsPolicies(),
    close() {
      stop.abort();
      picker.close();
    },
  };
}

/** The two files, with the flags on top. */
async function readSettings(flags: PickerFlags): Promise<ProcessConfig & { config?: PoolConfig }> {
  const file = flags.eppConfig
    ? await readConfigFile(flags.eppConfig, (value) => validate(processConfig, value))
    : processConfig.parse({});
  const {
    engine = file.engine,
    mode = file.mode,
    blockSize = file.blockSize,
    natsUrl = file.natsURL,
  } = flags;
  const settings = {
    ...file,
    engine,
    mode,
    blockSize,
    natsURL: natsUrl,
    tokenizer: pinnedBy(flags) ?? file.tokenizer,
  };
  if (!flags.configFile) return settings;

  // The picker checks it too, but only here can a problem be given its line.
  const config = await readConfigFile(flags.configFile, (value) => {
    const loaded = loadRouting(value, { engine });
    return loaded.ok ? valid(value as PoolConfig) : loaded;
  });
  return { ...settings, config };
}

function pinnedBy({
  tokenizer: name,
  tokenizerPath: path,
}: PickerFlags): ProcessConfig["tokenizer"] | undefined {
  if (path) return { name: name ?? path, source: "local", path };
  return name ? { name } : undefined;
}
