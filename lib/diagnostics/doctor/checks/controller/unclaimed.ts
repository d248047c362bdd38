import { pickerName } from "../../../../cluster/api/names.ts";
import { formatPath, formatProblem } from "../../../../core/schema/problem.ts";
import type { ClusterSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, SKIP, specPath, unknown } from "../../check.ts";
import { byHand, kubectlEpp, sh } from "../../shell.ts";

export const poolHasPicker: Check<ClusterSnapshot> = {
  code: "EPP108",
  severity: "warning",
  claim: "Every pool has a picker",
  explanation:
    "No F5EPP names this pool, and the Service in its endpointPickerRef does not exist. With FailClose its requests fail, and with FailOpen they are spread blindly. A pool whose Service exists is taken to have some other picker, and is left alone.",
  causedBy: ["EPP101"],
  run({ unclaimedPools, source }) {
    if (source === "files" || unclaimedPools.length === 0) return SKIP;
    const unread = unclaimedPools.find(({ service }) => service.state === "unreadable");
    if (unread) return unknown(unread.service);
    return unclaimedPools
      .filter(({ pool, service }) => service.state === "missing" && pool.spec.endpointPickerRef)
      .map(({ pool }) => {
        const { name, namespace } = pool.metadata;
        return {
          object: pool,
          path: specPath("endpointPickerRef.name"),
          message: `InferencePool ${name} has no picker`,
          evidence: [`no F5EPP names it, and Service ${pool.spec.endpointPickerRef?.name} does not exist`],
          fix: [
            byHand(`Set ENGINE to vllm, sglang or dynamo. The picker's Service will be ${pickerName(name)}.`),
            sh`${kubectlEpp(namespace)} create --pool ${name} --engine "$ENGINE"`,
          ],
        };
      });
  },
};

export const manifestsWellFormed: Check<ClusterSnapshot> = {
  code: "EPP109",
  severity: "error",
  claim: "The manifests around the pickers are well formed",
  explanation:
    "A field that doctor reads has the wrong type or is missing, such as a port among a container's args that is not in quotes. The API server would refuse the object, so the other checks treat it as absent. This is no full validation: use `kubectl apply --dry-run=server` for that.",
  run({ source, rejected }) {
    if (source !== "files") return SKIP;
    return rejected.flatMap(({ object, problems }) =>
      problems.map((problem) => ({
        object,
        path: problem.path,
        message: `This ${object.kind} cannot be used as it is written`,
        evidence: [formatProblem(problem)],
        fix: [byHand(`Correct ${formatPath(problem.path) || "the manifest"}.`)],
      })),
    );
  },
};
