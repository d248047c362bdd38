import { INFERENCE_POOL } from "../../cluster/api/kinds.ts";
import { pickerName } from "../../cluster/api/names.ts";
import { ATTACHMENT_KINDS, LLM_D_ATTACHMENT_KINDS } from "../../cluster/api/objectives.ts";
import type { Kind } from "../../cluster/kube/objects.ts";
import { groupOf, LEASE, POD, type Role } from "../../cluster/kube/objects.ts";

const FOLLOW = ["list", "watch"];

/** The part of an RBAC rule that names these kinds, which must share an API group. */
function resourcesOf(...kinds: Kind[]): { apiGroups: string[]; resources: string[] } {
  return { apiGroups: [...new Set(kinds.map(groupOf))], resources: kinds.map(({ plural }) => plural) };
}

/** All that `serve` asks of the API server, and no more. */
export function pickerRules(pool: string, replicas: number): Role["rules"] {
  const election = [
    // RBAC cannot limit `create` to a name.
    { ...resourcesOf(LEASE), verbs: ["create"] },
    // `delete` lets it give an owner to a Lease that has none.
    { ...resourcesOf(LEASE), resourceNames: [pickerName(pool)], verbs: ["get", "update", "delete"] },
  ];
  return [
    { ...resourcesOf(POD), verbs: FOLLOW },
    { ...resourcesOf(INFERENCE_POOL), resourceNames: [pool], verbs: FOLLOW },
    { ...resourcesOf(...ATTACHMENT_KINDS), verbs: FOLLOW },
    { ...resourcesOf(...LLM_D_ATTACHMENT_KINDS), verbs: FOLLOW },
    ...(replicas > 1 ? election : []),
  ];
}
