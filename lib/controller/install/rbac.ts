// Every permission that `watch` uses. `install` and the chart grant exactly these.
import { CNE_INSTANCE, F5EPP_KIND, INFERENCE_POOL } from "../../cluster/api/kinds.ts";
import { ATTACHMENT_KINDS, LLM_D_ATTACHMENT_KINDS } from "../../cluster/api/objectives.ts";
import { ELECTION_VERBS } from "../../cluster/kube/lease.ts";
import {
  CONFIG_MAP,
  CRD,
  crdNameOf,
  DEPLOYMENT,
  EVENT,
  groupOf,
  type Kind,
  LEASE,
  POD,
  ROLE,
  ROLE_BINDING,
  type Role,
  SERVICE,
  SERVICE_ACCOUNT,
} from "../../cluster/kube/objects.ts";
import { NETWORK_FUNCTION, NETWORK_FUNCTION_SET } from "../network-functions/kinds.ts";
import type { ControllerName } from "../reconcile/choices.ts";

type Rules = Role["rules"];

/** The Lease of `watch --leader-elect`, in the controller's own namespace. */
export const CONTROLLER_LEASE = "kubectl-epp-controller";

export interface RbacRules {
  /** Needed across the cluster, even by a controller of a few namespaces. All are read-only. */
  cluster: Rules;
  /** Needed in each namespace that is watched. */
  watched: Rules;
  /** Needed in the controller's own namespace, for --leader-elect. */
  election: Rules;
}

const FOLLOW = ["list", "watch"];
const READ = ["get", ...FOLLOW];

/** The kinds share an API group. */
function allow(verbs: readonly string[], kinds: readonly Kind[], subresources = [""]): Rules[number] {
  const resources = kinds.flatMap(({ plural }) => subresources.map((suffix) => plural + suffix));
  return { apiGroups: [...new Set(kinds.map(groupOf))], resources, verbs: [...verbs] };
}

/** `update` on finalizers is what lets a child block its owner's deletion. */
const OWNER_SUBRESOURCES = ["/status", "/finalizers"];
/** An apply that creates needs both `create` and `patch`; changing a child's owner needs `delete`. */
const MANAGE = [...READ, "create", "patch", "delete"];

const RBAC: Record<ControllerName, Omit<RbacRules, "election">> = {
  f5epp: {
    cluster: [
      { ...allow(READ, [CRD]), resourceNames: [crdNameOf(F5EPP_KIND)] },
      allow(FOLLOW, [CNE_INSTANCE]),
    ],
    watched: [
      allow(READ, [F5EPP_KIND]),
      allow(["update"], [F5EPP_KIND], OWNER_SUBRESOURCES),
      allow(READ, [INFERENCE_POOL]),
      allow(FOLLOW, ATTACHMENT_KINDS),
      allow(["update"], ATTACHMENT_KINDS, ["/status"]),
      allow(FOLLOW, LLM_D_ATTACHMENT_KINDS),
      allow(["update"], LLM_D_ATTACHMENT_KINDS, ["/status"]),
      allow(MANAGE, [SERVICE_ACCOUNT, CONFIG_MAP, SERVICE]),
      allow(MANAGE, [ROLE, ROLE_BINDING]),
      allow(MANAGE, [DEPLOYMENT]),
      // The controller uses neither of these, but it can grant a picker only what it holds itself.
      allow(FOLLOW, [POD]),
      allow([...ELECTION_VERBS, "delete"], [LEASE]),
    ],
  },
  networkfunctionreplicaset: {
    cluster: [],
    watched: [
      allow(READ, [NETWORK_FUNCTION_SET]),
      allow(["update"], [NETWORK_FUNCTION_SET], OWNER_SUBRESOURCES),
      allow([...FOLLOW, "create", "delete"], [NETWORK_FUNCTION]),
    ],
  },
};

export function rbacFor(controllers: readonly ControllerName[]): RbacRules {
  return {
    cluster: controllers.flatMap((name) => RBAC[name].cluster),
    watched: [...controllers.flatMap((name) => RBAC[name].watched), allow(["create"], [EVENT])],
    election: [
      allow(["create"], [LEASE]),
      { ...allow(["get", "update"], [LEASE]), resourceNames: [CONTROLLER_LEASE] },
    ],
  };
}
