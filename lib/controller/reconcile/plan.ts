import { F5EPP_KIND, INFERENCE_POOL, type StoredF5EPP } from "../../cluster/api/kinds.ts";
import { MANAGED_BY, MANAGER } from "../../cluster/api/names.ts";
import type { ConditionType } from "../../cluster/api/status.ts";
import { missingKindMessage } from "../../cluster/kube/errors.ts";
import {
  type ConfigMap,
  controllerOf,
  DEPLOYMENT,
  groupOf,
  type Kind,
  type KubeObject,
} from "../../cluster/kube/objects.ts";
import { stillOwns } from "../../cluster/kube/ownership.ts";
import type { Read } from "../../core/read.ts";
import { formatProblem } from "../../core/schema/problem.ts";
import { DIGEST_ANNOTATION, type Rendered, type RenderOptions, renderF5EPP } from "../render/children.ts";
import { hasEarlierPods } from "./rollout.ts";
import { deploymentOf, type PoolSnapshot, poolOf } from "./snapshot.ts";
import { suppliedConfigFault } from "./supplied-config.ts";

/** The first condition that is False, and why. */
export interface Blocker {
  type: ConditionType;
  reason: string;
  message: string;
}

export type Write =
  | { verb: "apply"; kind: Kind; live: KubeObject | undefined; desired: KubeObject }
  | { verb: "delete"; kind: Kind; live: KubeObject };

/** A blocked plan has no writes, so whatever already runs is left alone. */
export type Plan = { blocker: Blocker } | { rendered: Rendered; writes: Write[] };

/** `supplied` is the ConfigMap that `configMapRef` names, if it names one. */
export function plan(
  epp: StoredF5EPP,
  snapshot: PoolSnapshot,
  options: RenderOptions,
  supplied?: Read<ConfigMap>,
): Plan {
  const rendered = renderF5EPP(epp, options);
  if (!rendered.ok)
    return blocked("Accepted", "InvalidSpec", rendered.problems.map(formatProblem).join("; "));
  const fault = supplied && suppliedConfigFault(rendered.value.epp.spec, supplied);
  return (
    unresolvedPool(epp, snapshot) ??
    (fault ? blocked("ResolvedRefs", fault.reason, fault.message) : planChildren(rendered.value, snapshot))
  );
}

function blocked(type: ConditionType, reason: string, message: string): Plan {
  return { blocker: { type, reason, message } };
}

function unresolvedPool(epp: StoredF5EPP, snapshot: PoolSnapshot): Plan | undefined {
  const { pool } = snapshot;
  const { namespace, name } = poolOf(epp);
  if (pool.state === "unreadable") return blocked("ResolvedRefs", "PoolUnreadable", pool.reason);
  if (pool.state === "missing") {
    return pool.kindMissing
      ? blocked("ResolvedRefs", "PoolCRDMissing", missingKindMessage(INFERENCE_POOL))
      : blocked(
          "ResolvedRefs",
          "PoolNotFound",
          `namespace ${namespace} has no InferencePool ${name}; create it`,
        );
  }
  const holder = holderOf(snapshot)?.metadata.name;
  if (holder === epp.metadata.name) return undefined;
  return blocked(
    "ResolvedRefs",
    "PoolAlreadyBound",
    `InferencePool ${name} belongs to F5EPP ${holder}; delete one of the two`,
  );
}

/**
 * The oldest claimant. Timestamps count whole seconds, so a tie goes to whoever is already serving, then
 * to one that has been reconciled, and among untouched ones to the first that was stored.
 */
function holderOf(snapshot: PoolSnapshot): StoredF5EPP | undefined {
  const deployment = deploymentOf(snapshot);
  const incumbent = deployment && controllerOf(deployment)?.uid;
  const rank = ({ metadata, status }: StoredF5EPP): string => {
    const stored = status ? "0" : (metadata.resourceVersion ?? "").padStart(20, "0");
    return `${metadata.creationTimestamp} ${metadata.uid === incumbent ? 0 : 1} ${stored} ${metadata.name}`;
  };
  return snapshot.claimants
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .sort((a, b) => (rank(a) < rank(b) ? -1 : 1))[0];
}

function planChildren(rendered: Rendered, snapshot: PoolSnapshot): Plan {
  const applies: Write[] = [];
  const deletes: Write[] = [];
  for (const [kind, read] of snapshot.children) {
    if (read.state === "unreadable") return blocked("Programmed", "ChildUnreadable", read.reason);
    const live = read.state === "found" ? read.object : undefined;
    const desired = rendered.children.find((child) => child.kind === kind.kind);
    if (!desired) {
      // The generated ConfigMap, once the user supplies another.
      if (live && isOurs(live) && live.metadata.name !== rendered.refs?.configMap)
        deletes.push({ verb: "delete", kind, live });
    } else if (live && !isOurs(live)) {
      const message = `${kind.kind} ${live.metadata.name} exists and was not made for an F5EPP; rename or delete it`;
      return blocked("Programmed", "NameConflict", message);
    } else if (!live || !isCurrent(live, desired)) {
      applies.push({ verb: "apply", kind, live, desired });
    }
  }
  // A pod of the earlier template needs its ConfigMap for as long as it runs.
  const deployment = deploymentOf(snapshot);
  const isRolling =
    deployment && (applies.some(({ kind }) => kind === DEPLOYMENT) || hasEarlierPods(deployment));
  return { rendered, writes: isRolling ? applies : [...applies, ...deletes] };
}

/** A child of this F5EPP or of the pool's previous one, or one of ours that was orphaned. */
function isOurs(live: KubeObject): boolean {
  const owner = controllerOf(live);
  if (!owner) return live.metadata.labels?.[MANAGED_BY] === MANAGER;
  return owner.kind === F5EPP_KIND.kind && groupOf(owner) === groupOf(F5EPP_KIND);
}

function isCurrent(live: KubeObject, desired: KubeObject): boolean {
  const digestOf = ({ metadata }: KubeObject): string | undefined =>
    metadata.annotations?.[DIGEST_ANNOTATION];
  return digestOf(live) === digestOf(desired) && stillOwns(MANAGER, live, desired);
}
