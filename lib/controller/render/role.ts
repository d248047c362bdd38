import { INFERENCE_POOL } from "../../cluster/api/kinds.ts";
import { pickerName } from "../../cluster/api/names.ts";
import { INFERENCE_MODEL_REWRITE, INFERENCE_OBJECTIVE } from "../../cluster/api/objectives.ts";
import { groupOf, LEASE, POD, type Role } from "../../cluster/kube/objects.ts";

const FOLLOW = ["list", "watch"];

/** All that `serve` asks of the API server, and no more. */
export function pickerRules(pool: string, replicas: number): Role["rules"] {
  const leases = { apiGroups: [groupOf(LEASE)], resources: [LEASE.plural] };
  const election = [
    // RBAC cannot limit `create` to a name.
    { ...leases, verbs: ["create"] },
    { ...leases, resourceNames: [pickerName(pool)], verbs: ["get", "update"] },
  ];
  return [
    { apiGroups: [""], resources: [POD.plural], verbs: FOLLOW },
    {
      apiGroups: [groupOf(INFERENCE_POOL)],
      resources: [INFERENCE_POOL.plural],
      resourceNames: [pool],
      verbs: FOLLOW,
    },
    {
      apiGroups: [groupOf(INFERENCE_OBJECTIVE)],
      resources: [INFERENCE_OBJECTIVE.plural, INFERENCE_MODEL_REWRITE.plural],
      verbs: FOLLOW,
    },
    ...(replicas > 1 ? election : []),
  ];
}
