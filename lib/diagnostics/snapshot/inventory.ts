import type { Ref } from "../../cluster/kube/client.ts";
import { CONFIG_MAP, groupOf, type Kind, type KubeObject, keyOf } from "../../cluster/kube/objects.ts";
import type { Read } from "../../core/read.ts";
import type { Path, Problem } from "../../core/schema/problem.ts";
import type { ConfigMaps } from "../workload/environment.ts";

/** The objects of one kind that could be had. */
export interface Listing {
  items: readonly KubeObject[];
  /** The cluster has no such kind. */
  kindMissing?: boolean;
  /** Why there may be more than `items`. */
  gap?: string;
  /** Namespaces that were listed in full despite the gap. */
  complete?: readonly string[];
}

/** A manifest that the API server would refuse. It is in no listing. */
export interface Rejected {
  object: KubeObject;
  problems: readonly Problem[];
}

/** Objects from a cluster, a cache, files or a bundle. */
export interface Inventory {
  source: "cluster" | "files";
  /** By the name of the kind. One that is left out was not read. */
  listings: Readonly<Record<string, Listing>>;
  /** The one that was asked about, if the cluster was not read whole. */
  namespace?: string;
  rejected?: readonly Rejected[];
  /** Objects from files that are checked by themselves, and belong to no pool. */
  standalone?: readonly KubeObject[];
  /** For objects from files: `file:line:column` of a field. */
  locate?(object: KubeObject, path: Path): string | undefined;
}

/** The reason of every read that failed only because files never hold a whole cluster. */
const NOT_IN_FILES = "not in the files";

/** Sorts objects by kind. From a cluster they are taken as all that exists; from files, as only a part. */
export function inventoryOf(
  source: Inventory["source"],
  kinds: readonly Kind[],
  objects: readonly KubeObject[],
): Inventory {
  const byKind = Map.groupBy(objects, ({ kind }) => kind);
  const listings = kinds.map((kind): [string, Listing] => {
    const items = (byKind.get(kind.kind) ?? []).filter((object) => groupOf(object) === groupOf(kind));
    return [kind.kind, source === "files" ? { items, gap: NOT_IN_FILES } : { items }];
  });
  return { source, listings: Object.fromEntries(listings) };
}

export function found<T>(object: T): Read<T, never> {
  return { state: "found", object };
}

export function unreadable(reason: string): Read<never, never> {
  return { state: "unreadable", reason };
}

export function objectOf<T>(read: { state: string; object?: T } | undefined): T | undefined {
  return read?.object;
}

export function itemsOf<T>(read: Read<readonly T[]>): readonly T[] {
  return objectOf(read) ?? [];
}

export function mapRead<T, U>(read: Read<T>, change: (object: T) => U): Read<U> {
  return read.state === "found" ? found(change(read.object)) : read;
}

export function configMapsIn(catalog: Catalog, namespace: string): ConfigMaps {
  return (name) => objectOf(catalog.get(CONFIG_MAP, { namespace, name }))?.data;
}

/** A way to look objects up. `keys` is called once for each object, on first use. */
export interface Index<T extends KubeObject> {
  kind: Kind<T>;
  keys(object: T): readonly string[];
}

/** Constant-time lookups in an inventory, which say "missing" only where the listing was whole. */
export class Catalog {
  readonly #inventory: Inventory;
  readonly #indexes = new Map<object, Map<string, KubeObject[]>>();

  constructor(inventory: Inventory) {
    this.#inventory = inventory;
  }

  get<T extends KubeObject>(kind: Kind<T>, ref: Ref): Read<T> {
    const [object] = this.#bucket(kind, { kind, keys: ({ metadata }) => [keyOf(metadata)] }, keyOf(ref));
    return object ? found(object) : this.#absent(kind, ref.namespace, ref.name);
  }

  /** The objects that `index` has under `key`. Name a namespace if matches elsewhere cannot matter. */
  lookUp<T extends KubeObject>(index: Index<T>, key: string, namespace?: string): Read<readonly T[]> {
    return this.matches(index.kind, this.byIndex(index, key), namespace);
  }

  byIndex<T extends KubeObject>(index: Index<T>, key: string): readonly T[] {
    return this.#bucket(index, index, key);
  }

  all<T extends KubeObject>(kind: Kind<T>): Read<readonly T[]> {
    return this.matches(kind, this.#listing(kind).items as readonly T[]);
  }

  /** The result of a search among a kind: finding nothing in a partial listing proves nothing. */
  matches<T>(kind: Kind, items: readonly T[], namespace?: string): Read<readonly T[]> {
    if (items.length > 0) return found(items);
    const absent = this.#absent(kind, namespace);
    return absent.state === "missing" && !absent.kindMissing ? found(items) : absent;
  }

  #absent(kind: Kind, namespace = "", name?: string): Read<never> {
    const { gap, complete, kindMissing = false } = this.#listing(kind);
    if (gap === NOT_IN_FILES)
      return unreadable(
        name ? `${kind.kind} ${name} is not in the files` : `the files hold no matching ${kind.kind}`,
      );
    return gap && !complete?.includes(namespace) ? unreadable(gap) : { state: "missing", kindMissing };
  }

  #listing({ kind, plural }: Kind): Listing {
    return this.#inventory.listings[kind] ?? { items: [], gap: `${plural} were not read` };
  }

  #bucket<T extends KubeObject>(id: object, { kind, keys }: Index<T>, key: string): readonly T[] {
    const buckets = this.#indexes.getOrInsertComputed(id, () => {
      const built = new Map<string, KubeObject[]>();
      for (const object of this.#listing(kind).items)
        for (const each of new Set(keys(object as T))) built.getOrInsert(each, []).push(object);
      return built;
    });
    return (buckets.get(key) ?? []) as T[];
  }
}
