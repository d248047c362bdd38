import { objectOf } from "../../../snapshot/inventory.ts";
import { fluentBitContainer } from "../../../snapshot/picker-pods.ts";
import { type Check, PASS, SKIP, specPath, unknown } from "../../check.ts";
import { patch } from "../../shell.ts";

const STOCK_IMAGE = "cr.fluentbit.io/fluent/fluent-bit:4.2.3";

export const sidecar: Check = {
  code: "EPP503",
  severity: "error",
  claim: "The picker's pod has its fluent-bit sidecar",
  explanation:
    "When neither spec.fluentBit.image nor the platform gives an image, the pod is made without the sidecar, and no condition says so. A fluentd block under fluentBit.enabled: false is noted too, since it has no effect.",
  causedBy: ["EPP10", "EPP11", "EPP12"],
  run({ epp, spec: { fluentBit }, deployment, vendor }) {
    const forwards = fluentBit?.output.fluentd?.enabled;
    if (!fluentBit?.enabled) {
      if (!forwards) return SKIP;
      return {
        severity: "info",
        path: specPath("fluentBit.enabled"),
        message: "fluentd is enabled and the sidecar is not, so no log is forwarded",
        evidence: ["fluentBit.enabled is false"],
        fix: [patch(epp, { spec: { fluentBit: { enabled: true } } })],
      };
    }
    const pod = objectOf(deployment)?.spec.template.spec;
    if (fluentBit.image || fluentBitContainer(pod)) return PASS;
    if (!pod)
      return unknown(
        "the spec names no image, and only the picker's Deployment shows whether the platform has one",
      );
    return {
      severity: forwards ? "error" : "warning",
      inferred: vendor === "f5",
      path: specPath("fluentBit.image"),
      message: "There is no fluent-bit image, so the pod has no sidecar and no log is shipped",
      evidence: ["fluentBit.image is empty, and the picker's Deployment has no fluent-bit container"],
      fix: [patch(epp, { spec: { fluentBit: { image: STOCK_IMAGE } } })],
    };
  },
};
