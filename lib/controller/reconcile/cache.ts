import type { KubeClient, ListScope, Ref } from "../../cluster/kube/client.ts";
import { Informer, type InformerOptions } from "../../cluster/kube/informer.ts";
import { type Kind, type KubeObject, keyOf } from "../../cluster/kube/objects.ts";
import type { Logger } from "../../core/log.ts";

export interface CachesOptions {
  /** Undefined means every namespace. */
  namespaces: readonly string[] | undefined;
  logger: Logger;
  /** Gets the key of each group in which an object came, changed or went. */
  onChange(key: string): void;
}

export interface WatchOptions<T>
  extends Pick<InformerOptions<T>, "optional" | "trim">,
    Omit<ListScope, "namespace"> {
  /** The name of the group, within the object's namespace, that it is reconciled with. */
  groupOf(object: T): string | undefined;
}

/** Several kinds in several namespaces, with their objects grouped into units of work. */
export class Caches {
  readonly #client: KubeClient;
  readonly #options: CachesOptions;
  readonly #informers = new Map<Kind, Map<string | undefined, Informer<KubeObject>>>();
  readonly #groups = new Map<Kind, Groups>();

  constructor(client: KubeClient, options: CachesOptions) {
    this.#client = client;
    this.#options = options;
  }

  follow<T extends KubeObject>(
    kind: Kind<T>,
    { groupOf, optional, trim, ...selectors }: WatchOptions<T>,
  ): void {
    const { namespaces = [undefined], logger, onChange } = this.#options;
    const groups = new Groups(groupOf as WatchOptions<KubeObject>["groupOf"]);
    const onUpdate = (changed: T[]): void => {
      for (const { metadata } of changed) groups.place(metadata, this.get(kind, metadata)).forEach(onChange);
    };
    const informerIn = (namespace: string | undefined): Informer<KubeObject> =>
      new Informer<T>(this.#client, kind, { ...selectors, namespace }, { logger, onUpdate, optional, trim });
    this.#groups.set(kind, groups);
    this.#informers.set(kind, new Map(namespaces.map((namespace) => [namespace, informerIn(namespace)])));
  }

  get synced(): boolean {
    return this.#all().every(({ synced }) => synced);
  }

  /** The plurals of the kinds that are not being kept current. */
  get stale(): string[] {
    return [...this.#informers]
      .filter(([, informers]) => informers.values().some(({ synced, outage }) => !synced || outage))
      .map(([{ plural }]) => plural);
  }

  /** Throws if a first list fails. */
  async sync(): Promise<void> {
    for (const informer of this.#all()) await informer.sync();
  }

  start(signal: AbortSignal): void {
    for (const informer of this.#all()) informer.start(signal);
  }

  get<T extends KubeObject>(kind: Kind<T>, ref: Ref): T | undefined {
    return this.#informer(kind, ref.namespace)?.get(ref) as T | undefined;
  }

  list<T extends KubeObject>(kind: Kind<T>): T[] {
    return [...(this.#informers.get(kind)?.values() ?? [])].flatMap((informer) => informer.list() as T[]);
  }

  inGroup<T extends KubeObject>(kind: Kind<T>, key: string): T[] {
    return (this.#groups.get(kind)?.members(key) ?? []).flatMap((ref) => this.get(kind, ref) ?? []);
  }

  isForbidden(kind: Kind, namespace: string | undefined): boolean {
    return this.#informer(kind, namespace)?.unavailable === "forbidden";
  }

  /** Caches the controller's own write without enqueueing a reconcile for it. */
  wrote(kind: Kind, object: KubeObject): void {
    this.#informer(kind, object.metadata.namespace)?.wrote(object);
    this.#groups.get(kind)?.place(object.metadata, this.get(kind, object.metadata));
  }

  #informer(kind: Kind, namespace: string | undefined): Informer<KubeObject> | undefined {
    return this.#informers.get(kind)?.get(this.#options.namespaces ? namespace : undefined);
  }

  #all(): Informer<KubeObject>[] {
    return [...this.#informers.values()].flatMap((informers) => [...informers.values()]);
  }
}

/** Which objects of one kind belong to which key. An edit may move an object from one to another. */
class Groups {
  readonly #groupOf: WatchOptions<KubeObject>["groupOf"];
  readonly #members = new Map<string, Map<string, Ref>>();
  readonly #keys = new Map<string, string>();

  constructor(groupOf: WatchOptions<KubeObject>["groupOf"]) {
    this.#groupOf = groupOf;
  }

  members(key: string): Ref[] {
    return [...(this.#members.get(key)?.values() ?? [])];
  }

  /** Returns the keys that the object left and joined. */
  place({ namespace, name }: Ref, object: KubeObject | undefined): string[] {
    const id = keyOf({ namespace, name });
    const left = this.#keys.get(id);
    const group = object && this.#groupOf(object);
    const joined = group === undefined ? undefined : keyOf({ namespace, name: group });
    if (left !== undefined && left !== joined) {
      this.#keys.delete(id);
      const members = this.#members.get(left);
      if (members?.delete(id) && members.size === 0) this.#members.delete(left);
    }
    if (joined !== undefined) {
      this.#keys.set(id, joined);
      this.#members.getOrInsertComputed(joined, () => new Map()).set(id, { namespace, name });
    }
    return [...new Set([left, joined])].filter((key) => key !== undefined);
  }
}
