import { pickerName } from "../../../api/names.ts";
import { type Check, PASS, unknown } from "../../check.ts";
import { patch } from "../../shell.ts";

export const pickerRef: Check = {
  code: "EPP210",
  severity: "error",
  claim: "The pool names its picker's Service",
  explanation:
    "A gateway finds the picker through the pool's endpointPickerRef. The Service is named after the pool, never after the F5EPP.",
  run({ pool }) {
    if (pool.state !== "found") return unknown(pool);
    const wanted = pickerName(pool.object.metadata.name);
    const named = pool.object.spec.endpointPickerRef?.name;
    if (named === wanted) return PASS;
    return {
      object: pool.object,
      path: ["spec", "endpointPickerRef", "name"],
      message: "The pool names another Service, so gateways never ask this picker",
      evidence: [`endpointPickerRef.name is ${named}; the picker's Service is ${wanted}`],
      fix: [patch(pool.object, { spec: { endpointPickerRef: { name: wanted } } })],
    };
  },
};
