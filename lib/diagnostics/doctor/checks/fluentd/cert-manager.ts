import { keyOf } from "../../../../cluster/kube/objects.ts";
import { type Check, PASS, SKIP, specPath, unknown } from "../../check.ts";
import { byHand, patch } from "../../shell.ts";
import { FLUENTD_PATH, usesTls } from "./forwarding.ts";

export const certManager: Check = {
  code: "EPP510",
  severity: "warning",
  claim: "f5-cert-manager is not in use",
  explanation:
    "F5 does not support TLS from the sidecar to fluentd where f5-cert-manager is used. Its use is inferred from a Deployment of that name. The limit is that of F5's platform, so with this project's controller it is only a note.",
  run(snapshot) {
    const { f5CertManagers: managers, vendor, epp } = snapshot;
    if (!usesTls(snapshot)) return SKIP;
    if (managers.state !== "found") return unknown(managers);
    if (managers.object.length === 0) return PASS;
    return {
      severity: vendor === "kubectl-epp" ? "info" : "warning",
      inferred: true,
      path: specPath(FLUENTD_PATH),
      message: "f5-cert-manager seems to be in use, and F5 does not support TLS to fluentd with it",
      evidence: managers.object.slice(0, 1).map(({ metadata }) => `Deployment ${keyOf(metadata)} exists`),
      fix: [
        byHand("if no log arrives, collect the sidecar's output on the node instead:"),
        patch(epp, { spec: { fluentBit: { output: { stdout: true, fluentd: { enabled: false } } } } }),
      ],
    };
  },
};
