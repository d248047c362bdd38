import { type Check, PASS, SKIP } from "../../check.ts";
import { CLIENT_FILES, replacing, withSecret } from "./forwarding.ts";

export const usage: Check = {
  code: "EPP508",
  severity: "error",
  claim: "The certificate may be used by a client",
  explanation:
    'A certificate that lists extended key usages must have clientAuth among them. fluentd refuses a server\'s certificate with "unsuitable certificate purpose".',
  run: (snapshot) =>
    withSecret(snapshot, ({ name, tls }) => {
      const [leaf] = tls.chain;
      if (!leaf) return SKIP;
      if (leaf.forClients || snapshot.probes.fluentd?.state === "accepted") return PASS;
      return {
        ...replacing(snapshot, name, CLIENT_FILES),
        message: "The certificate is not for clients, so fluentd refuses the log",
        evidence: [`the extended key usage of ${leaf.subject} in Secret ${name} lacks clientAuth`],
      };
    }),
};
