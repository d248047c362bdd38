import { fluentBitContainer } from "../../../snapshot/picker-pods.ts";
import { type Check, PASS, SKIP } from "../../check.ts";
import { newestPod, restartPicker, startedBefore } from "../secrets.ts";
import { withSecret } from "./forwarding.ts";
import { loggedFailure, wasTurnedOff } from "./sidecar-log.ts";

export const reloaded: Check = {
  code: "EPP511",
  severity: "warning",
  claim: "The sidecar uses the certificate that is in the Secret",
  explanation:
    "fluent-bit reads its certificate once, as it starts, so a renewed or corrected Secret has no effect until the picker restarts. While the old one still works, this is only a note.",
  causedBy: ["EPP504", "EPP505", "EPP506", "EPP507", "EPP508"],
  run: (snapshot) =>
    withSecret(snapshot, (secret) => {
      const picker = newestPod(snapshot);
      if (!picker) return SKIP;
      const fix = [restartPicker(snapshot)];
      if (wasTurnedOff(snapshot)) {
        return {
          severity: "error",
          message: "The pod started without a usable certificate, so it forwards nothing until it restarts",
          evidence: [`${picker.pod.metadata.name} logged "nothing is sent to fluentd" as it started`],
          fix,
        };
      }
      const evidence = startedBefore(secret, picker, fluentBitContainer(picker.pod.spec));
      if (!evidence) return PASS;
      // A restart is no cure if fluentd refuses the new certificate too.
      const mayHelp =
        loggedFailure(snapshot) &&
        ["accepted", "not-checked", undefined].includes(snapshot.probes.fluentd?.state);
      return {
        severity: mayHelp ? "warning" : "info",
        message: "The Secret changed after the sidecar started, so it still uses the old certificate",
        evidence: [evidence],
        fix,
      };
    }),
};
