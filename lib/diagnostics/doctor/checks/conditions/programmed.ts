import { F5EPP_KIND } from "../../../../cluster/api/kinds.ts";
import { MANAGED_BY, MANAGER } from "../../../../cluster/api/names.ts";
import { CONFIG_MAP, controllerOf, type KubeObject } from "../../../../cluster/kube/objects.ts";
import { childName } from "../../../../controller/render/children.ts";
import { excerpt, some } from "../../../../core/words.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { LOG_NOT_READ, pickerLog } from "../../../snapshot/picker-pods.ts";
import { isReady } from "../../../snapshot/servers.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, SKIP, unknown } from "../../check.ts";
import { byHand, commentedOut, kubectl, kubectlEpp, on, type Shell, sh } from "../../shell.ts";
import { conditionOf } from "./accepted.ts";

/** How the API server words a refusal. In a log its quotes may be escaped. */
const DENIAL =
  /User \\*"system:serviceaccount:([\w.-]+):([\w.-]+)\\*" cannot (\w+) resource \\*"([\w./-]+)\\*" in API group \\*"([\w.-]*)\\*"( at the cluster scope)?/;

/** Grants what a refusal names, in a Role of its own, which no controller will put back. */
function grant(refusal: string, namespace: string): { right: string; fix: Shell[] } | undefined {
  const [, home, account = "", verb = "", resource = "", group, isClusterWide] = DENIAL.exec(refusal) ?? [];
  if (!home) return undefined;
  const [plural, subresource] = resource.split("/");
  const qualified = `${plural}${group ? `.${group}` : ""}${subresource ? `/${subresource}` : ""}`;
  const verbs = ["get", "list", "watch"].includes(verb) ? "get,list,watch" : verb;
  const name = `${account}-${verb}-${plural}`;
  const [create, role] = isClusterWide ? [kubectl(), "clusterrole"] : [kubectl(namespace), "role"];
  return {
    right: `${verb} ${qualified}`,
    fix: [
      sh`${create} create ${role} ${name} --verb=${verbs} --resource=${qualified}`,
      sh`${create} create ${role}binding ${name} --${role}=${name} --serviceaccount=${`${home}:${account}`}`,
    ],
  };
}

/** Without the ConfigMap that a configMapRef replaces. */
function expectedChildren({ children, spec }: PickerSnapshot): PickerSnapshot["children"] {
  return new Map([...children].filter(([kind]) => kind !== CONFIG_MAP || !spec.eppConfig?.configMapRef));
}

function isForeign(object: KubeObject, { vendor, source }: PickerSnapshot): boolean {
  const owner = controllerOf(object) ?? object.metadata.ownerReferences?.[0];
  if (owner) return owner.kind !== F5EPP_KIND.kind;
  const manager = object.metadata.labels?.[MANAGED_BY];
  // How F5's controller marks its own is not known.
  return vendor === "kubectl-epp" || source === "files" ? manager !== MANAGER : manager === "Helm";
}

export const namesFree: Check = {
  code: "EPP120",
  severity: "error",
  claim: "Nothing else has the name of one of the picker's objects",
  explanation:
    "The picker's objects are named <pool>-epp and <pool>-epp-config, as are those of upstream's Helm chart. kubectl-epp never adopts or deletes an object that was not made for an F5EPP: it sets Programmed False until the name is free.",
  run(snapshot) {
    const { epp, source, vendor } = snapshot;
    if (conditionOf(epp, "Programmed")?.status === "True") return PASS;
    const reads = [...expectedChildren(snapshot).values()];
    const foreign = reads
      .flatMap((read) => objectOf(read) ?? [])
      .filter((object) => isForeign(object, snapshot));
    const [first] = foreign;
    if (!first) {
      const unread = reads.find(({ state }) => state === "unreadable");
      return source === "files" ? SKIP : unread ? unknown(unread) : PASS;
    }
    const manager = first.metadata.labels?.[MANAGED_BY];
    return {
      object: first,
      message: "Something else has the picker's names, so the picker cannot be created",
      evidence: foreign.map(({ kind, metadata }) => `${kind} ${metadata.name} was not made for an F5EPP`),
      cause: manager && `it is managed by ${manager}`,
      inferred: vendor === "f5",
      fix:
        source === "files"
          ? [byHand("Remove or rename them.")]
          : [
              byHand(
                "They may be serving this pool. To replace that picker with no outage, make a second pool with another name, and move the route to it.",
              ),
              byHand("Once nothing uses them:"),
              ...foreign.map((object) => commentedOut(on(object, "delete"))),
            ],
    };
  },
};

export const controllerAllowed: Check = {
  code: "EPP121",
  severity: "error",
  claim: "The controller may read the pool and write the picker's objects",
  explanation:
    "RBAC refused one of the controller's requests, and a condition says which. A controller can also grant a picker only rights that it holds itself. The fix grants the one right that was refused; installing the controller again restores them all.",
  run({ epp, namespace, source, vendor }) {
    if (source === "files" || !epp.status?.conditions?.length) return SKIP;
    const refused = epp.status.conditions.find(
      ({ status, message }) => status !== "True" && / cannot \w+ resource |RBAC permissions/.test(message),
    );
    if (!refused) return PASS;
    const granted = grant(refused.message, namespace);
    return {
      message: `The controller lacks permission${granted ? ` to ${granted.right}` : ""}, so the picker is not kept up to date`,
      evidence: [`${refused.type} is False: ${excerpt(refused.message)}`],
      fix: granted?.fix ?? [
        byHand(
          vendor === "f5"
            ? "Grant BNK's controller the rights that the message names."
            : 'Run "kubectl epp install" again, which restores the controller\'s rights.',
        ),
      ],
    };
  },
};

export const childrenExist: Check = {
  code: "EPP122",
  severity: "error",
  claim: "The picker's objects exist",
  explanation:
    "Programmed is True, yet the picker's Deployment, Service, ConfigMap, ServiceAccount, Role or RoleBinding is gone. A running controller puts a deleted one back within seconds, so this usually means that none is running.",
  causedBy: ["EPP10"],
  run(snapshot) {
    const { epp, spec, namespace, vendor } = snapshot;
    if (conditionOf(epp, "Programmed")?.status !== "True") return SKIP;
    const children = [...expectedChildren(snapshot)];
    const missing = children
      .filter(([, { state }]) => state === "missing")
      .map(([kind]) => `${kind.kind} ${childName(kind, spec.poolRef.name)}`);
    const unread = children.find(([, { state }]) => state === "unreadable");
    if (missing.length === 0) return unread ? unknown(unread[1]) : PASS;
    return {
      message: "Part of the picker was deleted and has not been put back",
      evidence: [`Programmed is True, but there is no ${some(missing, 6)}`],
      fix: [
        vendor === "f5"
          ? byHand("Check that BNK's controller is running, and read its log.")
          : sh`${kubectlEpp(namespace)} reconcile ${epp.metadata.name}`,
      ],
    };
  },
};

export const pickerAllowed: Check = {
  code: "EPP123",
  severity: "error",
  claim: "The picker may read what it needs",
  explanation:
    "A picker lists its pool, the pool's pods, and any objectives and rewrites. When its Role lacks one of them it never becomes ready, or crashes. The verb and resource are taken from the refusal in the log of a pod that is not ready.",
  causedBy: ["EPP122"],
  run({ pickerPods, namespace, source }) {
    if (source === "files") return SKIP;
    if (pickerPods.state !== "found") return unknown(pickerPods);
    const unready = itemsOf(pickerPods).filter(({ pod }) => !isReady(pod));
    for (const picker of unready) {
      const granted = grant(`${objectOf(pickerLog(picker))}\n${objectOf(picker.previousLog)}`, namespace);
      if (!granted) continue;
      return {
        message: `The picker lacks permission to ${granted.right}, so it does not start`,
        evidence: [`the log of ${picker.pod.metadata.name} has the API server's refusal`],
        fix: granted.fix,
      };
    }
    const unread = unready.map(pickerLog).find(({ state }) => state === "unreadable");
    if (unread === LOG_NOT_READ || pickerPods.object.length === 0) return SKIP;
    return unread ? unknown(unread) : PASS;
  },
};
