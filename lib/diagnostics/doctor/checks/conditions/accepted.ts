import type { StoredF5EPP } from "../../../../cluster/api/kinds.ts";
import type { ConditionType, F5EPPCondition } from "../../../../cluster/api/status.ts";
import { controllerOf } from "../../../../cluster/kube/objects.ts";
import { renderF5EPP } from "../../../../controller/render/children.ts";
import { RENDER_FLAGS } from "../../../../controller/render/options.ts";
import { formatPath, formatProblem, nearest, type Problem } from "../../../../core/schema/problem.ts";
import { DEFAULT_PICKER_IMAGE } from "../../../../core/version.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, SKIP, specPath, unknown } from "../../check.ts";
import { byHand, commentedOut, kubectlEpp, on, sh } from "../../shell.ts";

export function conditionOf({ status }: StoredF5EPP, type: ConditionType): F5EPPCondition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

function specProblems({ epp, problems, vendor }: PickerSnapshot): readonly Problem[] {
  const accepted = conditionOf(epp, "Accepted");
  const isCurrent = (accepted?.observedGeneration ?? epp.metadata.generation) === epp.metadata.generation;
  // The controller has the last word, and a later BNK may know more fields.
  if (accepted?.status === "True" && isCurrent) return [];
  if (problems.length > 0 || vendor === "f5") return problems;
  // Only the controller's own refusal shows that it was not told to allow them.
  const allowPrivilegedPods = !accepted?.message.includes(RENDER_FLAGS.allowPrivilegedPods);
  const rendered = renderF5EPP(epp, { pickerImage: DEFAULT_PICKER_IMAGE, allowPrivilegedPods });
  // The override has checks of its own.
  return rendered.ok ? [] : rendered.problems.filter(({ path }) => path[1] !== "eppConfig");
}

export const specValid: Check = {
  code: "EPP110",
  severity: "error",
  claim: "The spec is valid",
  explanation:
    "The API server refuses most invalid specs. The rest, such as a podTemplate that removes a reserved field, make Accepted False, and a picker that already runs is left as it was. No other check is made until the spec is valid. `kubectl epp explain spec.FIELD` describes each field.",
  run: (snapshot) =>
    specProblems(snapshot).map((problem) => ({
      path: problem.path,
      message: "The spec is invalid, so it is not applied",
      evidence: [formatProblem(problem)],
      fix: [
        byHand(`Correct ${formatPath(problem.path) || "the spec"}.`),
        ...(snapshot.source === "cluster" ? [on(snapshot.epp, "edit")] : []),
      ],
    })),
};

export const poolExists: Check = {
  code: "EPP111",
  severity: "error",
  claim: "The InferencePool exists",
  explanation:
    "spec.poolRef must name an InferencePool in the F5EPP's own namespace; until it does, ResolvedRefs is False. poolRef cannot be changed, so an F5EPP with the wrong name must be made anew. In files an absent pool is only reported when another there has nearly its name.",
  causedBy: ["EPP102"],
  run({ pool, spec, namespace, epp, unclaimedPools }) {
    if (pool.state === "found") return PASS;
    const { name } = spec.poolRef;
    const meant = nearest(name, unclaimedPools());
    if (pool.state === "unreadable" && !meant) return unknown(pool);
    const isKnown = pool.state === "missing";
    return {
      severity: isKnown ? "error" : "warning",
      path: specPath("poolRef.name"),
      message: `InferencePool ${name} ${isKnown ? "does not exist" : "is not in the files"}, so the picker has nothing to serve`,
      evidence: [`spec.poolRef.name is ${name}, in namespace ${namespace}`],
      cause: meant && `InferencePool ${meant} has no F5EPP; the name is probably mistyped`,
      fix: meant
        ? [
            byHand(
              `poolRef cannot be changed once applied. Set it to ${meant} in the manifest, and create the F5EPP anew.`,
            ),
            // It may be the only copy of the spec, and its picker still runs if the pool went later.
            ...(isKnown ? [commentedOut(on(epp, "delete"))] : []),
          ]
        : [
            byHand(
              "Set WORKLOAD to the model servers, as deployment/NAME, and apply the InferencePool that this prints:",
            ),
            sh`${kubectlEpp(namespace)} create --from "\${WORKLOAD:?}" --pool ${name} --dry-run -o yaml`,
          ],
    };
  },
};

export const poolFree: Check = {
  code: "EPP112",
  severity: "error",
  claim: "No other F5EPP has the pool",
  explanation:
    "A pool has one F5EPP. A second gets ResolvedRefs False and no picker, and its settings do nothing. No other check is made on it, because the running picker is the other one's.",
  run({ claimants, epp, deployment, spec, source }) {
    const live = claimants.filter(({ metadata }) => !metadata.deletionTimestamp);
    if (!live.includes(epp)) return SKIP;
    const running = objectOf(deployment);
    const owner = running && controllerOf(running)?.name;
    const holder =
      live.find(({ metadata }) => metadata.name === owner) ??
      live.find((each) => conditionOf(each, "ResolvedRefs")?.status === "True") ??
      live.reduce((oldest, each) =>
        (each.metadata.creationTimestamp ?? "") < (oldest.metadata.creationTimestamp ?? "") ? each : oldest,
      );
    if (holder === epp) return PASS;
    return {
      path: specPath("poolRef.name"),
      message: `InferencePool ${spec.poolRef.name} belongs to F5EPP ${holder.metadata.name}, so this one does nothing`,
      evidence: [`both ${holder.metadata.name} and ${epp.metadata.name} name the pool`],
      fix: [byHand("Keep one of the two."), ...(source === "cluster" ? [on(epp, "delete")] : [])],
    };
  },
};
