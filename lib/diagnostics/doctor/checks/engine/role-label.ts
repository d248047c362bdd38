import { ROLE_LABELS, roleOf } from "../../../../picker/engines/roles.ts";
import { PASS, type ServingCheck, SKIP } from "../../check.ts";
import { edit, setInTemplate } from "./fixes.ts";
import { eachKnownServer, isDisaggregated, unsure } from "./servers.ts";

export const roleLabel: ServingCheck = {
  code: "EPP432",
  severity: "error",
  claim: "Each pod's role label agrees with its engine",
  explanation:
    "The picker goes by a pod's label, and the engine by its flags: --disaggregation-mode, --is-prefill-worker, or the kv_role of --kv-transfer-config. Where they differ, a pod is asked for the half of a request that it cannot do.",
  run(snapshot) {
    if (!isDisaggregated(snapshot)) return SKIP;
    const isF5 = snapshot.vendor === "f5";
    return eachKnownServer(snapshot, (server) => {
      const { role } = server.settings;
      if (role.value === undefined) return unsure(server, role);
      if (role.value !== "prefill" && role.value !== "decode") return PASS;
      const labelled = roleOf(server.labels);
      if (labelled[role.value]) return PASS;
      if (!snapshot.epp && !labelled.label) return SKIP;
      if (isF5 && !labelled.label)
        return unsure(server, { from: "no known label gives the role, and F5's is not documented" });
      return {
        object: server.object,
        path: [...server.path, "metadata", "labels"],
        inferred: isF5,
        message: `A pod that can only ${role.value} is not labelled so, and gets requests that it cannot serve`,
        evidence: [
          `${server.name} is started to ${role.value} (${role.from}), and has ${labelled.label ? `the role ${labelled.label}` : "no role label"}`,
        ],
        fix: labelled.label
          ? edit(server, `give its pods the label ${ROLE_LABELS[0]}=${role.value}`)
          : setInTemplate(
              server,
              ["metadata", "labels", ROLE_LABELS[0]],
              role.value,
              `give its pods the label ${ROLE_LABELS[0]}=${role.value}`,
            ),
      };
    });
  },
};
