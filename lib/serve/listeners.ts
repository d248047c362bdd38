import { Budget } from "../extproc/budget.ts";
import { Exchange, type ExchangeOptions, PROCESS_METHOD } from "../extproc/exchange.ts";
import { type GrpcServer, listenGrpc, type Methods } from "../extproc/grpc.ts";
import { healthMethods } from "../extproc/health.ts";
import type { BodyMode } from "../extproc/requests.ts";
import { CannotRun, messageOf } from "../failure.ts";
import type { Logger } from "../log.ts";
import type { Picker } from "../picker/picker.ts";

const MIB = 2 ** 20;
const MAX_BODY_BYTES = 64 * MIB;
const MAX_BUFFERED_BYTES = 512 * MIB;

export interface ListenOptions {
  /** Undefined listens on every address, IPv4 and IPv6. */
  host: string | undefined;
  ports: Record<"extProc" | "health" | "metrics", number>;
  assumedMode: BodyMode;
  isReady(): boolean;
  logger: Logger;
}

export interface Listeners {
  ports: ListenOptions["ports"];
  /** Health and metrics keep answering until the open requests have ended, or `graceMs` has passed. */
  close(graceMs: number): Promise<void>;
}

/** Puts a picker on the network: ext_proc, gRPC health and Prometheus metrics. */
export async function listen(picker: Picker, options: ListenOptions): Promise<Listeners> {
  const { host, ports, assumedMode, isReady, logger } = options;
  const budget = new Budget(MAX_BUFFERED_BYTES);
  const exchange: ExchangeOptions = {
    pick: picker.pick,
    assumedMode,
    maxBodyBytes: MAX_BODY_BYTES,
    budget,
    logger,
  };
  const grpc = (port: number, methods: Methods): Promise<GrpcServer> =>
    listenGrpc({ host, port, methods, maxMessageBytes: MAX_BODY_BYTES + MIB, budget, logger });

  // Envoy checks a cluster's health on the port that it sends traffic to, so both ports answer.
  const health = healthMethods(isReady);
  const extProcServer = await opening(ports.extProc, "--grpc-port", (port) =>
    grpc(port, { ...health, [PROCESS_METHOD]: (call) => new Exchange(call, exchange) }),
  );
  const healthServer = await opening(ports.health, "--grpc-health-port", (port) => grpc(port, health));
  const metricsServer = await opening(ports.metrics, "--metrics-port", async (port) =>
    Bun.serve({
      hostname: host,
      port,
      routes: {
        "/metrics": async () =>
          new Response(await picker.metrics(), { headers: { "content-type": "text/plain; version=0.0.4" } }),
      },
      fetch: () => new Response("not found; try /metrics\n", { status: 404 }),
    }),
  );

  return {
    ports: { extProc: extProcServer.port, health: healthServer.port, metrics: metricsServer.port as number },
    async close(graceMs) {
      await extProcServer.close(graceMs);
      await Promise.all([healthServer.close(0), metricsServer.stop(true)]);
    },
  };
}

function opening<T>(port: number, flag: string, open: (port: number) => Promise<T>): Promise<T> {
  return open(port).catch((error) => {
    throw new CannotRun(`cannot listen on port ${port} (${messageOf(error)}); change ${flag} or --bind`);
  });
}
