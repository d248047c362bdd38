import { ROLE_LABELS, roleOf } from "../../../../picker/engines/roles.ts";
import { halfOf } from "../../../workload/half.ts";
import { PASS, type ServingCheck, SKIP } from "../../check.ts";
import { setLabel } from "./fixes.ts";
import { eachKnownServer, isDisaggregated, unsure } from "./servers.ts";

export const roleLabel: ServingCheck = {
  code: "EPP432",
  severity: "error",
  claim: "Each pod's role label agrees with its engine",
  explanation:
    "The picker goes by a pod's label, and the engine by its flags: --disaggregation-mode, --is-prefill-worker, or the kv_role of --kv-transfer-config. Where they differ, a pod is asked for the half of a request that it cannot do. The name of a role in a DisaggregatedSet or a StormService counts too, since the picker does not read it.",
  run(snapshot) {
    if (!isDisaggregated(snapshot)) return SKIP;
    const isF5 = snapshot.vendor === "f5";
    return eachKnownServer(snapshot, (server) => {
      const { role } = server.settings;
      if (role.value === undefined) return unsure(server, role);
      const half = halfOf(server.settings, server.labels);
      if (!half) return PASS;
      const labelled = roleOf(server.labels);
      if (labelled[half]) return PASS;
      if (!snapshot.epp && !labelled.label) return SKIP;
      if (isF5 && !labelled.label)
        return unsure(server, { from: "no known label gives the role, and F5's is not documented" });
      return {
        object: server.object,
        path: [...server.path, "metadata", "labels"],
        inferred: isF5,
        message:
          half === role.value
            ? `A pod that can only ${half} is not labelled so, and gets requests that it cannot serve`
            : "A prefill pod is not labelled so, and is used as a decode pod",
        evidence: [
          `${server.name} is started to ${half} (${half === role.value ? role.from : "the name of its role"}), and has ${labelled.label ? `the role ${labelled.label}` : "no role label"}`,
        ],
        fix: setLabel(server, ROLE_LABELS[0], half),
      };
    });
  },
};
