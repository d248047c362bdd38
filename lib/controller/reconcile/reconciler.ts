import type { KubeClient } from "../../cluster/kube/client.ts";
import type { Logger } from "../../core/log.ts";
import type { Caches } from "./cache.ts";
import type { PassOptions } from "./f5epp.ts";
import type { NamespaceScope } from "./scope.ts";
import type { Task } from "./task.ts";

/** What the controller lends to each reconciler. */
export interface ReconcilerContext extends PassOptions {
  client: KubeClient;
  namespaceScope: NamespaceScope;
  logger: Logger;
  /** Aborted when the controller stops. */
  signal: AbortSignal;
  enqueue(key: string): void;
  /** False once the controller is stopping, or has lost its Lease. A long task should then end early. */
  mayWrite(): boolean;
}

/** Follows some kinds, and turns a key that it has enqueued into tasks. */
export interface Reconciler {
  readonly caches: Caches;
  /** Throws if the first lists fail. From then on, every failure is retried. */
  start(): Promise<void>;
  /** The key's tasks, which run in order. Undefined until the caches have synced. */
  tasks(key: string): Task[] | undefined;
}
