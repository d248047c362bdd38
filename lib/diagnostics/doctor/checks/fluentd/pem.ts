import { TLS_FILES } from "../../../../cluster/api/names.ts";
import { type Check, PASS } from "../../check.ts";
import { ALL_FILES, replacing, withSecret } from "./forwarding.ts";

export const pem: Check = {
  code: "EPP505",
  severity: "error",
  claim: "The certificates and the key can be read",
  explanation:
    "Each must be PEM, and the key must have no passphrase. The usual mistake is base64 applied twice: by hand, and then again by kubectl or stringData.",
  run: (snapshot) =>
    withSecret(snapshot, ({ name, keys, tls }) => {
      const loads = {
        [TLS_FILES.certificate]: tls.chain.length > 0,
        [TLS_FILES.key]: tls.key === "usable",
        [TLS_FILES.authority]: tls.authorities.length > 0,
      };
      const evidence = Object.entries(loads).flatMap(([key, isLoaded]) => {
        if (isLoaded || (keys[key] ?? "empty") === "empty") return [];
        const what = key === TLS_FILES.key ? "private key" : "certificate";
        if (keys[key] === "base64") return [`${key} of Secret ${name} is base64-encoded twice`];
        const isLocked = key === TLS_FILES.key && tls.key === "encrypted";
        return [`${key} of Secret ${name} ${isLocked ? "has a passphrase" : `is not a PEM ${what}`}`];
      });
      if (evidence.length === 0) return PASS;
      return {
        ...replacing(snapshot, name, ALL_FILES),
        message: "The sidecar cannot load its TLS files, so no log reaches fluentd",
        evidence,
      };
    }),
};
