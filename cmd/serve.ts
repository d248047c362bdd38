import { isIP } from "node:net";
import { hostname } from "node:os";
import { F5EPP_KIND } from "../lib/cluster/api/kinds.ts";
import { DRAIN_SECONDS, pickerName } from "../lib/cluster/api/names.ts";
import type { Election } from "../lib/cluster/kube/lease.ts";
import { joinAddress } from "../lib/core/address.ts";
import { CannotRun } from "../lib/core/failure.ts";
import { createLogger, type Logger } from "../lib/core/log.ts";
import type { BodyMode } from "../lib/picker/server/extproc/messages.ts";
import { SHUTDOWN_DELAY_MS } from "../lib/picker/server/limits.ts";
import { processBudget } from "../lib/picker/server/process-memory.ts";
import { mounted, readAuthority, selfSigned } from "../lib/picker/server/serve/certificate.ts";
import { type Listeners, listen } from "../lib/picker/server/serve/listeners.ts";
import { identityOf, withoutToken } from "../lib/picker/server/serve/replica.ts";
import { type EndpointSource, type PickerFlags, startPicker } from "./picker.ts";
import { stopRequested } from "./signals.ts";

interface ServeFlags extends PickerFlags {
  bind?: string;
  grpcPort: number;
  grpcHealthPort: number;
  metricsPort: number;
  secureServing?: boolean;
  certPath?: string;
  clientCaFile?: string;
  leaderElect?: boolean;
  shutdownDelay?: number;
  bodyMode: BodyMode;
  logLevel: keyof Logger;
  logFile?: string;
}

export async function serve(flags: ServeFlags): Promise<void> {
  const logger = createLogger(flags.logLevel, flags.logFile);
  const ownIp = flags.leaderElect ? reachableIp(flags) : undefined;
  const keyPair = flags.certPath ? await mounted(flags.certPath, logger) : selfSigned();
  const clientCa = flags.clientCaFile && (await readAuthority(flags.clientCaFile, "--client-ca-file"));
  const running = await startPicker(flags, logger);

  // Requests that came before the election's result would be picked here, unseen by the leader.
  let knowsRole = false;
  let draining = false;
  const listeners = await listen(running.picker, {
    host: flags.bind,
    ports: { extProc: flags.grpcPort, health: flags.grpcHealthPort, metrics: flags.metricsPort },
    keyPair,
    clientCa,
    requireTls: flags.secureServing ?? false,
    assumedMode: flags.bodyMode,
    budget: processBudget(flags.memory),
    isReady: () => running.isReady() && knowsRole && !draining,
    logger,
  });
  const stopping = stopRequested();
  logger.info({ ports: listeners.ports, pool: flags.poolName }, "serving");
  const election = ownIp && running.pool ? await campaign(running.pool, ownIp, listeners, logger) : undefined;
  knowsRole = true;
  await stopping;

  logger.info({}, "draining");
  draining = true;
  const delayMs = flags.shutdownDelay ?? (running.pool ? SHUTDOWN_DELAY_MS : 0);
  await Promise.all([
    election?.stop(),
    Bun.sleep(delayMs).then(() => listeners.close(Math.max(0, DRAIN_SECONDS * 1000 - delayMs))),
  ]);
  await running.close();
}

/** Where the other replicas can dial this one. */
function reachableIp({ poolName, bind }: ServeFlags): string {
  if (!poolName) throw new CannotRun("--leader-elect names its Lease after the pool; pass --pool-name");
  const ip = process.env.EPP_POD_IP || bind || "";
  if (isIP(ip) && ip !== "0.0.0.0" && ip !== "::") return ip;
  throw new CannotRun(
    "--leader-elect needs the IP address at which a standby can reach this picker; set EPP_POD_IP",
  );
}

async function campaign(
  { client, namespace, name }: NonNullable<EndpointSource["pool"]>,
  ip: string,
  { ports, replica }: Listeners,
  logger: Logger,
): Promise<Election> {
  const { Election } = await import("../lib/cluster/kube/lease.ts");
  const identity = identityOf(process.env.EPP_POD_NAME || hostname(), joinAddress(ip, ports.extProc));
  const [owner = "", uid] = process.env.EPP_OWNER?.split("/") ?? [];
  replica.campaignAs(identity);
  const election = new Election(client, {
    lease: { namespace, name: pickerName(name) },
    identity,
    owner: uid ? { apiVersion: F5EPP_KIND.apiVersion, kind: F5EPP_KIND.kind, name: owner, uid } : undefined,
    logger,
    onChange(leader) {
      // No leader is known, as while the API server is unreachable, so the current role is kept.
      if (leader === undefined) return;
      logger.info({ leader: withoutToken(leader) }, leader === identity ? "leading" : "standing by");
      if (leader === identity) replica.lead();
      else replica.follow(leader);
    },
  });
  await election.start();
  return election;
}
