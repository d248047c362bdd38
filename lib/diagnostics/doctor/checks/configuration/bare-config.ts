import { formatPath, formatProblem } from "../../../../core/schema/problem.ts";
import { loadRouting } from "../../../../picker/config/load.ts";
import { isBarePickerConfig } from "../../../snapshot/picker-configs.ts";
import type { ClusterSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, type Fault, SKIP } from "../../check.ts";
import { byHand } from "../../shell.ts";

function forEachConfig(
  faultsOf: (loaded: ReturnType<typeof loadRouting>) => Fault[],
): Check<ClusterSnapshot>["run"] {
  return ({ standalone }) => {
    const configs = standalone.filter(isBarePickerConfig);
    if (configs.length === 0) return SKIP;
    return configs.flatMap((object) =>
      faultsOf(loadRouting(object.content, { engine: "vllm" })).map((fault) => ({ ...fault, object })),
    );
  };
}

const bareConfigLoads: Check<ClusterSnapshot> = {
  code: "EPP685",
  severity: "error",
  claim: "An EndpointPickerConfig in the files loads",
  explanation:
    "An EndpointPickerConfig that is given as a file of its own is loaded as this project's picker would load it. Each problem is a finding, with its line. The picker that the file was written for may accept it.",
  run: forEachConfig((loaded) =>
    (loaded.ok ? [] : loaded.problems).map((problem) => ({
      path: problem.path,
      message: "This project's picker would not start with this configuration",
      evidence: [formatProblem(problem)],
      fix: [byHand(`Correct ${formatPath(problem.path) || "the file"}.`)],
    })),
  ),
};

const bareConfigMeansTheSame: Check<ClusterSnapshot> = {
  code: "EPP686",
  severity: "info",
  claim: "An EndpointPickerConfig in the files does the same here as where it came from",
  explanation:
    "Some of llm-d's and upstream's plugins and settings load, and are built in, served from the picker's own estimates or not used. Each is named, with what happens instead.",
  run: forEachConfig((loaded) =>
    (loaded.ok ? loaded.value.notes : []).map((note) => ({
      path: note.path,
      message: "This loads, and works differently in this project's picker",
      evidence: [formatProblem(note)],
      fix: [byHand("Nothing needs to change, unless you rely on the difference.")],
    })),
  ),
};

export const BARE_CONFIG_CHECKS: readonly Check<ClusterSnapshot>[] = [
  bareConfigLoads,
  bareConfigMeansTheSame,
];
