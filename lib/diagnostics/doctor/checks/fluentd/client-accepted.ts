import { objectOf } from "../../../snapshot/inventory.ts";
import { type Check, SKIP } from "../../check.ts";
import { byHand } from "../../shell.ts";
import { CLIENT_FILES, certificateSecret, replacing, usesTls } from "./forwarding.ts";
import { currentFailure, verdictWithoutFailure } from "./sidecar-log.ts";

export const clientAccepted: Check = {
  code: "EPP512",
  severity: "error",
  claim: "fluentd accepts the client certificate",
  explanation:
    "Seen as a TLS alert in the sidecar's log, or with --probe, which makes the handshake itself. fluent-bit before 5.0 hides the alert, so there only the probe can tell. Under TLS 1.3 the refusal comes after the handshake, so the probe waits for fluentd to acknowledge an empty batch. The fix reads a certificate that fluentd trusts from $TLS_CRT and $TLS_KEY.",
  causedBy: ["EPP504", "EPP505", "EPP506", "EPP507", "EPP508", "EPP511", "EPP510"],
  run(snapshot) {
    if (!usesTls(snapshot)) return SKIP;
    const probe = snapshot.probes.fluentd;
    const logged = currentFailure(snapshot, "client");
    // Some servers, and any proxy before one, hang up on a client that they do not trust.
    const hungUp = probe?.state === "closed" && probe.server !== undefined;
    const probed = probe?.state === "refused" || hungUp ? `probed ${probe.via}: ${probe.detail}` : undefined;
    if (!probed && !logged) return verdictWithoutFailure(snapshot);

    const name = certificateSecret(snapshot);
    const { chain: [leaf] = [], signedByAuthority } = (name && objectOf(snapshot.secret(name))?.tls) || {};
    const stranger = signedByAuthority === false ? ", which is not the authority in ca.crt" : "";
    return {
      ...(name
        ? replacing(snapshot, name, CLIENT_FILES)
        : { fix: [byHand("set tls.secretName to a Secret with a certificate that fluentd trusts")] }),
      inferred: hungUp && !logged,
      message: "fluentd rejects the client certificate, so no log is delivered",
      consequence: "The picker still serves traffic and reports healthy.",
      evidence: [probed ?? [], logged?.evidence ?? []].flat(),
      cause: leaf && `${leaf.subject} in Secret ${name} was issued by ${leaf.issuer}${stranger}`,
    };
  },
};
