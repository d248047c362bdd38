import type { ClusterSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, SKIP } from "../../check.ts";
import { byHand, kubectlEpp, sh } from "../../shell.ts";

/** Run only when there is no picker. */
export const somethingChecked: Check<ClusterSnapshot> = {
  code: "EPP100",
  severity: "error",
  claim: "There is something to check",
  explanation:
    "doctor found no F5EPP, no InferencePool and no workload that runs vLLM, SGLang or Dynamo, so a clean report would mean nothing. Usually the namespace, the labels or the path is wrong. Where an empty run is expected, pass --ignore EPP100.",
  causedBy: ["EPP101", "EPP102", "EPP109"],
  isLastResort: true,
  run({ others, standalone, source, namespace, isNarrowed }) {
    if (others.length + standalone.length > 0) return SKIP;
    const place = source === "files" ? "the files" : namespace ? `namespace ${namespace}` : "the cluster";
    const elsewhere =
      namespace || isNarrowed
        ? sh`${kubectlEpp()} doctor -A`
        : sh`${kubectlEpp()} create --from "deployment/$MODEL_SERVER"`;
    return {
      message: "Nothing was checked",
      evidence: [
        isNarrowed
          ? `no F5EPP in ${place} has those labels`
          : `there is no F5EPP, InferencePool or known model server in ${place}`,
      ],
      fix: [
        source === "files"
          ? byHand("Give -f what Helm or Kustomize prints. Folders inside a folder are read only with -R.")
          : elsewhere,
      ],
    };
  },
};
