import { hasFlowControl, POOL_CONFIG_FILE } from "../../../../picker/config/pool-config.ts";
import { type Check, PASS, SKIP } from "../../check.ts";
import { editByHand, patch } from "../../shell.ts";
import { OVERRIDE, valueAt, whenCustomized } from "./source.ts";

const GATE = "flowControl";

export const flowControlGated: Check = {
  code: "EPP603",
  severity: "warning",
  claim: "flowControl has its feature gate",
  explanation:
    "A flowControl block is accepted without the flowControl feature gate, and then does nothing: no request is queued, and priorities only decide what is shed. featureGates replaces the generated list, so the fix repeats the gates that are set.",
  run: whenCustomized(({ routing, object }, { epp }) => {
    if (!valueAt(routing, [GATE])) return SKIP;
    const gates = [valueAt(routing, ["featureGates"]) ?? []].flat();
    if (hasFlowControl({ featureGates: gates.map(String) })) return PASS;
    const featureGates = [...gates, GATE];
    return {
      object,
      path: object === epp ? [...OVERRIDE, GATE] : ["data", POOL_CONFIG_FILE],
      message: "flowControl is set without its feature gate, so nothing is queued",
      evidence: [`featureGates is ${JSON.stringify(gates)}`],
      fix:
        object === epp
          ? [patch(epp, { spec: { eppConfig: { config: { featureGates } } } })]
          : editByHand(object, `Add ${GATE} to featureGates in ${POOL_CONFIG_FILE}, and restart the picker.`),
    };
  }),
};
