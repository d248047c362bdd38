import { type Check, PASS, SKIP, specPath } from "../../check.ts";
import { patchFromVariables } from "../../shell.ts";
import { FLUENTD_PATH, fluentdOf } from "./forwarding.ts";

export const host: Check = {
  code: "EPP502",
  severity: "error",
  claim: "fluentd has a host",
  explanation: "fluentd.host has no default. The fix takes the name from $FLUENTD_HOST.",
  run(snapshot) {
    const fluentd = fluentdOf(snapshot);
    if (!fluentd) return SKIP;
    if (fluentd.host) return PASS;
    return {
      path: specPath(`${FLUENTD_PATH}.host`),
      message: "Forwarding to fluentd is on without a host, so no log is delivered",
      evidence: ["fluentd is enabled, and its host is empty"],
      fix: [
        patchFromVariables(snapshot.epp, {
          spec: { fluentBit: { output: { fluentd: { host: "$FLUENTD_HOST" } } } },
        }),
      ],
    };
  },
};
