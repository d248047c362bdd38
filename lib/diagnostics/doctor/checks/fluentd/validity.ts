import type { CertificateFacts } from "../../../snapshot/secret-facts.ts";
import { type Check, PASS, SKIP } from "../../check.ts";
import {
  AUTHORITY_FILE,
  AUTHORITY_SYMPTOMS,
  CLIENT_FILES,
  CLIENT_SYMPTOMS,
  fluentdOf,
  replacing,
  withSecret,
} from "./forwarding.ts";

/** Longer leaves more time to renew, but warns about more certificates that would be renewed anyway. */
const EXPIRY_WARNING_MS = 14 * 86_400_000;
/** Certificates that are renewed automatically are replaced well before this much of their life is left. */
const MIN_LIFETIME_SHARE = 0.1;

export const validity: Check = {
  code: "EPP507",
  severity: "error",
  claim: "The certificates are within their dates",
  explanation:
    "fluentd refuses a client certificate that has expired or is not yet valid, and the sidecar cannot verify fluentd once every authority in ca.crt has expired. It is a warning when under 14 days and under a tenth of the certificate's life are left.",
  run: (snapshot) =>
    withSecret(snapshot, ({ name, tls: { chain, authorities } }) => {
      const [leaf] = chain;
      if (!leaf) return SKIP;
      const now = snapshot.now.getTime();
      const lapse = ({ subject, notBefore, notAfter }: CertificateFacts): string[] => {
        if (Date.parse(notAfter) < now) return [`${subject} in Secret ${name} expired at ${notAfter}`];
        return Date.parse(notBefore) > now
          ? [`${subject} in Secret ${name} is not valid before ${notBefore}`]
          : [];
      };
      const renew = replacing(snapshot, name, CLIENT_FILES);
      if (lapse(leaf).length > 0) {
        const state = Date.parse(leaf.notAfter) < now ? "has expired" : "is not valid yet";
        return {
          ...renew,
          message: `The client certificate ${state}, so fluentd refuses the log`,
          evidence: lapse(leaf),
          explainsOnly: CLIENT_SYMPTOMS,
        };
      }
      const lapsed = authorities.flatMap(lapse);
      if (lapsed.length > 0 && lapsed.length === authorities.length && fluentdOf(snapshot)?.tls?.verify)
        return {
          ...replacing(snapshot, name, AUTHORITY_FILE),
          message: "The authority in ca.crt is out of date, so the sidecar cannot verify fluentd",
          evidence: lapsed,
          explainsOnly: AUTHORITY_SYMPTOMS,
        };

      const end = Date.parse(leaf.notAfter);
      if (end - now > Math.min(EXPIRY_WARNING_MS, MIN_LIFETIME_SHARE * (end - Date.parse(leaf.notBefore))))
        return PASS;
      return {
        ...renew,
        severity: "warning",
        explainsOnly: [],
        message: "The client certificate is about to expire, and fluentd will then refuse the log",
        evidence: [`${leaf.subject} in Secret ${name} expires at ${leaf.notAfter}`],
      };
    }),
};
