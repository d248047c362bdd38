import { INFERENCE_POOL, type InferencePool, type StoredF5EPP } from "../../cluster/api/kinds.ts";
import type { KubeClient, Ref } from "../../cluster/kube/client.ts";
import { hasCode } from "../../cluster/kube/errors.ts";
import { DEPLOYMENT, type Deployment, type Kind, type KubeObject } from "../../cluster/kube/objects.ts";
import type { Read } from "../../core/read.ts";
import { CHILD_KINDS, childName } from "../render/children.ts";

export type ObjectReader = <T extends KubeObject>(kind: Kind<T>, ref: Ref) => Promise<Read<T>>;

/** What is known about one pool's picker. Everything that judges it reads this, and nothing else. */
export interface PoolSnapshot {
  /** Every F5EPP that names the pool. Only one can have it. */
  claimants: readonly StoredF5EPP[];
  pool: Read<InferencePool>;
  /** Whatever bears the name of each child, whoever made it. */
  children: ReadonlyMap<Kind, Read<KubeObject>>;
}

export function poolOf({ metadata, spec }: StoredF5EPP): Ref {
  return { namespace: metadata.namespace, name: spec?.poolRef?.name ?? "" };
}

function partsOf(pool: Ref): [Kind, Ref][] {
  const children = CHILD_KINDS.map((kind): [Kind, Ref] => [
    kind,
    { ...pool, name: childName(kind, pool.name) },
  ]);
  return [[INFERENCE_POOL, pool], ...children];
}

/** The controller and doctor both judge what this returns, so they cannot disagree. */
export function poolSnapshot(
  get: (kind: Kind, ref: Ref) => Read<KubeObject>,
  pool: Ref,
  claimants: readonly StoredF5EPP[],
): PoolSnapshot {
  const [first, ...children] = partsOf(pool).map(([kind, ref]) => [kind, get(kind, ref)] as const);
  return { claimants, pool: first?.[1] as Read<InferencePool>, children: new Map(children) };
}

export async function readPoolSnapshot(
  read: ObjectReader,
  pool: Ref,
  claimants: readonly StoredF5EPP[],
): Promise<PoolSnapshot> {
  const reads = new Map(
    await Promise.all(partsOf(pool).map(async ([kind, ref]) => [kind, await read(kind, ref)] as const)),
  );
  return poolSnapshot((kind) => reads.get(kind) as Read<KubeObject>, pool, claimants);
}

export function deploymentOf({ children }: PoolSnapshot): Deployment | undefined {
  const read = children.get(DEPLOYMENT);
  return read?.state === "found" ? (read.object as Deployment) : undefined;
}

/** Asks the API server. An outage is thrown: it says nothing about the object, and must not reach a status. */
export function liveReader(client: KubeClient): ObjectReader {
  return async (kind, ref) => {
    try {
      return { state: "found", object: await client.get(kind, ref) };
    } catch (error) {
      if (hasCode(error, 404)) return { state: "missing", kindMissing: error.kindMissing };
      if (hasCode(error, 403)) return { state: "unreadable", reason: error.message };
      throw error;
    }
  };
}
