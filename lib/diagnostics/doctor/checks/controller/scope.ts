import { outOfScopeReason } from "../../../../controller/reconcile/scope.ts";
import { some } from "../../../../core/words.ts";
import { itemsOf } from "../../../snapshot/inventory.ts";
import { type Check, PASS, SKIP, specPath, unknown } from "../../check.ts";
import { patch } from "../../shell.ts";

export const namespaceListed: Check = {
  code: "EPP104",
  severity: "error",
  claim: "The namespace is in the CNEInstance's eppNamespaces",
  explanation:
    'Where a CNEInstance exists, only F5EPPs in the namespaces of its spec.eppNamespaces are reconciled. Unset or empty means none, and ["All"] means all. A patch replaces the whole list, so the fix repeats the existing entries. Any change restarts BNK\'s controller, which can take several minutes.',
  run({ cneInstances, namespace, vendor, namespacesInUse }) {
    if (cneInstances.state === "unreadable") return vendor === "kubectl-epp" ? SKIP : unknown(cneInstances);
    const instances = itemsOf(cneInstances);
    if (instances.length > 0 && !outOfScopeReason(instances, namespace)) return PASS;
    const instance = instances.find(({ spec }) => spec?.eppNamespaces?.length) ?? instances[0];
    if (!instance) return SKIP;
    const listed = instance.spec?.eppNamespaces ?? [];
    // One patch for them all: a second would undo the first.
    const covered = new Set(instances.flatMap(({ spec }) => spec?.eppNamespaces ?? []));
    const unlisted = namespacesInUse.filter((each) => !covered.has(each));
    return {
      object: instance,
      path: specPath("eppNamespaces"),
      message: `eppNamespaces leaves out ${some(unlisted)}, so the controller ignores F5EPPs there`,
      consequence: "The fix restarts BNK's controller; allow it several minutes.",
      evidence: [
        listed.length > 0
          ? `eppNamespaces is ${JSON.stringify(listed)}`
          : "eppNamespaces is empty, which means no namespace",
      ],
      cause: listed.some((entry) => /^(all|\*)$/i.test(entry)) ? 'the wildcard is spelled "All"' : undefined,
      fix: [patch(instance, { spec: { eppNamespaces: [...listed, ...unlisted] } })],
    };
  },
};
