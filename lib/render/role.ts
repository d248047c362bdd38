import { INFERENCE_POOL } from "../api/kinds.ts";
import { pickerName } from "../api/names.ts";
import { groupOf, POD, type Role } from "../kube/objects.ts";

const FOLLOW = ["list", "watch"];

/** All that `serve` asks of the API server, and no more. */
export function pickerRules(pool: string, replicas: number): Role["rules"] {
  const leases = { apiGroups: ["coordination.k8s.io"], resources: ["leases"] };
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
      apiGroups: ["inference.networking.x-k8s.io"],
      resources: ["inferenceobjectives", "inferencemodelrewrites"],
      verbs: FOLLOW,
    },
    ...(replicas > 1 ? election : []),
  ];
}
