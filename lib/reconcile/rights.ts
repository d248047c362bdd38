// Every right that `watch` uses. `install` and the chart grant exactly these.
import { CNE_INSTANCE, F5EPP_KIND, INFERENCE_POOL } from "../api/kinds.ts";
import { ATTACHMENT_KINDS } from "../api/objectives.ts";
import { ELECTION_VERBS } from "../kube/lease.ts";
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
} from "../kube/objects.ts";
import { NETWORK_FUNCTION, NETWORK_FUNCTION_SET } from "../loom/kinds.ts";
import type { ControllerName } from "./choices.ts";

type Rules = Role["rules"];

/** The Lease of `watch --leader-elect`, in the controller's own namespace. */
export const CONTROLLER_LEASE = "kubectl-epp-controller";

export interface Rights {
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

const RIGHTS: Record<ControllerName, Omit<Rights, "election">> = {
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
      allow(MANAGE, [SERVICE_ACCOUNT, CONFIG_MAP, SERVICE]),
      allow(MANAGE, [ROLE, ROLE_BINDING]),
      allow(MANAGE, [DEPLOYMENT]),
      // The controller uses neither of these, but it can grant a picker only what it holds itself.
      allow(FOLLOW, [POD]),
      allow(ELECTION_VERBS, [LEASE]),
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

export function rightsOf(controllers: readonly ControllerName[]): Rights {
  return {
    cluster: controllers.flatMap((name) => RIGHTS[name].cluster),
    watched: [...controllers.flatMap((name) => RIGHTS[name].watched), allow(["create"], [EVENT])],
    election: [
      allow(["create"], [LEASE]),
      { ...allow(["get", "update"], [LEASE]), resourceNames: [CONTROLLER_LEASE] },
    ],
  };
}
