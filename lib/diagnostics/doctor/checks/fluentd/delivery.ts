import { type Check, SKIP, specPath } from "../../check.ts";
import { byHand, kubectlEpp, sh } from "../../shell.ts";
import { FLUENTD_PATH, fluentdOf } from "./forwarding.ts";
import { loggedFailure, verdictWithoutFailure } from "./sidecar-log.ts";

export const delivery: Check = {
  code: "EPP514",
  severity: "error",
  claim: "The sidecar reaches fluentd",
  explanation:
    "Any other failure to deliver: a name that does not resolve, a Service without that port or without a ready pod, a fluentd that does not speak TLS, or a handshake that ends with no reason given. Failures in the sidecar's log count until it logs a successful retry. They are a warning until a chunk is lost, and a note after 15 quiet minutes.",
  causedBy: ["EPP50", "EPP511", "EPP512", "EPP513", "EPP510"],
  run(snapshot) {
    const fluentd = fluentdOf(snapshot);
    if (!fluentd) return SKIP;
    const { probes, namespace, epp } = snapshot;
    const probe = probes.fluentd;
    const failure = loggedFailure(snapshot);
    const logged = failure?.kind === "client" || failure?.kind === "server" ? undefined : failure;
    const check = byHand(
      `check that fluentd listens with <transport tls> on ${fluentd.host}:${fluentd.port}; its own default port is 24224`,
    );
    const path = specPath(FLUENTD_PATH);

    if (
      probe?.state === "no-listener" ||
      probe?.state === "not-tls" ||
      (probe?.state === "closed" && !probe.server)
    ) {
      return {
        path,
        causedBy: [],
        message:
          probe.state === "no-listener"
            ? "Nothing listens at fluentd's address, so no log is delivered"
            : "fluentd does not complete a TLS handshake, so no log is delivered",
        evidence: [`probed ${probe.via}: ${probe.detail}`, ...(logged ? [logged.evidence] : [])],
        fix: [check],
      };
    }
    const gotThrough = probe?.state === "accepted";
    if (!logged || (gotThrough && !logged.isRecent)) return verdictWithoutFailure(snapshot);
    return {
      path,
      // A name that does not resolve is not the certificate's fault.
      causedBy: logged.kind === "connection" && !probe ? ["EPP501", "EPP502", "EPP510"] : undefined,
      severity: !logged.isRecent ? "info" : logged.isLost ? "error" : "warning",
      message: logged.isRecent
        ? `The sidecar cannot deliver to fluentd${logged.isLost ? ", and has dropped part of the log" : ""}`
        : "The sidecar failed to deliver to fluentd a while ago",
      evidence: [logged.evidence],
      cause: gotThrough
        ? "The probe got through, so look at the pod's own way there: DNS and NetworkPolicies"
        : undefined,
      fix: probe ? [check] : [check, sh`${kubectlEpp(namespace)} doctor ${epp.metadata.name} --probe`],
    };
  },
};
