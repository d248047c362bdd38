import type { EngineName, Trustable } from "../lib/cluster/api/choices.ts";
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
import type { EndpointSpec } from "../lib/picker/pool/endpoint.ts";
import { followTargets } from "../lib/picker/pool/follow-targets.ts";
import { createHostedPicker, type Picker, type PickerOptions } from "../lib/picker/router/picker.ts";
import { PARSED_COPIES } from "../lib/picker/router/prompt.ts";
import { budgetFor } from "../lib/picker/server/limits.ts";
import { startTelemetry } from "../lib/picker/telemetry/start.ts";
import type { ClusterFlags } from "./cluster.ts";
import { type RenderingFlags, renderingFrom } from "./tokenizer-flags.ts";

export interface PickerFlags extends ClusterFlags, RenderingFlags {
  poolName?: string;
  poolNamespace?: string;
  endpoints?: string;
  endpointsFile?: string;
  priority?: Record<string, number>;
  accessLog?: string;
  record?: string;
  engine?: EngineName;
  mode?: ProcessConfig["mode"];
  blockSize?: number;
  natsUrl?: string;
  tokenizer?: string;
  tokenizerPath?: string;
  configFile?: string;
  eppConfig?: string;
  memory: number;
  trust?: Trustable[];
}

export interface EndpointSource {
  /** Absent with fixed endpoints. */
  pool?: { client: KubeClient; namespace: string; name: string };
  /** False while the pool is unknown. */
  isReady(): boolean;
  close(): void;
}

interface Follower extends Pick<Picker, "setPriorities" | "setRewrites"> {
  setEndpoints(endpoints: readonly EndpointSpec[], unresolved?: readonly string[]): void;
}

/** The picker that the flags describe, already following its pool. */
export async function startPicker(
  flags: PickerFlags,
  logger: Logger,
): Promise<Omit<EndpointSource, "close"> & { picker: Picker; close(): Promise<void> }> {
  const { options, metricsPort } = await readSettings(flags);
  const { telemetry, close: flush } = await startTelemetry(flags, logger);
  const picker = createHostedPicker({ ...options, telemetry, logger });
  const source = await followEndpoints(picker, flags, metricsPort, logger);
  return {
    ...source,
    picker,
    close() {
      source.close();
      picker.close();
      return flush();
    },
  };
}

/** Keeps the endpoints current, and in a cluster the priorities and rewrites too. */
export async function followEndpoints(
  picker: Follower,
  flags: PickerFlags,
  metricsPort: number | undefined,
  logger: Logger,
): Promise<EndpointSource> {
  const { poolName, endpoints: list, endpointsFile: file } = flags;
  const stop = new AbortController();
  const close = (): void => stop.abort();
  if (!poolName) {
    picker.setPriorities(flags.priority ?? {});
    await followTargets({
      list,
      file,
      logger,
      signal: stop.signal,
      onEndpoints: picker.setEndpoints.bind(picker),
    });
    return { isReady: () => true, close };
  }

  // Imported late: a picker with fixed endpoints has no use for the Kubernetes client's memory.
  const [{ clientFor }, { followPool }, { followPolicies }] = await Promise.all([
    import("./cluster.ts"),
    import("../lib/picker/pool/follow-pool.ts"),
    import("../lib/picker/router/follow-policies.ts"),
  ]);
  const client = await clientFor(flags);
  const pool = { client, namespace: flags.poolNamespace ?? client.defaultNamespace, name: poolName };
  let ready = false;
  const access = { ...pool, logger, signal: stop.signal };
  const knowsPolicies = followPolicies(picker, access);
  followPool({
    ...access,
    metricsPort,
    onEndpoints(current) {
      ready = current !== undefined;
      picker.setEndpoints(current ?? []);
    },
  });
  return { pool, isReady: () => ready && knowsPolicies(), close };
}

export async function readSettings(
  flags: PickerFlags,
): Promise<{ options: PickerOptions; metricsPort: number | undefined }> {
  const { poolName } = flags;
  if (!poolName && flags.endpoints === undefined && !flags.endpointsFile) {
    throw new CannotRun(
      "nothing to pick from; pass --pool-name for an InferencePool, or --endpoints HOST:PORT,...",
    );
  }
  const apiKey = process.env.EPP_ENGINE_API_KEY?.trim() || undefined;
  if (apiKey && !/^[ -~]+$/.test(apiKey))
    throw new CannotRun("EPP_ENGINE_API_KEY cannot be sent in a header; set it to one line of ASCII");
  const { server, ...settings } = await readFiles(flags);
  const refreshMs = parseDuration(server.refreshMetricsInterval);
  const maxQueuedBytes = Math.floor(budgetFor(flags.memory) / (1 + PARSED_COPIES));
  return {
    options: { ...settings, maxQueuedBytes, trust: flags.trust, refreshMs, poolName, apiKey },
    metricsPort: server.modelServerMetricsPort,
  };
}

/** The two files, with the flags on top. */
async function readFiles(flags: PickerFlags): Promise<ProcessConfig & { config?: PoolConfig }> {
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
    tokenizer: { ...file.tokenizer, ...pinnedBy(flags), ...(await renderingFrom(flags)) },
  };
  if (!flags.configFile) return settings;

  // The picker checks it too, but only here can a problem be given its line.
  const config = await readConfigFile(flags.configFile, (value) => {
    const loaded = loadRouting(value, { engine });
    return loaded.ok ? valid(value as PoolConfig) : loaded;
  });
  return { ...settings, config };
}

export function pinnedBy({
  tokenizer: name,
  tokenizerPath: path,
}: Pick<PickerFlags, "tokenizer" | "tokenizerPath">): ProcessConfig["tokenizer"] | undefined {
  if (path) return { name: name ?? path, source: "local", path };
  return name ? { name, source: "huggingface" } : undefined;
}
