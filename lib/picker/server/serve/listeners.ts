import { CannotRun, messageOf } from "../../../core/failure.ts";
import type { Logger } from "../../../core/log.ts";
import { rateLimitedWarn } from "../../../core/rate-limited-warn.ts";
import { API_PATHS } from "../../report/report.ts";
import { apiRoutes } from "../../router/http-api.ts";
import type { Picker } from "../../router/picker.ts";
import type { Budget } from "../budget.ts";
import { GrpcStatus } from "../extproc/call.ts";
import { Exchange, type ExchangeOptions } from "../extproc/exchange.ts";
import { type GrpcServer, listenGrpc, type Methods } from "../extproc/grpc.ts";
import { healthMethods } from "../extproc/health.ts";
import { type BodyMode, PROCESS_METHOD } from "../extproc/messages.ts";
import type { Rejection } from "../extproc/tls-sniffing.ts";
import { MAX_MESSAGE_BYTES } from "../limits.ts";
import type { KeyPairSource } from "./certificate.ts";
import { HANDOVER_METHOD, serveForwardedPick } from "./handover.ts";
import { WireMetrics } from "./metrics.ts";
import { Replica } from "./replica.ts";

const REJECTIONS: Record<Rejection, string> = {
  plaintext: "refused a plaintext connection; make the gateway use TLS, or drop --secure-serving",
  handshake:
    "a TLS handshake failed; a gateway that verifies needs a certificate that it trusts in --cert-path",
};

interface ListenOptions {
  /** Undefined listens on every address, IPv4 and IPv6. */
  host: string | undefined;
  ports: Record<"extProc" | "health" | "metrics", number>;
  keyPair: KeyPairSource;
  /** On the ext_proc port alone: the kubelet's probes speak no TLS. */
  requireTls: boolean;
  /** If given, only callers with a certificate from these authorities get picks. */
  clientCa?: string;
  assumedMode: BodyMode;
  budget: Budget;
  isReady(): boolean;
  logger: Logger;
}

export interface Listeners {
  ports: ListenOptions["ports"];
  /** Active until it is told to follow a leader. */
  replica: Replica;
  /** Health and metrics keep answering until the open requests have ended, or `graceMs` has passed. */
  close(graceMs: number): Promise<void>;
}

/** Puts a picker on the network: ext_proc, gRPC health, metrics and the read-only API. */
export async function listen(picker: Picker, options: ListenOptions): Promise<Listeners> {
  const { host, ports, keyPair, assumedMode, budget, isReady, logger } = options;
  const metrics = new WireMetrics();
  const replica = new Replica(picker.pick, logger, (by) => metrics.standbyPicks.inc({ by }));
  const exchange: ExchangeOptions = {
    pick: replica.pick,
    assumedMode,
    priorityOf: picker.priorityOf,
    budget,
    logger,
    onOverflow: (limit) => metrics.oversizedRequests.inc({ limit }),
  };

  const warn = rateLimitedWarn(logger);
  const grpc = (port: number, requireTls: boolean, methods: Methods): Promise<GrpcServer> =>
    listenGrpc({
      host,
      port,
      keyPair,
      requireTls,
      clientCa: options.clientCa,
      methods,
      maxMessageBytes: MAX_MESSAGE_BYTES,
      budget,
      logger: { debug: (fields, message) => logger.debug(fields, message), warn },
      onRejected(reason, peer, error) {
        metrics.rejectedConnections.inc({ reason });
        warn({ peer, error }, REJECTIONS[reason]);
      },
    });

  // Envoy checks a cluster's health on the port that it sends traffic to, so both ports answer.
  const health = healthMethods(isReady);
  const extProcServer = await listenOrFail(ports.extProc, "--grpc-port", (port) =>
    grpc(port, options.requireTls, {
      ...health,
      [PROCESS_METHOD](call, { isVerified }) {
        if (options.clientCa && !isVerified) {
          warn({}, "refused a caller without a certificate from --client-ca-file");
          call.end(GrpcStatus.UNAUTHENTICATED, "this picker requires a client certificate");
        }
        return new Exchange(call, exchange);
      },
      [HANDOVER_METHOD](call, { authorization }) {
        if (!replica.isStandby(authorization))
          call.end(GrpcStatus.UNAUTHENTICATED, "this is for the other replica");
        else if (replica.role === "standby") call.end(GrpcStatus.UNAVAILABLE, "this replica does not lead");
        else if (!isReady()) call.end(GrpcStatus.UNAVAILABLE, "the leader is not ready");
        return serveForwardedPick(call, picker, budget);
      },
    }),
  );
  const healthServer = await listenOrFail(ports.health, "--grpc-health-port", (port) =>
    grpc(port, false, health),
  );

  async function allMetrics(): Promise<string> {
    metrics.openStreams.set(extProcServer.openStreams());
    metrics.heldBytes.set(budget.used);
    metrics.active.set(Number(replica.role === "active"));
    return `${await picker.metrics()}\n${await metrics.text()}`;
  }
  const metricsServer = await listenOrFail(ports.metrics, "--metrics-port", async (port) =>
    Bun.serve({
      hostname: host,
      port,
      routes: apiRoutes({ ...picker, metrics: allMetrics }, () => replica.role),
      fetch: () => new Response(`not found; try /metrics or ${API_PATHS.state}\n`, { status: 404 }),
    }),
  );

  return {
    ports: { extProc: extProcServer.port, health: healthServer.port, metrics: metricsServer.port as number },
    replica,
    async close(graceMs) {
      await extProcServer.close(graceMs);
      await Promise.all([healthServer.close(0), metricsServer.stop(true)]);
    },
  };
}

/** Opens a port, or fails with the flag that would move it. */
export function listenOrFail<T>(port: number, flag: string, open: (port: number) => Promise<T>): Promise<T> {
  return open(port).catch((error) => {
    throw new CannotRun(`cannot listen on port ${port} (${messageOf(error)}); change ${flag} or --bind`);
  });
}
