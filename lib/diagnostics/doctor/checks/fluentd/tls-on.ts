import { type Check, PASS, SKIP, specPath } from "../../check.ts";
import { patch } from "../../shell.ts";
import { FLUENTD_PATH, fluentdOf } from "./forwarding.ts";

export const tlsOn: Check = {
  code: "EPP501",
  severity: "error",
  claim: "Forwarding to fluentd has mutual TLS",
  explanation:
    "Forwarding needs mutual TLS. Without a tls block, or with tls.enabled false, the picker runs and reports healthy, and no line of its log is delivered.",
  run(snapshot) {
    const fluentd = fluentdOf(snapshot);
    if (!fluentd) return SKIP;
    if (fluentd.tls?.enabled) return PASS;
    return {
      path: specPath(`${FLUENTD_PATH}.tls`),
      message: "Forwarding to fluentd is on without mutual TLS, so no log is delivered",
      evidence: [fluentd.tls ? "tls.enabled is false" : "fluentd is enabled, and has no tls block"],
      fix: [
        patch(snapshot.epp, { spec: { fluentBit: { output: { fluentd: { tls: { enabled: true } } } } } }),
      ],
    };
  },
};
