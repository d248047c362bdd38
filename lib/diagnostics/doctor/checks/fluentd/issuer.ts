import { type Check, PASS, SKIP } from "../../check.ts";
import { ALL_FILES, replacing, withSecret } from "./forwarding.ts";
import { currentFailure, verdictWithoutFailure } from "./sidecar-log.ts";

export const issuer: Check = {
  code: "EPP509",
  severity: "warning",
  claim: "The client certificate comes from the authority in ca.crt",
  explanation:
    "ca.crt is for verifying fluentd, but one authority usually signs both sides, so a client certificate from another is usually the wrong one. fluentd may trust a second authority: the finding is only a note while the sidecar logs no failure, is an error when its handshakes fail, and is dropped when --probe gets through.",
  causedBy: ["EPP506", "EPP512", "EPP513"],
  run: (snapshot) =>
    withSecret(snapshot, ({ name, tls: { signedByAuthority, chain, authorities } }) => {
      if (signedByAuthority === undefined) return SKIP;
      if (signedByAuthority || snapshot.probes.fluentd?.state === "accepted") return PASS;
      const isFailing = currentFailure(snapshot, "handshake");
      const trusted = authorities
        .slice(0, 3)
        .map(({ subject }) => subject)
        .join("; ");
      return {
        ...replacing(snapshot, name, ALL_FILES),
        severity: isFailing ? "error" : verdictWithoutFailure(snapshot) === PASS ? "info" : "warning",
        inferred: true,
        message:
          "The client certificate is from another authority than ca.crt, so fluentd is likely to refuse the log",
        evidence: [
          `${chain[0]?.subject} in Secret ${name} was issued by ${chain[0]?.issuer}; ca.crt holds ${trusted}`,
        ],
      };
    }),
};
