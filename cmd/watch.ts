import { hostname } from "node:os";
import { CONTROLLER_LEASE } from "../lib/controller/install/rbac.ts";
import { SetReconciler } from "../lib/controller/network-functions/reconciler.ts";
import type { ControllerName } from "../lib/controller/reconcile/choices.ts";
import { Controller } from "../lib/controller/reconcile/controller.ts";
import { usableControllers } from "../lib/controller/reconcile/once.ts";
import { PoolReconciler } from "../lib/controller/reconcile/pools.ts";
import { serveProbes } from "../lib/controller/reconcile/probes.ts";
import { CannotRun } from "../lib/core/failure.ts";
import { createLogger, type Logger } from "../lib/core/log.ts";
import { type ClusterFlags, clientFor, namespaceScopeFor } from "./cluster.ts";
import { type RenderFlags, renderOptionsFor } from "./flags.ts";
import { stopRequested } from "./signals.ts";

const RECONCILERS = { f5epp: PoolReconciler, networkfunctionreplicaset: SetReconciler };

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
  const client = await clientFor(flags);
  const render = await renderOptionsFor(client, flags, warn);
  const namespaceScope = namespaceScopeFor(client, flags);
  const controllers = await usableControllers(client, flags, warn);
  const stopping = stopRequested();

  const election = flags.leaderElect
    ? {
        lease: { namespace: client.defaultNamespace, name: CONTROLLER_LEASE },
        identity: `${hostname()}_${crypto.randomUUID().slice(0, 8)}`,
      }
    : undefined;
  const reconcilers = Object.fromEntries(controllers.map((name) => [name, RECONCILERS[name]]));
  const controller = new Controller(client, {
    reconcilers,
    namespaceScope,
    render,
    takeOver,
    election,
    logger,
  });
  using probes = httpPort === undefined ? undefined : serveProbes(controller, httpPort, bind);
  const started = controller.start().then(() => {
    const namespaces = namespaceScope.namespaces ?? ["*"];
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
