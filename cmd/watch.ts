import { createLogger, type Logger } from "../lib/log.ts";
import { Controller } from "../lib/reconcile/controller.ts";
import { type ReconcileOptions, requireOurCrd } from "../lib/reconcile/reconcile.ts";
import { type ClusterFlags, clientFor, scopeFor } from "./cluster.ts";
import { stopRequested } from "./signals.ts";

interface WatchFlags extends ClusterFlags, ReconcileOptions {
  allNamespaces: boolean;
  logLevel: keyof Logger;
}

export async function watch(flags: WatchFlags): Promise<void> {
  const { pickerImage, takeOver } = flags;
  const client = clientFor(flags);
  const scope = scopeFor(client, flags);
  const logger = createLogger(flags.logLevel);
  await requireOurCrd(client, flags);

  const controller = new Controller(client, { scope, logger, pickerImage, takeOver });
  await controller.start();
  const stopping = stopRequested();
  logger.info({ namespace: scope.namespace ?? "*", pickerImage }, "watching");
  await stopping;
  await controller.stop();
  logger.info({}, "stopped");
}
