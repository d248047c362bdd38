import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../core/backoff.ts";
import { messageOf } from "../../core/failure.ts";
import type { Logger } from "../../core/log.ts";
import type { KubeClient, ListScope, Ref } from "./client.ts";
import { hasCode } from "./errors.ts";
import { type Kind, type KubeObject, keyOf } from "./objects.ts";

const MAX_BACKOFF_MS = 10_000;
/** A watch that ends sooner than this counts as a failure, so that a broken one cannot spin. */
const HEALTHY_WATCH_MS = 1000;

export interface InformerOptions<T> {
  logger: Logger;
  /** Called once the cache holds the objects that were added, changed or deleted; also after every list. */
  onUpdate(changed: T[]): void;
  /** A kind that is not installed, or that may not be listed, is no failure. It is tried again all the same. */
  optional?: boolean;
  /** Drops what need not be kept of each object. */
  trim?(object: T): T;
}

/** A local copy of some objects, kept current by listing and then watching. */
export class Informer<T extends KubeObject> {
  readonly #client: KubeClient;
  readonly #kind: Kind<T>;
  readonly #scope: ListScope;
  readonly #options: InformerOptions<T>;
  #objects = new Map<string, T>();
  /** How far the cache has read. Unset when it must list again. */
  #resourceVersion: string | undefined;
  #synced = false;
  #unavailable: "absent" | "forbidden" | undefined;
  #outage: { since: number; error: string } | undefined;

  constructor(client: KubeClient, kind: Kind<T>, scope: ListScope, options: InformerOptions<T>) {
    this.#client = client;
    this.#kind = kind;
    this.#scope = scope;
    this.#options = options;
  }

  /** Whether a list has ever been answered. */
  get synced(): boolean {
    return this.#synced;
  }

  /** Why an optional kind cannot be listed at present. */
  get unavailable(): "absent" | "forbidden" | undefined {
    return this.#unavailable;
  }

  /** Set while the cache is not being kept current: since when, by `Date.now()`, and why. */
  get outage(): { since: number; error: string } | undefined {
    return this.#outage;
  }

  get(ref: Ref): T | undefined {
    return this.#objects.get(keyOf(ref));
  }

  list(): T[] {
    return [...this.#objects.values()];
  }

  /** Caches the result of the caller's own write, without waiting for the watch to deliver it. */
  wrote(object: T): void {
    if (isLater(object.metadata.resourceVersion, this.#resourceVersion) && this.#isNewer(object))
      this.#objects.set(keyOf(object.metadata), this.#trim(object));
  }

  /** Replaces the cache whole. Await it before `start` to have a first failure thrown and not retried. */
  async sync(): Promise<void> {
    const { items, resourceVersion } = await this.#list();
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

  async #list(): Promise<{ items: T[]; resourceVersion?: string }> {
    const { optional, logger } = this.#options;
    try {
      const listed = await this.#client.list(this.#kind, this.#scope, (item) => this.#trim(item));
      this.#unavailable = undefined;
      return listed;
    } catch (error) {
      if (!optional || !hasCode(error, 403, 404)) throw error;
      const unavailable = error.code === 404 ? "absent" : "forbidden";
      if (unavailable === "forbidden" && this.#unavailable !== unavailable)
        logger.warn({ resource: this.#kind.plural, error: error.message }, "cannot list; going on without");
      this.#unavailable = unavailable;
      // Losing permission to list says nothing about the objects, so the cached ones are kept.
      return { items: unavailable === "absent" ? [] : this.list() };
    }
  }

  async #run(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted; ) {
      const startedAt = performance.now();
      try {
        if (!this.#resourceVersion) await this.sync();
        await this.#watch(signal);
      } catch (error) {
        // The watch may have fallen too far behind (410), or the server may have lost its history.
        this.#resourceVersion = undefined;
        const expected = hasCode(error, 410) || (this.#options.optional && hasCode(error, 404));
        if (!signal.aborted && !expected) this.#noteOutage(messageOf(error));
      }
      failures = performance.now() - startedAt > HEALTHY_WATCH_MS ? 0 : failures + 1;
      await sleep(backoffMs(failures, MAX_BACKOFF_MS), undefined, { signal }).catch(() => {});
    }
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const onOpen = (): void => {
      this.#outage = undefined;
    };
    if (!this.#resourceVersion) return onOpen();
    const events = this.#client.watch(this.#kind, this.#scope, this.#resourceVersion, signal, onOpen);
    for await (const { type, object } of events) {
      this.#resourceVersion = object.metadata.resourceVersion;
      if (type === "BOOKMARK" || !this.#isNewer(object)) continue;
      const kept = this.#trim(object);
      if (type === "DELETED") this.#objects.delete(keyOf(kept.metadata));
      else this.#objects.set(keyOf(kept.metadata), kept);
      this.#options.onUpdate([kept]);
    }
  }

  #noteOutage(error: string): void {
    if (error !== this.#outage?.error)
      this.#options.logger.warn({ resource: this.#kind.plural, error }, "cannot watch; retrying");
    this.#outage = { since: this.#outage?.since ?? Date.now(), error };
  }

  /** False if the cache is already at or past this version, as it is after `wrote`. */
  #isNewer({ metadata }: T): boolean {
    const cached = this.get(metadata);
    return !cached || isLater(metadata.resourceVersion, cached.metadata.resourceVersion);
  }

  #trim(object: T): T {
    return this.#options.trim?.(object) ?? object;
  }
}

/** The versions of one kind are decimal integers that only grow. */
function isLater(version = "", than = ""): boolean {
  return version.length === than.length ? version > than : version.length > than.length;
}
