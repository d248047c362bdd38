import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../backoff.ts";
import { messageOf } from "../failure.ts";
import type { Logger } from "../log.ts";
import type { KubeClient, Ref, Scope } from "./client.ts";
import { hasCode } from "./errors.ts";
import { type Kind, type KubeObject, keyOf } from "./objects.ts";

const MAX_BACKOFF_MS = 10_000;
/** A watch that ends sooner than this counts as a failure, so that a broken one cannot spin. */
const HEALTHY_WATCH_MS = 1000;

export interface InformerOptions<T> {
  logger: Logger;
  /** Called once the cache holds the objects that were added, changed or deleted; also after every list. */
  onUpdate(changed: T[]): void;
}

/** A local copy of some objects, kept current by listing and then watching. */
export class Informer<T extends KubeObject> {
  readonly #client: KubeClient;
  readonly #kind: Kind<T>;
  readonly #scope: Scope;
  readonly #options: InformerOptions<T>;
  #objects = new Map<string, T>();
  #resourceVersion: string | undefined;
  #synced = false;

  constructor(client: KubeClient, kind: Kind<T>, scope: Scope, options: InformerOptions<T>) {
    this.#client = client;
    this.#kind = kind;
    this.#scope = scope;
    this.#options = options;
  }

  /** Whether a list has ever succeeded. */
  get synced(): boolean {
    return this.#synced;
  }

  get(ref: Ref): T | undefined {
    return this.#objects.get(keyOf(ref));
  }

  list(): T[] {
    return [...this.#objects.values()];
  }

  /** Replaces the cache whole. Await it before `start` to have a first failure thrown and not retried. */
  async sync(): Promise<void> {
    const { items, resourceVersion } = await this.#client.list(this.#kind, this.#scope);
    const before = this.#objects;
    this.#objects = new Map(items.map((item) => [keyOf(item.metadata), item]));
    this.#resourceVersion = resourceVersion;
    this.#synced = true;
    const versionOf = (object: T | undefined): string | undefined => object?.metadata.resourceVersion;
    this.#options.onUpdate([
      ...[...before]
        .filter(([key, old]) => this.#objects.get(key)?.metadata.uid !== old.metadata.uid)
        .map(([, old]) => old),
      ...items.filter((item) => versionOf(before.get(keyOf(item.metadata))) !== versionOf(item)),
    ]);
  }

  start(signal: AbortSignal): void {
    void this.#run(signal);
  }

  async #run(signal: AbortSignal): Promise<void> {
    let failures = 0;
    let reported: string | undefined;
    while (!signal.aborted) {
      const startedAt = performance.now();
      try {
        if (!this.#resourceVersion) await this.sync();
        await this.#watch(signal);
        reported = undefined;
      } catch (error) {
        // The watch may have fallen too far behind (410), or the server may have lost its history.
        this.#resourceVersion = undefined;
        if (!signal.aborted && !hasCode(error, 410) && messageOf(error) !== reported) {
          reported = messageOf(error);
          this.#options.logger.warn(
            { resource: this.#kind.plural, error: reported },
            "cannot watch; retrying",
          );
        }
      }
      failures = performance.now() - startedAt > HEALTHY_WATCH_MS ? 0 : failures + 1;
      await sleep(backoffMs(failures, MAX_BACKOFF_MS), undefined, { signal }).catch(() => {});
    }
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const events = this.#client.watch(this.#kind, this.#scope, this.#resourceVersion ?? "", signal);
    for await (const { type, object } of events) {
      this.#resourceVersion = object.metadata.resourceVersion;
      if (type === "BOOKMARK") continue;
      if (type === "DELETED") this.#objects.delete(keyOf(object.metadata));
      else this.#objects.set(keyOf(object.metadata), object);
      this.#options.onUpdate([object]);
    }
  }
}
