import { type Check, PASS, SKIP } from "../../check.ts";
import { CLIENT_FILES, replacing, withSecret } from "./forwarding.ts";

export const keyPair: Check = {
  code: "EPP506",
  severity: "error",
  claim: "The key belongs to the client certificate",
  explanation:
    "tls.key must be the key of the first certificate in tls.crt. They stop matching when only one of them is renewed, or when a chain is written with its authority first.",
  run: (snapshot) =>
    withSecret(snapshot, ({ name, tls: { keyMatches, chain } }) => {
      if (keyMatches !== false) return keyMatches ? PASS : SKIP;
      return {
        ...replacing(snapshot, name, CLIENT_FILES),
        message: "The key and the client certificate do not match, so no log reaches fluentd",
        evidence: [
          `tls.key of Secret ${name} is not the key of ${chain[0]?.subject}, the first certificate in tls.crt`,
        ],
      };
    }),
};
