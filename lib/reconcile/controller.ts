import { F5EPP_KIND, INFERENCE_POOL, type StoredF5EPP } from "../api/kinds.ts";
import { MANAGED_BY, MANAGER } from "../api/names.ts";
import { messageOf } from "../failure.ts";
import type { KubeClient, Ref, Scope } from "../kube/client.ts";
import { ApiError, hasCode } from "../kube/errors.ts";
import { Informer } from "../kube/informer.ts";
import { displayName, type Kind, type KubeObject, keyOf, refOf } from "../kube/objects.ts";
import type { Logger } from "../log.ts";
import { CHILD_KINDS, POOL_LABEL } from "../render/children.ts";
import { gather, liveReader, poolOf, type Reader } from "../snapshot/snapshot.ts";
import { WorkQueue } from "./queue.ts";
import { type Outcome, type ReconcileOptions, reconcile } from "./reconcile.ts";
import { firstUnmet } from "./status.ts";

const CONCURRENCY = 8;

export interface ControllerOptions extends ReconcileOptions {
  scope: Scope;
  logger: Logger;
}

/** Reconciles whatever changes. The unit of work is a pool, so that two claimants of one never race. */
export class Controller {
  readonly #client: KubeClient;
  readonly #options: ControllerOptions;
  readonly #queue = new WorkQueue((key) => this.#reconcilePool(key), CONCURRENCY);
  readonly #informers = new Map<Kind, Informer<KubeObject>>();
  /** The F5EPPs that name each pool, by uid. */
  readonly #claimants = new Map<string, Map<string | undefined, StoredF5EPP>>();
  readonly #stop = new AbortController();

  constructor(client: KubeClient, options: ControllerOptions) {
    this.#client = client;
    this.#options = options;
    const { scope } = options;
    this.#follow(F5EPP_KIND, scope, (epp) => this.#index(epp));
    this.#follow(INFERENCE_POOL, scope, (pool) => pool.metadata);
    for (const kind of CHILD_KINDS) {
      this.#follow(kind, { ...scope, labelSelector: `${MANAGED_BY}=${MANAGER}` }, ({ metadata }) => ({
        namespace: metadata.namespace,
        name: metadata.labels?.[POOL_LABEL] ?? "",
      }));
    }
  }

  /** Throws if the first lists fail. From then on, every failure is retried. */
  async start(): Promise<void> {
    for (const [kind, informer] of this.#informers) {
      await informer.sync().catch((error) => {
        // The pools' CRD may come later; until then each F5EPP's status says that it is missing.
        if (!(kind === INFERENCE_POOL && error instanceof ApiError && error.kindMissing)) throw error;
      });
    }
    for (const informer of this.#informers.values()) informer.start(this.#stop.signal);
    this.#queue.start();
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#queue.stop();
  }

  #follow<T extends KubeObject>(kind: Kind<T>, scope: Scope, poolFor: (object: T) => Ref): void {
    const onUpdate = (changed: T[]): void => {
      for (const object of changed) this.#queue.add(keyOf(poolFor(object)));
    };
    const informer = new Informer(this.#client, kind, scope, { logger: this.#options.logger, onUpdate });
    this.#informers.set(kind, informer as Informer<KubeObject>);
  }

  #index(epp: StoredF5EPP): Ref {
    const pool = poolOf(epp);
    const { uid } = epp.metadata;
    const claimants = this.#claimants.getOrInsertComputed(keyOf(pool), () => new Map());
    if (this.#informers.get(F5EPP_KIND)?.get(epp.metadata)?.metadata.uid === uid) claimants.set(uid, epp);
    else claimants.delete(uid);
    if (claimants.size === 0) this.#claimants.delete(keyOf(pool));
    return pool;
  }

  /** The caches hold only labelled children, so only the server can say that a name is free. */
  readonly #read: Reader = async <T extends KubeObject>(kind: Kind<T>, ref: Ref) => {
    const object = this.#informers.get(kind)?.get(ref) as T | undefined;
    return object ? { state: "found", object } : liveReader(this.#client)(kind, ref);
  };

  async #reconcilePool(key: string): Promise<"done" | "retry"> {
    const claimants = [...(this.#claimants.get(key)?.values() ?? [])];
    let settled = true;
    for (const epp of claimants) {
      try {
        const snapshot = await gather(this.#read, refOf(key), claimants);
        const outcome = await reconcile(this.#client, epp, snapshot, this.#options);
        this.#log(epp, outcome);
        if (awaitsUnwatchedChange(outcome)) settled = false;
      } catch (error) {
        settled = false;
        // A conflict only means that the cache is a moment behind.
        const level = hasCode(error, 404, 409) ? "debug" : "error";
        this.#options.logger[level](
          { f5epp: keyOf(epp.metadata), error: messageOf(error) },
          "reconcile failed; retrying",
        );
      }
    }
    return settled ? "done" : "retry";
  }

  #log(epp: StoredF5EPP, outcome: Outcome): void {
    const { logger } = this.#options;
    const f5epp = keyOf(epp.metadata);
    if ("skipped" in outcome) {
      logger.warn({ f5epp, reason: outcome.skipped }, "skipped");
      return;
    }
    for (const { verb, object } of outcome.changes) logger.info({ f5epp, object: displayName(object) }, verb);
    if (!outcome.statusChanged) return;
    const unmet = firstUnmet(outcome.status);
    logger.info(
      { f5epp, reason: unmet?.reason, detail: unmet?.message },
      unmet ? `not ${unmet.type}` : "Available",
    );
  }
}

/** No event announces a granted permission, a new CRD, or the end of a stranger's object. */
function awaitsUnwatchedChange(outcome: Outcome): boolean {
  const unmet = "status" in outcome ? firstUnmet(outcome.status) : undefined;
  return (
    unmet?.type === "Programmed" || unmet?.reason === "PoolCRDMissing" || unmet?.reason === "PoolUnreadable"
  );
}
