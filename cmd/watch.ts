import { hostname } from "node:os";
import { CannotRun } from "../lib/failure.ts";
import { createLogger, type Logger } from "../lib/log.ts";
import type { ControllerName } from "../lib/reconcile/choices.ts";
import { Controller } from "../lib/reconcile/controller.ts";
import { usableControllers } from "../lib/reconcile/once.ts";
import { serveProbes } from "../lib/reconcile/probes.ts";
import { CONTROLLER_LEASE } from "../lib/reconcile/rights.ts";
import { type ClusterFlags, clientFor, reachFor } from "./cluster.ts";
import { type RenderFlags, renderOptionsFrom } from "./flags.ts";
import { stopRequested } from "./signals.ts";

interface WatchFlags extends ClusterFlags, RenderFlags {
  allNamespaces: boolean;
  namespaces?: string[];
  controllers: readonly ControllerName[];
  takeOver: boolean;
  leaderElect?: boolean;
  httpPort?: number;
  bind?: string;
  logLevel: keyof Logger;
}

export async function watch(flags: WatchFlags): Promise<void> {
  const { takeOver, httpPort, bind } = flags;
  if (bind && httpPort === undefined)
    throw new CannotRun("--bind has no effect without --http-port; give both");
  const logger = createLogger(flags.logLevel);
  const warn = (message: string): void => logger.warn({}, message);
  const render = renderOptionsFrom(flags, warn);
  const client = clientFor(flags);
  const reach = reachFor(client, flags);
  const controllers = await usableControllers(client, flags, warn);
  const stopping = stopRequested();

  const election = flags.leaderElect
    ? {
        lease: { namespace: client.defaultNamespace, name: CONTROLLER_LEASE },
        identity: `${hostname()}_${crypto.randomUUID().slice(0, 8)}`,
      }
    : undefined;
  const controller = new Controller(client, { controllers, reach, render, takeOver, election, logger });
  using probes = httpPort === undefined ? undefined : serveProbes(controller, httpPort, bind);
  const started = controller.start().then(() => {
    const namespaces = reach.namespaces ?? ["*"];
    logger.info(
      { namespaces, controllers, pickerImage: render.pickerImage, httpPort: probes?.port },
      "watching",
    );
    return stopping;
  });
  await Promise.race([started, stopping]);
  await controller.stop();
  logger.info({}, "stopped");
}
