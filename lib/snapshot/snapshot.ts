import { INFERENCE_POOL, type InferencePool, type StoredF5EPP } from "../api/kinds.ts";
import type { KubeClient, Ref } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";
import { DEPLOYMENT, type Deployment, type Kind, type KubeObject } from "../kube/objects.ts";
import { CHILD_KINDS, childName } from "../render/children.ts";

export type Read<T> =
  | { state: "found"; object: T }
  | { state: "missing"; kindMissing: boolean }
  | { state: "unreadable"; reason: string };

export type Reader = <T extends KubeObject>(kind: Kind<T>, ref: Ref) => Promise<Read<T>>;

/** What is known about one pool's picker. Everything that judges it reads this, and nothing else. */
export interface Snapshot {
  /** Every F5EPP that names the pool. Only one can have it. */
  claimants: readonly StoredF5EPP[];
  pool: Read<InferencePool>;
  /** Whatever bears the name of each child, whoever made it. */
  children: ReadonlyMap<Kind, Read<KubeObject>>;
}

export function poolOf({ metadata, spec }: StoredF5EPP): Ref {
  return { namespace: metadata.namespace, name: spec?.poolRef?.name ?? "" };
}

export async function gather(read: Reader, pool: Ref, claimants: readonly StoredF5EPP[]): Promise<Snapshot> {
  const readChild = async (kind: Kind): Promise<[Kind, Read<KubeObject>]> => [
    kind,
    await read(kind, { namespace: pool.namespace, name: childName(kind, pool.name) }),
  ];
  const [found, children] = await Promise.all([
    read(INFERENCE_POOL, pool),
    Promise.all(CHILD_KINDS.map(readChild)),
  ]);
  return { claimants, pool: found, children: new Map(children) };
}

export function deploymentOf({ children }: Snapshot): Deployment | undefined {
  const read = children.get(DEPLOYMENT);
  return read?.state === "found" ? (read.object as Deployment) : undefined;
}

/** Asks the API server. An outage is thrown: it says nothing about the object, and must not reach a status. */
export function liveReader(client: KubeClient): Reader {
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
